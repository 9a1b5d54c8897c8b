import json

import pytest

from orchestrator.jobs.review.posting.markers import read_results, summary_marker
from policies.errors import GangerError
from tests.support.diffs import DIVISION, FAULTY_CART, OVERWRITTEN, claim, reports
from tests.support.github import Refusal
from tests.support.model_server import says
from tests.support.workspace import git


@pytest.fixture
def post(review, forge):
    return lambda *flags: review("--pr=7", "--post", *flags)


def test_two_good_findings_and_one_on_line_9999_make_one_review(post, server, forge, shop):
    removed = claim("if not items:\n    return 0", 16, title="Guard removed, ask @octocat")
    server.script(reports(OVERWRITTEN, removed, claim("launch()", 9999, title="Invented")))
    forge.throttle("POST")
    assert post("--json").json["posted"]
    [review] = forge.reviews
    assert review["commit_id"] == git(shop, "rev-parse", "feature")
    assert [(c.get("start_line"), c["line"], c["side"]) for c in forge.comments] == [
        (None, 11, "RIGHT"),
        (16, 17, "LEFT"),
    ]
    assert forge.comments[0]["body"].endswith("```suggestion\n        amount += item.price\n```")
    assert "Invented" in review["body"]
    assert "@octocat" not in review["body"] + forge.comments[1]["body"]


def test_a_rerun_with_moved_lines_and_other_words_repeats_nothing(post, server, forge, commit):
    for _ in range(130):
        forge.add(forge.comments, "outsider", body="Nice.")
    server.script(reports(OVERWRITTEN))
    post()
    commit(
        {"cart.py": "import os\nimport sys\n\n" + FAULTY_CART.replace("amount = 0", "amount = 1")}
    )
    server.script(reports(claim("amount = item.price", 14, title="Sum is lost", body="Use +=.")))
    assert post().code == 1
    [review] = forge.reviews
    assert len(forge.comments) == 131
    assert "`cart.py:14` Sum is lost" in review["body"]
    assert "overwritten" not in review["body"]


def test_unchanged_hunks_are_not_reviewed_again(post, server, forge, commit, shop):
    server.script(reports(OVERWRITTEN))
    post()
    asked, writes = len(server.requests), len(forge.writes())
    assert post().code == 1
    assert (len(server.requests), len(forge.writes())) == (asked, writes)
    commit({"pay.py": "charge(card, 0)\n"})
    server.script(reports(claim("charge(card, 0)", path="pay.py", title="Free")))
    ran = post("--json")
    assert [one["path"] for one in ran.json["findings"]] == ["cart.py", "pay.py"]
    assert "cart.py" not in server.requests[-1].task
    assert [one["path"] for one in forge.comments] == ["cart.py", "pay.py"]
    assert "2 findings" in forge.reviews[0]["body"]


def test_only_a_maintainer_can_resolve_a_finding(post, server, forge, commit):
    for _ in range(110):
        forge.add(forge.comments, "outsider", body="Nice.")
    server.script(reports(OVERWRITTEN))
    post()
    forge.resolved[forge.comments[-1]["id"]] = "outsider"
    assert post().code == 1
    forge.resolved[forge.comments[-1]["id"]] = "maintainer"
    assert post().code == 0
    commit({"cart.py": FAULTY_CART.replace("(item)\n", "(item.count)\n")})
    server.script(reports(claim(f"raise ValueError(item.count)\n{OVERWRITTEN.quote}", 10)))
    ran = post("--json")
    assert (ran.code, ran.json["findings"][0]["resolved"]) == (0, True)


def test_a_summary_that_someone_else_wrote_is_not_believed(post, server, forge):
    server.script(reports())
    assert post().code == 0
    forge.reviews[0]["user"]["login"] = "outsider"
    server.script(reports(OVERWRITTEN))
    assert post().code == 1


