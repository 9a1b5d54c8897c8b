import json
import re

import pytest

from orchestrator.jobs.review.posting.markers import read_results, summary_marker
from policies.errors import GangerError
from tests.support.diffs import CART, DIVISION, FAULTY_CART, OVERWRITTEN, claim, reports
from tests.support.github import Refusal
from tests.support.model_server import calls, says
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
    commit({"pay.py": "from cards import card, charge\ncharge(card, 0)\n"})
    server.script(reports(claim("charge(card, 0)", path="pay.py", title="Free")))
    ran = post("--json")
    assert [one["path"] for one in ran.json["findings"]] == ["cart.py", "pay.py"]
    assert "File: cart.py" not in server.requests[-1].task
    assert [one["path"] for one in forge.comments] == ["cart.py", "pay.py"]
    assert "2 findings" in forge.reviews[0]["body"]


def test_a_push_that_restores_a_caller_is_reviewed_and_blocks(post, server, forge, commit, shop):
    git(shop, "switch", "main")
    commit({"till.py": "from cart import average\n\nprint(average([]))\n"})
    git(shop, "switch", "--force-create", "feature")
    renamed = "from cart import mean\n\nprint(mean([]))\n"
    commit({"cart.py": CART.replace("average", "mean"), "till.py": renamed})
    server.script(reports())
    assert (post().code, len(server.requests)) == (0, 1)
    git(shop, "restore", "--source=main", "till.py")
    commit({})
    server.script(reports(claim("import average", path="till.py", title="Gone")))
    assert post().code == 1
    assert "Near: till.py (still has average, which" in server.requests[1].task


def test_a_push_that_mends_the_file_that_a_finding_names_clears_it(post, server, forge, commit):
    server.script(reports(claim(OVERWRITTEN.quote, body="prices.txt is stale now.")))
    assert post().code == 1
    commit({"prices.txt": "Up to date.\n"})
    server.script(reports())
    assert post().code == 0
    asked = len(server.requests)
    assert (post().code, len(server.requests)) == (0, asked)
    assert (post("--full").code, len(server.requests)) == (0, asked + 1)
    forge.description = "Another story."
    assert (post().code, len(server.requests)) == (0, asked + 2)


def test_a_result_rests_on_what_the_reviewer_looked_for(post, server, forge, commit):
    server.script(calls("read_file", path="limits.txt"), says("Reviewed."))
    post()
    post("--no-model")
    commit({"notes.txt": "Nothing.\n"})
    server.script(reports())
    post()
    assert "File: cart.py" not in server.requests[-1].task
    commit({"limits.txt": "9\n"})
    post()
    assert "File: cart.py" in server.requests[-1].task


@pytest.mark.parametrize("only_renames", [False, True])
def test_a_finding_outside_the_diff_can_be_waived(post, server, forge, commit, shop, only_renames):
    git(shop, "switch", "main")
    commit({"run.sh": "python cart.py --average\n"})
    git(shop, "switch", "--force-create", "feature")
    git(shop, "mv", "cart.py", "basket.py") if only_renames else commit({"cart.py": FAULTY_CART})
    commit({})
    server.script(reports(claim("python cart.py", path="run.sh", suggestion="python basket.py")))
    assert (post().code, post().code) == (1, 1)
    [comment] = forge.comments
    assert "`run.sh:1`" in comment["body"]
    assert "```suggestion" not in comment["body"]
    forge.resolved[comment["id"]] = "maintainer"
    assert post().code == 0


def test_a_waiver_holds_in_the_merge_queue(post, review, server, forge, tmp_path, monkeypatch):
    server.script(reports(OVERWRITTEN))
    post()
    base, head = (forge.pull()[end]["sha"] for end in ("base", "head"))
    group = {"base_sha": base, "head_sha": head}
    group["head_ref"] = f"refs/heads/gh-readonly-queue/main/pr-7-{base}"
    (tmp_path / "event.json").write_text(json.dumps({"merge_group": group}))
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(tmp_path / "event.json"))
    assert review().code == 1
    forge.resolved[forge.comments[0]["id"]] = "maintainer"
    assert (review().code, len(forge.writes())) == (0, 1)


def test_results_without_grounds_hold_for_their_own_commit_alone(post, server, forge, commit):
    server.script(reports(OVERWRITTEN))
    post()
    asked, [summary] = len(server.requests), forge.reviews
    summary["body"] = first_format = re.sub("<!-- ganger grounds.*\n", "", summary["body"])
    assert (post().code, len(server.requests)) == (1, asked)
    summary["body"] = first_format
    commit({"notes.txt": "Nothing.\n"})
    assert (post().code, len(forge.comments)) == (1, 1)
    assert "File: cart.py" in server.requests[-1].task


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


def test_a_line_that_github_does_not_show_moves_to_another_or_to_the_summary(post, server, forge):
    forge.context_lines = 0
    server.script(reports(OVERWRITTEN, DIVISION, claim("TAX = 0.2", title="Old rate")))
    assert post().code == 1
    [review], [moved, comment] = forge.reviews, forge.comments
    assert (moved["line"], comment["line"]) == (11, 11)
    assert "This is about `cart.py:1`" in moved["body"]
    assert "### medium: `cart.py:16` Division by zero" in review["body"]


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
