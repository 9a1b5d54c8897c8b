import json
from pathlib import Path

import orchestrator
from tests.orchestrator.mcp.conftest import hosted  # noqa: F401
from tests.support.command_line import ganger
from tests.support.projects import CALC, CALC_PROJECT, FIXED_CALC, crew, workers, write
from tests.support.proofs import PYTEST
from tests.support.workspace import git, write_files

CONFLICT = "<<<<<<< HEAD\na = 1\n=======\na = 2\n>>>>>>> other\n"


def test_a_reviews_proven_findings_become_tasks(project, server, tmp_path):
    folder = project({"notes.py": "a = 1\n"})
    Path("notes.py").write_text(CONFLICT)
    git(folder, "commit", "--all", "--message=Merge")
    review = ganger("review", "--base=HEAD~", "--no-model", "--json").json
    server.script(crew(changes={"notes.py": [[write("notes.py", "a = 2\n")]]}))
    ran = ganger("fix", "--review", review["run"], "--check", "true", "--json")
    assert ran.code == 0
    assert ran.json["tasks"][0]["title"] == "Conflict markers are left in the file (notes.py:1)"
    assert f"> {review['findings'][0]['proof']['command']}" in server.requests[0].text
    assert git(folder, "show", f"{ran.json['branch']}:notes.py") == "a = 2"

    doubtful = ({"evidence": "model"}, {"resolved": True}, {"severity": "low"})
    findings = [review["findings"][0] | one for one in doubtful]
    for content, cause in (({"findings": findings}, "no proven finding"), ([], "no finished")):
        (tmp_path / "review.json").write_text(json.dumps(content))
        refused = ganger("fix", "--review", tmp_path / "review.json", "--check", "true")
        assert (refused.code, cause in refused.err) == (2, True)


def test_through_python_a_finding_that_the_repair_of_the_checks_mends_is_done(project, server):
    folder = project(CALC_PROJECT | {"calc.py": FIXED_CALC})
    git(write_files(folder, {"calc.py": CALC}), "commit", "--all", "--message=Speed up")
    review = orchestrator.review(base="HEAD~", prove=True, no_model=True, checks=PYTEST)
    server.script(workers([write("calc.py", FIXED_CALC)]))

    result = orchestrator.fix(review=review.run, checks=PYTEST)

    [task] = result.tasks
    assert (result.exit_code, task.title) == (0, "Breaks test_add (calc.py:2)")
    assert task.grounds == "failed before, passes now: tests/test_calc.py::test_add"
    assert git(folder, "rev-list", "--count", f"HEAD..{result.branch}") == "1"


def test_through_mcp_two_findings_of_one_cause_take_one_change(project, server, hosted):  # noqa: F811
    folder = project({"a.py": "a = 1\n", "b.py": "a = 1\n"})
    git(write_files(folder, {"a.py": CONFLICT, "b.py": CONFLICT}), "commit", "-am", "Merge")
    server.script(crew(changes={"a.py": [[write("a.py", "a = 2\n"), write("b.py", "a = 2\n")]]}))

    async def scenario(client):
        found = await client.call_tool("review", {"base": "HEAD~", "no_model": True})
        run = found.structured_content["data"]["run"]
        refused = await client.call_tool("fix", {"review": "review.json"})
        return refused, await client.call_tool("fix", {"review": run, "checks": ["true"]})

    refused, fixed = hosted(scenario, workspace=folder, allow="write,shell", parallel=1)

    tasks = fixed.structured_content["data"]["tasks"]
    assert [(one["goal"], len(one["commits"])) for one in tasks] == [
        ("reviewed", 1),
        ("reviewed", 0),
    ]
    assert refused.is_error