def test_301_files_come_from_local_git(post, server, forge, commit):
    commit({f"f{n}.py": "x = 1\n" for n in range(299)} | {"logo.png": b"\0"})
    server.script(reports())
    ran = post("--json")
    assert (ran.code, ran.json["changed_files"]) == (3, 301)
    assert [one["path"] for one in ran.json["unreviewed"]] == ["logo.png"]
    assert sum(asked.task.count("File: ") for asked in server.requests) == 300
    assert "logo.png" in forge.reviews[0]["body"]


def test_a_line_that_github_does_not_show_moves_to_the_summary(post, server, forge):
    forge.context_lines = 0
    server.script(reports(OVERWRITTEN, DIVISION, claim("TAX = 0.2", title="Old rate")))
    assert post().code == 1
    [review], [comment] = forge.reviews, forge.comments
    assert comment["line"] == 11
    assert "### medium: `cart.py:16` Division by zero" in review["body"]
    assert "### high: `cart.py:1` Old rate" in review["body"]


def test_a_read_only_token_falls_back_to_annotations(review, server, forge, tmp_path, monkeypatch):
    (tmp_path / "event.json").write_text(json.dumps({"pull_request": forge.pull()}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    forge.read_only = True
    server.script(reports(DIVISION))
    ran = review("--post")
    assert (ran.code, forge.reviews) == (0, [])
    assert "read-only" in ran.err
    assert "\n::warning file=cart.py,line=16," in ran.err
    assert "Division by zero" in (tmp_path / "summary.md").read_text()


def test_a_review_that_cannot_be_posted_is_still_printed(post, server, forge):
    forge.faults.append(("POST", Refusal(502, "Bad Gateway")))
    server.script(reports(DIVISION))
    ran = post()
    assert (ran.code, len(forge.writes())) == (3, 1)
    assert "Division by zero" in ran.out
    assert "502" in ran.err


def test_what_a_summary_remembers_is_bounded_and_versioned():
    results = {str(hash((n, n))): (claim(str(hash((n, 1)))),) for n in range(2_000)}
    marker = summary_marker(results, 4_000)
    assert len(marker) <= 4_000
    assert 0 < len(read_results(marker)) < len(results)
    assert read_results(marker).items() <= results.items()
    assert read_results("<!-- ganger summary v1 AAAA -->") == {}
    with pytest.raises(GangerError, match="newer"):
        read_results("<!-- ganger summary v2 AAAA -->")


def test_resolving_a_remark_waives_nothing_that_blocks(post, server, forge, commit):
    server.script(reports(claim(OVERWRITTEN.quote, severity="low", title="Odd name")))
    post()
    forge.resolved[forge.comments[0]["id"]] = "maintainer"
    commit({"cart.py": FAULTY_CART.replace("amount = 0", "amount = 1")})
    server.script(reports(OVERWRITTEN))
    assert (post().code, post().code, len(forge.comments)) == (1, 1, 2)
    forge.resolved[forge.comments[1]["id"]] = "maintainer"
    commit({"cart.py": FAULTY_CART.replace("amount = 0", "amount = 2")})
    server.script(reports(claim(OVERWRITTEN.quote, severity="critical")))
    assert (post().code, len(forge.comments)) == (0, 2)


def test_what_another_run_posts_meanwhile_is_not_repeated(post, server, forge):
    server.script(reports(OVERWRITTEN))
    post()
    reviews, comments = [forge.reviews.pop()], [forge.comments.pop()]

    def respond(asked):
        forge.reviews, forge.comments = reviews, comments
        return reports(OVERWRITTEN)(asked)

    server.script(respond)
    assert (post().code, len(forge.reviews), len(forge.comments)) == (1, 1, 1)


def test_a_budget_that_ends_during_the_posting_does_not_lose_it(post, server, forge):
    server.script(says("Reviewed.", prompt_tokens=9_000))
    forge.throttle("POST", headers={"retry-after": "1"})
    assert post("--max-tokens=9000", "--json").json["posted"]
    assert len(forge.reviews) == 1
