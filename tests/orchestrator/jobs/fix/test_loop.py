import json
import subprocess
import threading
from pathlib import Path

import pytest

from tests.support.command_line import ganger, wait_until
from tests.support.model_server import calls_all, fails, hangs, says
from tests.support.projects import CALC, CALC_PROJECT, FIXED_CALC, crew, shell, workers, write
from tests.support.workspace import git, write_files

# Checks that start in no time, for tests that are not about a test runner.
FLAGS = {"a.txt": "bad\n", "b.txt": "bad\n"}
FLAG_CHECKS = ("--check", "grep -q good a.txt", "--check", "grep -q good b.txt")
BOTH = shell("echo good | tee a.txt b.txt")


def checkout_state(folder):
    index = (folder / ".git/index").read_bytes()
    return index, git(folder, "rev-parse", "HEAD"), git(folder, "diff"), sorted(folder.iterdir())


def test_a_repair_lands_on_a_branch_and_nowhere_else(project, server, home):
    folder = project()
    before = checkout_state(folder)
    server.script(workers([write("calc.py", FIXED_CALC)]))
    ran = ganger("fix", "--json")
    result = ran.json
    assert (ran.code, result["status"], result["green"], result["rounds"]) == (0, "done", True, 1)
    assert result["branch"] == f"ganger/fix-{result['run']}"
    assert checkout_state(folder) == before
    assert [one["role"] for one in result["agents"]] == ["verifier", "worker", "verifier"]
    assert not any((home / "trees").iterdir())
    assert not any((home / "snapshots").iterdir())

    brief = server.requests[0].task
    assert "tests/test_calc.py::test_add" in brief
    assert "assert -8 == 42" in brief
    assert "return a - b" in brief

    report = Path(result["report_file"]).read_text()
    for words in ("1 > 0", "+    return a + b", "2 requests", result["merge"]):
        assert words in report
        assert words in ganger("show").out
    assert ganger("resume", "--json").json == result
    subprocess.run(result["merge"], shell=True, check=True, capture_output=True)
    assert (folder / "calc.py").read_text() == FIXED_CALC


def test_a_brief_shows_a_function_that_only_failing_tests_run(project, server):
    handlers = "".join(f"def on_{n}(value):\n    return value + {n}\n\n\n" for n in range(200))
    source = handlers + "def send(n, value):\n    return globals()[f'on_{n}'](value)\n"
    tests = (
        "import pytest\nfrom bus import send\n\n"
        "@pytest.mark.parametrize('n', [3, 77, 150])\ndef test_send(n): assert send(n, 0) == n\n"
    )
    project({"bus.py": source.replace("+ 77", "- 77"), "tests/test_bus.py": tests})
    server.script(workers([write("bus.py", source)]))
    assert ganger("fix").code == 0
    code = server.requests[0].task.partition("Code that may be involved:\n")[2]
    assert "bus.py:309\ndef on_77(value):\n    return value - 77\nAt its end" in code
    assert "def on_3(" not in code


def test_already_green_needs_no_model(project):
    project(CALC_PROJECT | {"calc.py": FIXED_CALC})
    ran = ganger("fix", "--json")
    assert (ran.code, ran.json["green"], ran.json["branch"]) == (0, True, None)
    assert "Already green" in ran.json["answer"]


def test_a_project_that_switches_reports_off_is_judged_by_its_exit_code(project):
    project(CALC_PROJECT | {"calc.py": FIXED_CALC})
    result = ganger("fix", "--check", "python -m pytest -p no:junitxml", "--json").json
    assert (result["green"], result["checks"][0]["judged_by"]) == (True, "exit code")


def test_a_goal_is_worked_on_although_the_checks_pass(project, server):
    folder = project(FLAGS)
    server.script(crew(changes={"notes": [[write("NOTES.md", "Hello\n")]]}))
    result = ganger("fix", "Add a notes file", "--check", "true", "--json").json
    assert "Goal: Add a notes file" in server.requests[0].task
    assert git(folder, "show", f"{result['branch']}:NOTES.md") == "Hello"


