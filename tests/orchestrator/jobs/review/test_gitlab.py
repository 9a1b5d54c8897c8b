import asyncio

import pytest

from orchestrator.config.loading import load_settings
from orchestrator.forges.choice import find_repository, open_forge
from orchestrator.forges.forge import ForgeError, InlineComment
from orchestrator.jobs.fix.offering import check_offer
from orchestrator.jobs.review.input.selection import Selection
from policies.errors import UsageError
from tests.support.diffs import FAULTY_CART, OVERWRITTEN, claim, reports
from tests.support.github import Refusal
from tests.support.gitlab import DEVELOPER, REPORTER, STRANGER, FakeGitLab
from tests.support.workspace import git
from workers.diffs.parsing import parse_diff
from workers.git.running import Git


@pytest.fixture
def gitlab(shop, monkeypatch):
    with FakeGitLab(shop) as gitlab:
        for name, value in gitlab.environment.items():
            monkeypatch.setenv(name, value)
        yield gitlab


def through_the_forge(shop, work):
    async def opened():
        async with open_forge(find_repository(Git(shop)), print) as forge:
            return await work(forge)

    return asyncio.run(opened())


def test_a_pipeline_posts_discussions_and_one_summary(review, server, gitlab, commit, monkeypatch):
    for _ in range(120):
        gitlab.discuss("Nice.", STRANGER)
    for name in ("GITLAB_URL", "GITLAB_PROJECT"):
        monkeypatch.delenv(name)
    pipeline = {"GITLAB_CI": "true", "CI_API_V4_URL": f"{gitlab.api}/api/v4"}
    pipeline |= {"CI_MERGE_REQUEST_IID": "7", "CI_MERGE_REQUEST_PROJECT_PATH": "acme/web/shop"}
    for name, value in pipeline.items():
        monkeypatch.setenv(name, value)
    two_lines = claim(f"raise ValueError(item)\n{OVERWRITTEN.quote}", 10, suggestion="pass")
    removed = claim("if not items:", 16, title="Guard", body="/approve\n````\n```\n/merge\n````")
    unchanged = claim("total(items) / len(items)", 16, title="Zero")
    server.script(reports(two_lines, removed, unchanged))
    gitlab.throttle("POST", 429)
    assert review("--post").code == 1
    threads = gitlab.notes(resolvable=True)
    numbers = [
        (one["position"].get("old_line"), one["position"].get("new_line")) for one in threads
    ]
    assert (numbers, gitlab.commands) == ([(None, 11), (16, None), (18, 16)], [])
    assert "```suggestion:-1+0\n" in threads[0]["body"]
    asked, count = len(server.requests), len(gitlab.discussions)
    assert (review("--post").code, len(server.requests)) == (1, asked)
    commit({"cart.py": f"import os\n{FAULTY_CART}"})
    server.script(reports(OVERWRITTEN))
    assert (review("--post").code, len(gitlab.discussions)) == (1, count)
    assert "1 finding, 1 blocking" in gitlab.notes(resolvable=False)[-1]["body"]


def test_only_a_developer_who_means_it_can_waive(review, server, gitlab):
    gitlab.context_lines = 0
    server.script(reports(claim("total(items) / len(items)", 16)))
    assert review("--pr=7", "--post").code == 1
    [thread] = gitlab.notes(resolvable=True)
    assert (thread["position"], "`cart.py:16`" in thread["body"]) == (None, True)
    for user, by_push in ((STRANGER, False), (REPORTER, False), (DEVELOPER, True)):
        gitlab.resolve(thread, user, by_push)
        assert through_the_forge(gitlab.repository, lambda one: one.settled_comments(7)) == set()
    gitlab.resolve(thread, DEVELOPER)
    assert review("--pr=7", "--post").code == 0
    thread["author"]["id"] = STRANGER
    gitlab.read_only = True
    ran = review("--pr=7", "--post")
    assert (ran.code, "read-only" in ran.err) == (1, True)


def test_without_a_clone_the_api_gives_the_change(gitlab, tmp_path, shop):
    (tmp_path / "empty").mkdir()
    change = Selection(tmp_path / "empty", print, pr=7).find()
    assert parse_diff(change.diff)[0].hunks == parse_diff(git(shop, "diff", "main") + "\n")[0].hunks
    assert change.base_files == {"AGENTS.md": "Money is exact.\n"}


def test_fix_can_read_an_issue_and_open_a_merge_request(gitlab, shop):
    async def work(forge):
        made = await forge.offer("mend", "local", "Mend", "Done.\n/merge", draft=True)
        ready = await forge.update_offer(made, "Mend", "Done.", draft=False)
        return await forge.issue(3), made.draft, await forge.own_offers() == [ready], ready.draft

    assert through_the_forge(shop, work) == (("Totals are wrong", ""), True, True, False)
    assert (gitlab.pulls[0]["target_branch"], gitlab.commands) == ("main", [])


def test_errors_name_their_cause_and_the_token_follows_no_redirect(gitlab, shop, monkeypatch):
    with FakeGitLab(shop) as other:
        gitlab.faults.append(("GET", Refusal(302, "Moved", headers={"Location": other.api})))
        with pytest.raises(ForgeError, match="redirect"):
            through_the_forge(shop, lambda one: one.pull(7))
        assert other.requests == []
    monkeypatch.setenv("GITLAB_TOKEN", "expired")
    with pytest.raises(ForgeError, match=r"401.*api scope"):
        through_the_forge(shop, lambda one: one.pull(7))
    monkeypatch.delenv("GITLAB_TOKEN")
    with pytest.raises(UsageError, match="GITLAB_TOKEN"):
        Selection(shop, print, pr=7, post=True).find()


@pytest.mark.parametrize(
    "address",
    ["git@git.example.org:acme/web/shop.git", "https://git.example.org/lab/acme/web/shop"],
)
def test_the_project_comes_from_the_remote(shop, monkeypatch, address):
    monkeypatch.setenv("GITLAB_URL", "https://git.example.org/lab/")
    git(shop, "remote", "add", "origin", address)
    found = find_repository(Git(shop))
    assert (found.api, found.name) == ("https://git.example.org/lab/api/v4", "acme/web/shop")


@pytest.mark.parametrize("project", ["", "acme/web/shop", "42"])
def test_open_pr_from_a_fork_is_refused_before_any_work(shop, monkeypatch, project):
    variables = {"URL": "https://git.example.org/lab", "TOKEN": "glpat-0", "PROJECT": project}
    for name, value in variables.items():
        monkeypatch.setenv(f"GITLAB_{name}", value)
    settings = load_settings({"workspace": shop, "allow": ["publish"]})
    git(shop, "remote", "add", "upstream", "https://git.example.org/lab/acme/web/shop.git")
    check_offer(settings, None)
    git(shop, "remote", "add", "origin", "git@git.example.org:me/shop.git")
    with pytest.raises(UsageError, match="the fork me/shop"):
        check_offer(settings, None)


def test_a_discussion_that_is_refused_does_not_double_the_summary(gitlab, shop):
    async def work(forge):
        pull = await forge.pull(7)
        gitlab.faults.append(("POST", Refusal(422, "Unprocessable")))
        await forge.post_review(pull, None, [InlineComment("cart.py", "cart.py", "Wrong.")])

    with pytest.raises(ForgeError, match="422") as refusal:
        through_the_forge(shop, work)
    assert refusal.value.status is None
