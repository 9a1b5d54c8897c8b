import json
from pathlib import Path

from tests.support.command_line import ganger
from tests.support.projects import crew, write
from tests.support.workspace import git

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