def test_the_models_word_counts_for_nothing(project, server, configure):
    project(FLAGS)
    configure("stall_rounds = 3")
    server.script(lambda _: says("All tests pass."))
    ran = ganger("fix", "--check", "exit 1", "--json")
    result = ran.json
    assert (ran.code, result["status"], result["green"], result["rounds"]) == (1, "done", False, 3)
    assert "no progress in 3 rounds" in result["answer"]
    assert len({one.task.splitlines()[-3] for one in server.requests}) == 3


def test_each_step_is_a_commit_and_a_step_back_is_dropped(project, server):
    folder = project(CALC_PROJECT | {"calc.py": CALC.replace("* 2", "* 3")})
    server.script(
        workers(
            [write("calc.py", CALC)],
            [write("calc.py", FIXED_CALC.replace("* 2", "* 5"))],
            [write("calc.py", FIXED_CALC)],
        )
    )
    result = ganger("fix", "--json").json
    assert [one["failures"] for one in result["history"]] == [1, 1, 0]
    assert git(folder, "rev-list", "--count", f"main..{result['branch']}") == "2"
    assert "* 5" not in git(folder, "log", "-p", result["branch"])
    assert "it breaks tests/test_calc.py::test_double" in server.requests[-1].task
    assert "+    return a * 5" in server.requests[-1].task


def test_a_script_that_stops_at_its_first_error_is_repaired_in_steps(project, server):
    script = "for f in a b; do grep -q good $f.txt || { echo error: $f is bad; exit 1; }; done"
    project(FLAGS | {"check.sh": script})
    server.script(workers([write("a.txt", "good\n"), ("verify", {})], [write("b.txt", "good\n")]))
    result = ganger("fix", "--check", "sh check.sh", "--json").json
    assert "error: b is bad" in server.requests[1].last
    assert (result["green"], result["rounds"]) == (True, 2)
    assert result["checks"][0]["judged_by"] == "exit code"


def test_uncommitted_work_is_kept_and_secrets_and_build_products_are_not(project, server):
    folder = write_files(project(FLAGS), {"a.txt": "good\n", "new.txt": "mine\n", ".env": "K=1\n"})
    server.script(
        workers([shell("echo good > b.txt; echo K=2 > prod.env; mkdir out; date >out/x")])
    )
    result = ganger("fix", *FLAG_CHECKS, "--check", "mkdir -p out; touch out/log", "--json").json
    listed = git(folder, "ls-tree", "-r", "--name-only", result["branch"])
    assert listed.split() == ["a.txt", "b.txt", "new.txt"]
    subprocess.run(result["merge"], shell=True, check=True)
    assert (folder / "b.txt").read_text() == "good\n"


def test_apply_works_in_a_folder_that_is_no_repository(tmp_path, configure, server):
    folder = write_files(tmp_path / "plain", FLAGS)
    server.script(workers([BOTH]))
    ran = ganger("fix", "-C", folder, *FLAG_CHECKS, "--apply", "--json")
    assert (ran.code, ran.json["branch"], ran.json["applied"]) == (0, None, True)
    assert {one.name: one.read_text() for one in folder.iterdir()} == dict.fromkeys(FLAGS, "good\n")


def test_apply_leaves_a_checkout_that_changed_in_the_same_place(project, server):
    folder = project(FLAGS)

    def respond(asked):
        (folder / "a.txt").write_text("the user's\n")
        return workers([BOTH])(asked)

    server.script(respond)
    ran = ganger("fix", *FLAG_CHECKS, "--apply", "--json")
    assert (ran.code, ran.json["green"], ran.json["applied"]) == (3, True, False)
    assert (folder / "b.txt").read_text() == "bad\n"
    assert git(folder, "show", f"{ran.json['branch']}:a.txt") == "good"


def test_the_first_verified_attempt_wins_and_the_rest_are_aborted(project, server):
    project(FLAGS)
    all_started = threading.Barrier(3)

    def respond(asked):
        if asked.step:
            return says("Done.")
        all_started.wait(90)
        return calls_all(BOTH) if asked.body.get("seed") == 2 else hangs()

    server.script(respond)
    result = ganger("fix", *FLAG_CHECKS, "--attempts", 3, "--json").json
    statuses = sorted(one["status"] for one in result["agents"] if one["role"] == "worker")
    assert (result["green"], statuses) == (True, ["aborted", "aborted", "done"])
    assert len({one.task for one in server.requests}) == 3
    wait_until(lambda: server.open_streams == 0)


