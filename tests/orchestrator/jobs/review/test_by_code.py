"""Findings by code on real repositories. The rules themselves are tested with the workers."""

import json

import pytest

from orchestrator.jobs.review.by_code import examine
from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.local import local_diff
from orchestrator.jobs.review.input.selection import Selection
from orchestrator.jobs.review.input.versions import Versions
from orchestrator.jobs.review.planning import Plan
from orchestrator.jobs.review.skipping import SkipRules
from tests.support.command_line import ganger
from tests.support.workspace import git, make_repository, write_files
from workers.diffs.parsing import parse_diff
from workers.git.running import Git

FILES = {
    "sums.py": "def total(items):\n    return sum(items)\n",
    "app.py": "open('ran', 'w')\nfrom sums import total\n",
}
RENAMED = {path: text.replace("total", "amount") for path, text in FILES.items()}
FINDING = "`sums.py` has no `total`"


@pytest.fixture
def project(tmp_path):
    return make_repository(tmp_path / "project", FILES)


def examined(folder, change):
    files = parse_diff(change.diff)
    with Versions(folder, change, files) as versions:
        return examine(change, files, versions, {})


def titles(folder, base="HEAD", head=None):
    change = Change(diff=local_diff(Git(folder), base, head), base=base, head=head)
    return [one.title for one in examined(folder, change).observations]


def test_a_push_that_restores_a_caller_is_blocked_and_nothing_runs(project):
    def push(files):
        git(write_files(project, files), "commit", "--all", "--message=More")
        return ganger("review", "-C", project, "--base=main", "--no-model", "--json")

    git(project, "switch", "--create", "feature")
    assert push(RENAMED).code == 0
    second = push({"app.py": FILES["app.py"]})
    [finding] = json.loads(second.out)["findings"]
    assert second.code == 1
    assert (finding["path"], finding["title"], finding["evidence"]) == ("app.py", FINDING, "static")
    assert not (project / "ran").exists()


def test_a_commit_is_judged_whatever_the_working_tree_holds(project):
    write_files(project, {"sums.py": RENAMED["sums.py"]})
    assert titles(project) == [FINDING]
    git(project, "commit", "--all", "--message=Rename")
    write_files(project, RENAMED)
    assert titles(project, "HEAD~") == []
    assert titles(project, "HEAD~", "HEAD") == [FINDING]


def test_a_moved_file_is_missed_by_others_and_misses_its_neighbours(tmp_path):
    files = {"a.js": "require('./b')\n", "b.js": "require('./c')\n", "c.js": "", "lib/d.js": "1\n"}
    project = make_repository(tmp_path / "project", files)
    git(project, "mv", "b.js", "lib/b.js")
    assert titles(project) == [f"The module `./{one}` does not exist" for one in "bc"]


def test_a_sub_folder_is_a_project(tmp_path):
    top = make_repository(tmp_path / "top", {f"inner/{p}": text for p, text in FILES.items()})
    git(write_files(top, {"inner/sums.py": RENAMED["sums.py"]}), "commit", "-am", "Rename")
    assert titles(top / "inner", "HEAD~", "HEAD") == [FINDING]


def test_a_link_may_lead_to_anything(project):
    (project / "linked.py").symlink_to("sums.py")
    write_files(project, {"new.py": "from linked import total\n"})
    assert titles(project) == []
    git(project, "add", "--all")
    git(project, "commit", "--message=Link")
    assert titles(project, "HEAD~", "HEAD") == []


def test_a_diff_is_held_only_against_a_checkout_that_it_fits(project):
    diff = local_diff(Git(write_files(project, {"sums.py": RENAMED["sums.py"]})), "HEAD", None)
    git(project, "restore", ".")
    assert [one.title for one in examined(project, Change(diff=diff)).observations] == [FINDING]
    from_forge = examined(project, Change(diff=diff, base_files={}))
    write_files(project, {"sums.py": "other = 1\n"})
    for seen in (from_forge, examined(project, Change(diff=diff))):
        assert seen.observations == ()
        assert "no checkout fits the diff" in seen.unchecked[0]


def uncommitted(folder):
    change = Selection(folder, print, follows_ci=False).find()
    return [one.title for one in examined(folder, change).observations]


def test_a_file_that_is_only_deleted_from_the_working_tree_is_missed(project):
    (project / "sums.py").unlink()
    assert uncommitted(project) == ["The module `sums` does not exist"]


@pytest.mark.parametrize("codec", ["utf-8-sig", "cp1252"])
@pytest.mark.parametrize("end", ["\r\n", "\r\r\n"])
def test_files_as_windows_saves_them_are_judged_alike(project, codec, end):
    def save(name):
        files = {
            "sums.py": f"import os  # café\ndef {name}(a):\n    return os.sep + \\\n a\n",
            "app.py": "from sums import total\ntotal(\n  'é')\n",
            "package.json": f'{{"name": "{name}",\n"author": "René"}}\n',
        }
        for path, text in files.items():
            (project / path).write_bytes(text.replace("\n", end).encode(codec))

    save("total")
    assert uncommitted(project) == []
    git(project, "add", "--all")
    git(project, "commit", "--message=Windows")
    save("amount")
    assert uncommitted(project) == [FINDING]


def test_a_lockfile_is_skipped_but_for_its_conflict_markers(project):
    conflict = "<<<<<<< HEAD\na\n=======\nb\n>>>>>>> theirs\n"
    write_files(project, {"yarn.lock": conflict, "a.min.js": conflict})
    done = ganger("review", "-C", project, "--no-model", "--json")
    assert (done.code, [one["path"] for one in json.loads(done.out)["findings"]]) == (
        1,
        ["yarn.lock"],
    )


@pytest.mark.parametrize(("more", "findings"), [(0, [FINDING]), (101, [])])
def test_a_clone_without_blobs_fetches_a_few_and_says_if_it_lacks_many(tmp_path, more, findings):
    files = FILES | {f"m{n}.py": f"n = {n}\n" for n in range(more)}
    project = make_repository(tmp_path / "project", files)
    git(write_files(project, {"sums.py": RENAMED["sums.py"]}), "commit", "-am", "Rename")
    git(project, "config", "uploadpack.allowFilter", "true")
    git(tmp_path, "clone", "--filter=blob:none", "--no-checkout", project.as_uri(), "thin")
    change = Selection(tmp_path / "thin", print, "HEAD~", "HEAD", follows_ci=False).find()
    seen = examined(tmp_path / "thin", change)
    assert [one.title for one in seen.observations] == findings
    assert len(seen.unchecked) == (not findings)


def test_a_large_change_is_read_by_id_and_keeps_its_banners_and_links(tmp_path):
    files = {f"m{n}.txt": "a\n" for n in range(210)}
    project = make_repository(tmp_path / "project", files)
    (project / "m0.txt").write_bytes("// @Generated\n".encode("utf-16"))
    (project / "link").symlink_to("m1.txt")
    git(project, "add", "--all")
    git(project, "commit", "--message=More")
    (project / "link").unlink()
    git(write_files(project, dict.fromkeys(files, "b\n")), "commit", "--all", "--message=Change")
    change = Selection(project, print, "HEAD~", "HEAD", follows_ci=False).find()
    changed = parse_diff(change.diff)
    with Versions(project, change, changed) as versions:
        plan = Plan(changed, SkipRules(versions.before, (), versions.may_have_said))
        assert list(plan.ruled_out) == ["m0.txt"]
        assert versions.before("link") == "a\n"
        assert [versions.after(one) for one in changed[1:]] == [["b"]] * 210
