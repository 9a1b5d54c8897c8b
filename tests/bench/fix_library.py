"""A scripted model repairs three bugs planted in Flask: `src/` layout, editable install.

    python -m tests.bench.fix_library FLASK_CHECKOUT [bubblewrap|landlock]

The checkout is cloned, and installed with pip into a virtual environment inside the clone.
"""

import os
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from tests.support.command_line import ganger
from tests.support.model_server import ModelServer
from tests.support.projects import workers
from tests.support.workspace import git

RELEASE = "3.1.3"
PACKAGES = ("pytest<9", "asgiref", "python-dotenv", "click<8.3", "werkzeug==3.1.3")
BUGS = (
    ("src/flask/config.py", "key = key.lower()", "key = key.title()"),
    ("src/flask/json/tag.py", "return value.hex", "return value.hex[:8]"),
    ("src/flask/views.py", "methods.add(key.upper())", "methods.add('GET')"),
)


def prepare(checkout, project):
    git(project.parent, "clone", "--quiet", "--branch", RELEASE, str(checkout), str(project))
    git(project, "switch", "--create", "planted")
    venv.create(project / ".venv", with_pip=True)
    pip = [project / ".venv/bin/python", "-m", "pip", "install", "--quiet"]
    subprocess.run([*pip, "--editable", project, *PACKAGES], check=True)
    for path, good, bad in BUGS:
        text = (project / path).read_text()
        assert text.count(good) == 1, path
        (project / path).write_text(text.replace(good, bad))
    git(project, "commit", "--all", "--message=Plant three bugs")


def main():
    checkout, sandbox = Path(sys.argv[1]).resolve(), [*sys.argv, "auto"][2]
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        project, config = Path(scratch, "flask"), Path(scratch, "config.toml")
        prepare(checkout, project)
        config.write_text(f"[fix]\nkeep_awake = false\n[shell]\nsandbox = '{sandbox}'\n")
        os.environ.pop("VIRTUAL_ENV", None)
        os.environ.update(GANGER_HOME=f"{scratch}/home", GANGER_CONFIG=str(config))
        edits = ({"path": path, "find": bad, "replace": good} for path, good, bad in BUGS)
        server.script(workers(*([("edit_file", edit)] for edit in edits)))
        status = git(project, "status", "--porcelain")
        began = time.monotonic()
        ran = ganger(
            *("fix", "-C", project, "--check", "pytest", "--json"),
            *("--base-url", server.url, "--model", "scripted"),
        )
        result, seconds = ran.json, time.monotonic() - began
        if not result["green"]:
            sys.exit(f"{ran.err}\n{result['remaining']}")
        counts = [result["first_failures"], *(one["failures"] for one in result["history"])]
        print(f"green in {result['rounds']} rounds and {seconds:.0f} s; failures: {counts}")
        print(result["checks"][0]["headline"])
        print("the branch equals the release:", not git(project, "diff", RELEASE, result["branch"]))
        print("the checkout is untouched:", status == git(project, "status", "--porcelain"))


if __name__ == "__main__":
    main()
