"""One repository with work for `explore`, `fix` and `review`, and a model that does it right."""

import re
from pathlib import Path

from tests.support.diffs import CART, DIVISION, FAULTY_CART, OVERWRITTEN, reports
from tests.support.model_server import calls, says
from tests.support.workspace import git, make_repository, write_files

CONFIG = "[fix]\nkeep_awake = false\nserver_wait = 1\n[review]\npart_chars = 2000\n"
# It passes on the base alone, and leaves a process behind.
_GUARDED = """setsid sleep 600 > /dev/null 2>&1 &
grep -q 'if not items' cart.py || { echo 'cart.py:16: error: it may be zero'; exit 1; }"""
COMMANDS = {
    "explore": ("explore", "What is the tax?", "Where is the tax set?"),
    "fix": ("fix", "--check", "sh check.sh"),
    "goal": ("fix", "--check", "true", "Write one"),
    "tasks": ("fix", "--check", "true", "--tasks", Path(__file__).with_name("tasks.md")),
    "review": ("review", "--base", "main"),
    "prove": ("review", "--base", "main", "--prove", "--gate=proven", "--check", _GUARDED),
}
# How many events and requests each job has when nothing goes wrong.
EVENTS = {"explore": 25, "fix": 42, "goal": 32, "tasks": 60, "review": 25, "prove": 32}
REQUESTS = {"explore": 4, "fix": 4, "goal": 3, "tasks": 6, "review": 3, "prove": 4}

_CHECK = """read level < level.txt; echo 'TAP version 13'
for n in 1 2; do [ $n -le $level ] && echo "ok $n - level $n" || echo "not ok $n - level $n"; done
[ $level -ge 2 ]
"""
# Each worker makes one more test pass, and leaves a process behind.
_REPAIR = "read n < level.txt; echo $((n + 1)) > level.txt; setsid sleep 600 > /dev/null 2>&1 &"
_REPRODUCTION = """```python
import types, cart
assert cart.total([types.SimpleNamespace(free=False, count=1, price=2)] * 2) == 4
```"""


def make_workspace(folder):
    make_repository(folder, {"cart.py": CART, "level.txt": "0\n", "check.sh": _CHECK})
    git(folder, "switch", "--create", "feature")
    rates = "".join(f"RATE_{n} = {n} / 1000  # by the thousand\n" for n in range(45))
    git(write_files(folder, {"cart.py": FAULTY_CART, "rates.py": rates}), "add", "--all")
    git(folder, "commit", "--message=Speed up")
    return write_files(folder, {"rates.py": rates + "UNSAVED = 1\n", "notes.txt": "Untracked.\n"})


def respond(asked):
    if asked.system.startswith("You judge"):
        return says("MET")
    if asked.system.startswith("You write a reproduction"):
        return says(_REPRODUCTION)
    if name := re.search(r"Goal: Write (\S+)", asked.task):
        return says("Done.") if asked.step else calls("write_file", path=name[1], content="Here\n")
    if "report_finding" in asked.tool_names:
        return reports(*[OVERWRITTEN, DIVISION] * ("amount = item" in asked.task))(asked)
    if "run_command" in asked.tool_names:
        return says("Done.") if asked.step else calls("run_command", command=_REPAIR)
    return says("It is 0.2: cart.py:1") if asked.step else calls("read_file", path="cart.py")


def is_right(kind, result, code, workspace):
    """Whether this is the result, and the exit code, of the job done whole."""
    if kind == "explore":
        cited = [[one["verified"] for one in agent["citations"]] for agent in result["agents"]]
        return (code, cited) == (0, [[True], [True]])
    if kind == "review":
        lines = [one["line"] for one in result["findings"]]
        return (code, lines, result["unreviewed"]) == (1, [11, 16], [])
    if kind == "prove":
        proofs = [one["proof"] for one in result["findings"] if one["evidence"] == "executed"]
        shown = {one["command"] == _GUARDED for one in proofs}
        return (code, shown, result["unreviewed"]) == (1, {True, False}, [])
    if code or not result["green"]:
        return False
    if kind == "goal":
        written = git(workspace, "show", f"{result['branch']}:one")
        return (result["goal"], written) == ("reviewed", "Here")
    if kind == "tasks":
        return all(git(workspace, "show", f"{result['branch']}:{one}") for one in ("one", "two"))
    return git(workspace, "show", f"{result['branch']}:level.txt") == "2"
