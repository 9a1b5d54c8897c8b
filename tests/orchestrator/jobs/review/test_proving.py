import socket

import pytest

from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.local import local_diff
from orchestrator.jobs.review.proving.trees import find_trees
from policies.errors import GangerError
from tests.support.command_line import ganger
from tests.support.model_server import calls, says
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


def test_a_models_finding_blocks_a_proven_gate_only_once_it_is_reproduced(project, server):
    def script(expected):
        def respond(asked):
            if asked.system.startswith("You write a reproduction"):
                assert "run_command" not in asked.tool_names
                code = f"from tax import tax\ndef test_it():\n    assert tax(100) == {expected}"
                first = "no proof" not in asked.task
                return says("```python\nassert False\n```" if first else f"```python\n{code}\n```")
            quoted = calls("report_finding", **CLAIM, quote="return net // 4")
            return says("Done.") if asked.step else quoted

        return respond

    server.script(script(25))
    unproven = prove(project, "--check=true", "--gate=proven")
    server.script(script(20))
    proven = prove(project, "--check=true", "--gate=proven")

    assert (unproven.code, [one["evidence"] for one in unproven.json["findings"]]) == (0, ["model"])
    [finding] = proven.json["findings"]
    assert (proven.code, finding["evidence"]) == (1, "executed")
    assert "AssertionError" in finding["proof"]["head_output"]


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
