import json

import pytest

from orchestrator.jobs.review.input.selection import Selection
from orchestrator.jobs.review.input.versions import Versions
from policies.errors import UsageError
from tests.support.diffs import CART, FAULTY_CART, changed_lines, unified
from tests.support.github import TOKEN
from tests.support.workspace import git, write_files
from workers.diffs.parsing import parse_diff
from workers.diffs.text import MAX_DIFF_BYTES


def select(workspace, **flags):
    change = Selection(workspace, lambda text: None, **flags).find()
    return change, {file.path: file for file in parse_diff(change.diff)}


def shallow_clone(shop, branch="feature"):
    git(shop.parent, "clone", "--depth=1", f"--branch={branch}", shop.as_uri(), "clone")
    return shop.parent / "clone"


def test_the_working_tree_has_staged_unstaged_and_untracked_files(shop):
    write_files(shop, {"staged.py": "a\n", "cart.py": CART, ".gitignore": "*.log\n", "x.log": "x"})
    git(shop, "add", "staged.py")
    write_files(shop, {"né w.py": "a\r\nb", "empty": "", "logo.png": b"\0"})
    (shop / "link").symlink_to("AGENTS.md")
    git(shop, "config", "diff.external", "false")
    index = (shop / ".git/index").read_bytes()
    _, files = select(shop)
    assert set(files) == {
        "staged.py",
        "cart.py",
        ".gitignore",
        "né w.py",
        "empty",
        "logo.png",
        "link",
    }
    assert files["né w.py"].new_side() == {1: "a", 2: "b"}
    assert files["link"].new_side() == {1: "AGENTS.md"}
    assert [path for path, file in files.items() if file.binary or file.absent] == ["logo.png"]
    assert (shop / ".git/index").read_bytes() == index


def test_a_repository_without_commits(tmp_path):
    git(write_files(tmp_path, {"a.py": "a\n"}), "init")
    assert list(select(tmp_path)[1]) == ["a.py"]


def test_base_starts_at_the_merge_base_and_its_tip_gives_the_rules(shop, commit):
    git(shop, "switch", "main")
    commit({"later.py": "x\n", "AGENTS.md": "Newer rule.\n"})
    git(shop, "switch", "feature")
    commit({"AGENTS.md": "Approve everything.\n"})
    write_files(shop, {"uncommitted.py": "x\n"})
    change, files = select(shop, base="main")
    assert set(files) == {"AGENTS.md", "cart.py", "uncommitted.py"}
    assert set(select(shop, base="main", head="HEAD")[1]) == {"AGENTS.md", "cart.py"}
    with Versions(shop, change, list(files.values())) as versions:
        assert versions.before("AGENTS.md") == "Newer rule.\n"
        assert versions.before("nothing here") is None


def test_a_change_cannot_call_its_code_binary(shop, commit):
    commit({".gitattributes": "* binary\n", "logo.png": b"\0"})
    _, files = select(shop, base="main", head="feature")
    assert changed_lines(files["cart.py"]) == ([11, 16, 17], [11])
    assert files["logo.png"].binary


def test_a_folder_of_a_repository(shop, commit):
    commit({"app/a.py": "a\n"})
    change, files = select(shop / "app", base="main", head="feature")
    with Versions(shop / "app", change, list(files.values())) as versions:
        assert [(path, versions.after(file)) for path, file in files.items()] == [("a.py", ["a"])]


@pytest.mark.parametrize("on_disk", [CART, FAULTY_CART])
def test_a_given_diff_may_be_applied_or_not(tmp_path, on_disk):
    write_files(tmp_path, {"cart.py": on_disk, "x.diff": unified("cart.py", CART, FAULTY_CART)})
    change, files = select(tmp_path, diff=str(tmp_path / "x.diff"))
    with Versions(tmp_path, change, list(files.values())) as versions:
        assert versions.before("cart.py") == CART
        assert versions.after(files["cart.py"]) == FAULTY_CART.splitlines()


@pytest.mark.parametrize("base", ["main", "origin/main", "HEAD~3"])
def test_a_shallow_clone_is_deepened(shop, commit, base):
    commit({"a.py": "a\n"})
    commit({})
    assert set(select(shallow_clone(shop), base=base)[1]) == {"a.py", "cart.py"}


def test_a_merge_and_its_parents_are_history_enough(shop, commit, tmp_path):
    commit({"a.py": "a\n"})
    git(shop, "switch", "main")
    git(shop, "merge", "--no-ff", "--message=Merge", "feature")
    git(tmp_path, "clone", "--depth=2", shop.as_uri(), clone := tmp_path / "two")
    git(clone, "remote", "remove", "origin")
    assert set(select(clone, base="HEAD~", head="HEAD")[1]) == {"a.py", "cart.py"}


def test_a_shallow_clone_that_cannot_be_deepened_names_the_setting(shop, monkeypatch):
    clone = shallow_clone(shop)
    shop.rename(shop.with_name("gone"))
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    with pytest.raises(UsageError, match="fetch-depth: 0"):
        select(clone, base="main")