def test_a_weak_model_is_shown_one_function_and_returns_it(project, server):
    source = CALC.replace("b):\n", 'b):\n    """The sum."""\n').replace("\n", "\r\n")
    folder = project(CALC_PROJECT | {"calc.py": source})
    replies = ("a - b  # as it was", "a * b", "a*b", "a + b")
    server.script(*(says(f"Sure!\n```python\ndef add(a, b):\n  return {r}\n```") for r in replies))
    result = ganger("fix", "--guidance", "guided", "--apply", "--json").json
    assert (result["green"], result["rounds"]) == (True, 1)
    assert (folder / "calc.py").read_bytes() == source.replace("a - b", "a + b").encode()
    first, second = server.requests[:2]
    assert "add(17, 25) returns -8, but must return 42" in first.text
    assert not first.tool_names
    assert "double" not in first.text
    assert ("a - b" in first.text, "a - b" in second.text) == (True, False)
    tried = [json.loads(one) for one in ganger("show", "--events").out.splitlines()]
    efforts = [one["report"]["data"] for one in tried if one.get("report", {}).get("steps")]
    assert len(efforts[0]["tried"]) == 2


def test_a_guided_model_that_has_stalled_gets_its_tools(project, server):
    project()
    with_tools = workers([write("calc.py", FIXED_CALC)])
    server.script(lambda asked: with_tools(asked) if asked.tool_names else says("No idea."))
    result = ganger("fix", "--guidance", "guided", "--json").json
    assert (result["green"], result["rounds"]) == (True, 5)


def test_a_change_that_hangs_is_dropped(project, server, configure):
    project({"run.txt": "exit 1\n"})
    configure(more="[checks]\ntimeout = 1")
    server.script(workers([write("run.txt", "sleep 600\n")]))
    ran = ganger("fix", "--check", 'eval "$(cat run.txt)"', "--max-rounds", 1, "--json")
    assert ran.code == 1
    assert "hang" in ran.json["history"][0]["attempts"][0]["why"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["--check", "no-such-runner"], "no-such-runner"), ([], "absent_dependency")],
)
def test_a_broken_environment_is_not_handed_to_the_model(project, server, home, arguments, cause):
    project(CALC_PROJECT | {"calc.py": f"import absent_dependency\n{CALC}"})
    ran = ganger("fix", *arguments, "--json")
    assert (ran.code, ran.json["green"], server.requests) == (3, False, [])
    assert cause in ran.json["error"]
    assert not any((home / "snapshots").iterdir())


def test_a_refused_key_is_incomplete_and_not_red(project, server):
    project(FLAGS)
    server.script(lambda _: fails(401))
    ran = ganger("fix", *FLAG_CHECKS, "--json")
    assert (ran.code, ran.json["status"], ran.json["rounds"]) == (3, "failed", 0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "No check was found"),
        (["--check", ""], "A check is a shell command"),
        (["--check", "true", "--max-rounds", "0"], "--max-rounds"),
        (["--check", "true", "--attempts", "99"], "--attempts"),
        (["--check", "true", "--protect", "../x"], "no glob inside the workspace"),
        (["--check", "true", "x" * 4001], "over the limit"),
        (["--check", "false"], "No model"),
        (["--detach"], "No check was found"),
    ],
)
def test_wrong_usage(project, arguments, message):
    project(FLAGS)
    ran = ganger("fix", *arguments)
    assert ran.code == 2
    assert message in ran.err


def test_verify_checks_a_copy_and_exits_by_the_verdict(project):
    folder = project()
    before = checkout_state(folder)
    red = ganger("verify")
    assert red.code == 1
    assert "FAILED tests/test_calc.py::test_add at tests/test_calc.py:5" in red.out
    green = ganger("verify", "--check", "[ -f calc.py ] && rm calc.py", "--json")
    assert (green.code, green.json["green"]) == (0, True)
    assert checkout_state(folder) == before


def test_verify_without_a_check_is_never_green(project):
    project(FLAGS)
    ran = ganger("verify", "--json")
    assert (ran.code, ran.json["green"]) == (2, False)
