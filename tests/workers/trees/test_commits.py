import pytest

from policies.errors import GangerError
from tests.support.workspace import git, make_repository, write_files
from workers.trees.commits import commit, publish
from workers.trees.private import patch_of
from workers.trees.snapshots import take_snapshot
from workers.trees.store import Store


@pytest.fixture
def change(private):
    def make(workspace, snapshot, files, patch=b""):
        tree = private(workspace, snapshot=snapshot, patch=patch)
        write_files(tree.root, files)
        return patch_of(tree)

    return make


def test_patches_apply_in_order(project, home, change):
    store = Store(snapshot := take_snapshot(project, home))
    first = change(project, snapshot, {"README": "1\n", "new.py": "n\n"})
    second = change(project, snapshot, {"README": "2\n", "src/app.py": "x\n"}, first)
    assert list(store.differences(snapshot.tree, store.tree(first, second))) == [
        "README",
        "new.py",
        "src/app.py",
    ]
    assert store.read("README", first, second) == b"2\n"
    assert store.read("absent") is None


def test_commits_reach_a_branch_and_leave_the_checkout_alone(project, home, change):
    git(project, "config", "user.name", "The User")
    write_files(project, {"src/app.py": "uncommitted\n", ".env": "key"})
    (project / "README").unlink()
    status = git(project, "status", "--short", "--branch")
    snapshot = take_snapshot(project, home, secrets=True)
    base = commit(snapshot, b"", "Work so far", snapshot.head)
    patch = change(project, snapshot, {"fix.py": "x\n"})
    publish(snapshot, project, commit(snapshot, patch, "Fix", base), "ganger/x")
    assert commit(snapshot, b"", "Again", base) == base
    log = git(project, "log", "--format=%s, %an", "--name-status", "main..ganger/x")
    assert " ".join(log.split()) == (
        "Fix, The User A fix.py Work so far, The User D README M src/app.py"
    )
    assert git(project, "status", "--short", "--branch") == status
    git(project, "fsck", "--strict")


def test_a_commit_is_what_git_add_would_make(tmp_path, home, change):
    files = {
        ".gitattributes": "*.txt text\n*.big filter=lfs-like\n",
        "app/a.txt": b"a\r\n",
        "app/b.txt": b"b\r\n",
        "app/model.big": "pointer\n",
        "app/hidden.py": "",
        "other.py": "",
    }
    top = make_repository(tmp_path / "mono", files)
    make_repository(top / "app/lib", {"lib.py": ""})
    git(top, "add", "app/lib")
    git(top, "commit", "--message=Add a submodule")
    git(top, "update-index", "--skip-worktree", "app/hidden.py")
    (top / "app/hidden.py").unlink()
    write_files(top, {"app/model.big": "the content\n"})
    snapshot = take_snapshot(workspace := top / "app", home)
    assert commit(snapshot, b"", "Nothing", snapshot.head) == snapshot.head
    patch = change(workspace, snapshot, {"a.txt": b"fixed\r\n"})
    publish(snapshot, workspace, commit(snapshot, patch, "Fix", snapshot.head), "fixed")
    assert git(top, "diff", "--name-only", "main", "fixed") == "app/a.txt"
    assert git(top, "cat-file", "-s", "fixed:app/a.txt") == str(len("fixed\n"))
    for path, why in (("model.big", "filter"), ("lib/lib.py", "submodule")):
        with pytest.raises(GangerError, match=why):
            commit(snapshot, change(workspace, snapshot, {path: "x"}), "No", snapshot.head)


def test_an_unborn_branch_gets_a_first_commit(tmp_path, home):
    git(folder := write_files(tmp_path / "new", {"a.py": "a\n"}), "init")
    snapshot = take_snapshot(folder, home)
    publish(snapshot, folder, commit(snapshot, b"", "First", None), "ganger/x")
    assert git(folder, "show", "ganger/x:a.py") == "a"