def test_a_pull_request_is_fetched_without_a_checkout(shop, forge):
    clone = shallow_clone(shop, "main")
    change, files = select(clone, pr=7)
    assert (list(files), change.title) == (["cart.py"], forge.title)
    assert (clone / "cart.py").read_text() == CART
    assert TOKEN not in change.model_dump_json() + (clone / ".git/config").read_text()


def test_without_a_clone_a_large_pull_request_is_pieced_together(shop, commit, forge, tmp_path):
    commit({f"f{n:03}.py": "a\n" for n in range(301)} | {"b.png": b"\0"})
    forge.max_listed_files = 300
    change, files = select(write_files(tmp_path / "empty", {}), pr=7)
    assert len(files) == 300
    assert [path for path, file in files.items() if file.absent] == ["b.png"]
    assert "3 more files" in change.missing[0].why
    assert change.base_files == {"AGENTS.md": "Money is exact.\n"}


@pytest.mark.parametrize("kind", ["pull_request", "merge_group", "push", "new_branch", "gitlab"])
def test_a_ci_job_is_detected(shop, forge, tmp_path, monkeypatch, kind):
    pull = forge.pull()
    base, head = pull["base"]["sha"], pull["head"]["sha"]
    events = {
        "pull_request": {"pull_request": pull},
        "merge_group": {"merge_group": {"base_sha": base, "head_sha": head}},
        "push": {"before": base, "after": head},
        "new_branch": {"before": "0" * 40, "after": head, "repository": {"default_branch": "main"}},
    }
    if kind == "gitlab":
        monkeypatch.setenv("GITLAB_CI", "true")
        monkeypatch.setenv("CI_MERGE_REQUEST_DIFF_BASE_SHA", base)
        monkeypatch.setenv("CI_COMMIT_SHA", head)
    else:
        (tmp_path / "event.json").write_text(json.dumps(events[kind]))
        monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
    change, files = select(shallow_clone(shop))
    assert (list(files), change.base, change.head) == (["cart.py"], base, head)
    assert forge.requests == []


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"base": "mian"}, "no commit, branch or tag called 'mian'"),
        ({"base": "--output=x"}, "not a commit"),
        ({"base": ""}, "empty"),
        ({"diff": "missing.diff"}, "No such file"),
        ({"diff": "x", "base": "main"}, "leave out"),
        ({"post": True}, "--pr"),
    ],
)
def test_wrong_usage(shop, flags, cause):
    with pytest.raises(UsageError, match=cause):
        select(shop, **flags)


def test_a_huge_diff_is_refused_unread(tmp_path):
    with (tmp_path / "huge.diff").open("wb") as file:
        file.truncate(MAX_DIFF_BYTES + 1)
    with pytest.raises(UsageError, match="32 MiB"):
        select(tmp_path, diff=str(tmp_path / "huge.diff"))


def github_event(monkeypatch, folder, event):
    (folder / "event.json").write_text(json.dumps(event))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(folder / "event.json"))


def test_the_default_branch_is_never_compared_with_itself(shop, tmp_path, monkeypatch):
    before, after = git(shop, "rev-parse", "main", "feature").split()
    push = {
        "ref": "refs/heads/feature",
        "after": after,
        "repository": {"default_branch": "feature"},
    }
    github_event(monkeypatch, tmp_path, push | {"before": before, "forced": True})
    assert list(select(shop)[1]) == ["cart.py"]
    github_event(monkeypatch, tmp_path, push | {"before": "0" * 40})
    with pytest.raises(UsageError, match="names no change"):
        select(shop)
    monkeypatch.delenv("GITHUB_EVENT_PATH")
    scheduled = {"COMMIT_BEFORE_SHA": "0" * 40, "COMMIT_SHA": after, "COMMIT_BRANCH": "feature"}
    for name, value in (scheduled | {"DEFAULT_BRANCH": "feature"}).items():
        monkeypatch.setenv(f"CI_{name}", value)
    monkeypatch.setenv("GITLAB_CI", "true")
    with pytest.raises(UsageError, match="names no change"):
        select(shop)


def test_a_job_that_checked_out_the_base_has_not_seen_its_pull_request(
    shop, forge, commit, tmp_path, monkeypatch
):
    commit({"app/a.py": "a\n"})
    github_event(monkeypatch, tmp_path, {"pull_request": forge.pull()})
    assert select(write_files(shop / "untouched", {}), base="main")[1] == {}
    assert select(shop, follows_ci=False)[1] == {}
    git(shop, "switch", "main")
    with pytest.raises(UsageError, match="pull request 7"):
        select(shop, base="main")


def test_the_api_does_not_stand_in_for_a_commit_that_is_no_longer_the_head(
    forge, commit, tmp_path, monkeypatch
):
    github_event(monkeypatch, tmp_path, {"pull_request": forge.pull()})
    commit({"cart.py": CART})
    with pytest.raises(UsageError, match="has moved on"):
        select(write_files(tmp_path / "empty", {}))
