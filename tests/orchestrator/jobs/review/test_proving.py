import json
import socket
import subprocess

import pytest

from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.local import local_diff
from orchestrator.jobs.review.proving.trees import find_trees, is_revert
from policies.errors import GangerError
from tests.support.command_line import ganger
from tests.support.diffs import CART, OVERWRITTEN, claim, reports
from tests.support.model_server import calls, fails, says
from tests.support.proofs import ENVIRONMENT, PYTEST
from tests.support.workspace import git, make_repository, write_files
from workers.git.running import Git
from workers.trees.snapshots import discard_snapshot, take_snapshot

TAX = "def tax(net):\n    return net // 5\n"
CLAIM = {"path": "tax.py", "line": 2, "severity": "high", "title": "Wrong rate", "body": "A fifth."}


@pytest.fixture
def project(tmp_path):
    folder = make_repository(tmp_path / "project", {"tax.py": TAX})
    git(folder, "switch", "--create", "feature")
    git(write_files(folder, {"tax.py": TAX.replace("5", "4")}), "commit", "-am", "Round it")
    return folder


def prove(project, *flags):
    return ganger("review", "-C", project, "--base=main", "--prove", "--json", *flags)


def with_verifier(verify):
    def respond(asked):
        if asked.system.startswith("You write a reproduction"):
            assert "run_command" not in asked.tool_names
            return verify(asked)
        quoted = calls("report_finding", **CLAIM, quote="return net // 4")
        return says("Done.") if asked.step else quoted

    return respond


def test_a_models_finding_blocks_a_proven_gate_once_it_is_reproduced(project, server):
    def verify(asked):
        code = "from tax import tax\ndef test_it():\n    assert tax(100) == 20"
        told = "It does not run the changed code" in asked.task
        return says(f"```python\n{code if told else 'assert False'}\n```")

    server.script(with_verifier(verify))

    ran = prove(project, "--check=true", "--gate=proven")

    [finding] = ran.json["findings"]
    assert (ran.code, finding["evidence"]) == (1, "executed")
    assert "AssertionError" in finding["proof"]["head_output"]


def test_a_guided_verifier_that_shows_nothing_leaves_the_finding_a_models(
    project, server, monkeypatch
):
    monkeypatch.setenv("GANGER_REVIEW__METHOD", "tools")
    answers = iter(['{"code": "assert tax(100) == 25"}', "Sorry."])
    server.script(with_verifier(lambda asked: says(next(answers))))

    ran = prove(project, "--check=true", "--gate=proven", "--guidance=guided")

    assert (ran.code, [one["evidence"] for one in ran.json["findings"]]) == (0, ["model"])
    assert "It passes on the changed code" in server.requests[-1].task


@pytest.mark.parametrize(
    ("chosen", "more", "severities"),
    [
        ("old", {}, ["high", "low"]),
        ("old", {"NEWS.md": "The rate is a quarter.\n"}, ["medium", "low"]),
        ("second", {}, ["low"]),
    ],
)
def test_a_small_model_blocks_by_choosing_the_old_version_twice_unless_the_change_is_announced(
    tmp_path, server, chosen, more, severities
):
    def respond(asked):
        if "Version A" not in asked.task:
            return says('{"verdict": "correct"}')
        first = chosen == "old" and "// 5" in asked.task.partition("Version B")[0]
        return says(json.dumps({"correct_version": "A" if first else "B"}))

    test = "from tax import tax\ndef test_it():\n    assert tax(100)\n"
    folder = make_repository(tmp_path / "project", {"tax.py": TAX, "test_tax.py": test})
    git(folder, "switch", "--create", "feature")
    git(write_files(folder, {"tax.py": TAX.replace("5", "4"), **more}), "add", "--all")
    git(folder, "commit", "--message=Round it")
    server.script(respond)

    ran = prove(folder, f"--check={PYTEST}", "--gate=proven", "--guidance=guided")

    assert [one["severity"] for one in ran.json["findings"]] == severities
    assert ran.code == ("high" in severities)
    for branch, code in (("main", 0), ("feature", 1)) * ran.code:
        git(folder, "switch", branch)
        command = ran.json["findings"][0]["proof"]["command"]
        # Both versions have one size and perhaps one second, so bytecode would pass for either.
        variables = ENVIRONMENT | {"PYTHONDONTWRITEBYTECODE": "1"}
        assert subprocess.run(command, shell=True, cwd=folder, env=variables).returncode == code


