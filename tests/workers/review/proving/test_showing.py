import subprocess
from dataclasses import replace

import pytest

from tests.support.workspace import git
from workers.review.proving.showing import running, with_old_tests
from workers.runners.results import Check, CheckResult

OLD = {"tests/a.txt": "one\ntwo", "tests/gone.txt": "gone\n", "tests/it's here.txt": "x\ny\nz\n"}
OLD |= {"tests/z.txt": "a\n\n"}
NEW = {"tests/a.txt": "one\n2\n", "tests/gone.txt": None, "tests/new.txt": "new\n"}
NEW |= {"tests/it's here.txt": None, "tests/moved.txt": "x\ny\nz\n", "tests/z.txt": "b\n\n"}


@pytest.mark.parametrize("has_commit", [True, False])
def test_the_command_gives_exactly_the_bases_tests(versions, tmp_path, has_commit):
    async def work(pair):
        pair = pair if has_commit else replace(pair, commit="")
        return with_old_tests(pair, pair.base.contents(pair.paths), "cat tests/*")

    command, folder = versions(OLD, NEW, work), tmp_path / "project"

    if has_commit:
        git(folder, "add", "--all")
    for _ in range(2):
        shown = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
        assert shown.stdout == "".join(OLD.values())


def test_the_command_runs_the_one_test_where_its_runner_can(versions):
    wanted = {
        ("pytest -q", "pytest", "t.py::test_a[1 2]"): "pytest -q 't.py::test_a[1 2]'",
        ("go test ./...", "go", "TestMux/slash"): "GOFLAGS='-run=^(TestMux)$' go test ./...",
        ("npm test", "vitest", "t/a.js::maps > a+b"): r"npm test -- a.js -t 'maps.*a\+b$'",
        ("npx vitest run", "vitest", "t/a.js::takes [1]"): "npx vitest run a.js",
        ("make && pytest", "pytest", "t.py::test_a"): "make && pytest",
    }

    async def work(pair):
        def command(line, runner, test):
            check, tests = Check(name="test", command=line), {test: "passed"}
            return running(
                pair, CheckResult(check=check, exit_code=0, runner=runner, tests=tests), test
            )

        return {case: command(*case) for case in wanted}

    base = {"package.json": '{"scripts": {"test": "vitest run"}}'}
    assert versions(base, {"a.js": "\n"}, work) == wanted