def test_a_rerun_blocks_on_the_reproduction_that_held_without_asking_again(review, server, forge):
    code = "import types, cart\nitem = types.SimpleNamespace(free=False, count=1, price=2)\n"
    written = [says(f"```python\n{code}assert cart.total([item, item]) == 4\n```")]

    def respond(asked):
        if asked.system.startswith("You write a reproduction"):
            return written.pop() if written else says("NO BUG")
        return reports(OVERWRITTEN)(asked)

    server.script(respond)
    flags = ("--pr=7", "--post", "--prove", "--check=true", "--gate=proven")

    first = review(*flags).code
    server.script(lambda asked: fails(400))
    outage = review(*flags, "--full").code
    server.script(respond)

    assert (first, outage, review(*flags).code) == (1, 3, 1)


def test_a_kept_reproduction_proves_nothing_of_a_new_function_that_was_since_rewritten(
    review, server, forge, commit
):
    written = [says("```python\nimport half\nassert half.half(6) == 3\n```")]

    def respond(asked):
        if asked.system.startswith("You write a reproduction"):
            return written.pop() if written else says("NO BUG")
        return reports(claim("def half(n):", path="half.py"))(asked)

    def push(result):
        commit({"cart.py": CART, "half.py": f"def half(n):\n    return {result}\n"})
        return review("--pr=7", "--post", "--prove", "--check=true", "--gate=proven").code

    server.script(respond)

    assert [push("n // 3"), push("divmod(n, 2)")] == [1, 0]


def test_a_verifier_that_cannot_be_reached_leaves_the_review_incomplete(project, server):
    server.script(with_verifier(lambda asked: fails(400)))

    ran = prove(project, "--check=true", "--gate=proven")

    assert ran.code == 3
    assert "reproducing the findings" in ran.json["error"]


def test_the_checks_get_no_network_and_no_token_whatever_is_granted(project, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", "hunter2")
    monkeypatch.setenv("GANGER_SHELL__PASS_ENV", '["DEPLOY_TOKEN"]')
    with socket.create_server(("127.0.0.1", 0)) as own:
        reach = f"echo > /dev/tcp/127.0.0.1/{own.getsockname()[1]}"
        check = f'[ -z "$DEPLOY_TOKEN" ] && ! ({reach}) && grep -q 5 tax.py'

        ran = prove(project, "--no-model", "--allow=network", "--check", check)

    assert (ran.code, [one["evidence"] for one in ran.json["findings"]]) == (1, ["executed"])
    assert git(project, "status", "--porcelain") == ""


def test_with_nothing_to_run_the_review_is_incomplete(project):
    ran = prove(project, "--no-model")

    assert ran.code == 3
    assert "cannot be run: No check was found" in ran.json["error"]


def test_both_versions_are_found_however_the_change_is_named(project, home):
    def trees(**change):
        snapshot = take_snapshot(project, home)
        try:
            return find_trees(Git(project), snapshot, Change(**change))[:2]
        finally:
            discard_snapshot(snapshot)

    both = tuple(git(project, "rev-parse", f"{one}^{{tree}}") for one in ("main", "feature"))
    diff = local_diff(Git(project), "main", "feature")
    assert trees(diff=diff, base="main") == trees(diff=diff) == both
    git(project, "switch", "main")
    assert trees(diff=diff) == both
    git(write_files(project, {"tax.py": "MOVED = 1\n"}), "commit", "-am", "Move on")
    assert trees(diff=diff, base="main", head="feature") == both
    with pytest.raises(GangerError, match="fits the workspace neither"):
        trees(diff=diff)


@pytest.mark.parametrize(
    ("title", "messages", "reverts"),
    [
        ('Revert "Round it"', ["Undo", "Note it"], True),
        ("", ['fix: Revert "Round it" (#9)'], True),
        ("Mend the tax", ["Note it", 'Revert "Round it"\n\nThis reverts commit fedcba9.'], True),
        ("Add gifts", ["Try", "Undo\n\nThis reverts commit 0000000."], False),
        ("Add gifts", ["Try", 'Revert "Try"\n\nThis reverts commit fedcba9.'], False),
        ("Add gifts", ["Add gifts", "Revert a typo"], False),
        ("Add gifts", ["Add gifts\n\nRevert to no gift where none is left."], False),
    ],
)
def test_only_taking_back_the_bases_work_is_a_revert(title, messages, reverts):
    assert is_revert(title, {str(n) * 40: one for n, one in enumerate(messages)}) is reverts
