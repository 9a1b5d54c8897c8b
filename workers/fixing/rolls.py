"""Working out which tests a check owes, also those that its first run did not reach."""

import posixpath
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from workers.checks.launching import Launch, launches
from workers.checks.manifests import read_text
from workers.checks.results import Check, CheckResult
from workers.checks.running import Checker
from workers.fixing import census
from workers.fixing.crates import cargo_targets, cargo_tests
from workers.fixing.stand_ins import standing_in
from workers.fixing.verdict import Roll, family

_PYTHON_RUNNERS = ("pytest", "unittest")
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
# Any other word may select some of the tests, or keep their names from being printed.
_RUNS_ALL = re.compile(
    r"--(workspace|all|all-(targets|features)|no-fail-fast|locked|offline|frozen|release|verbose)"
    r"|-(v|race|cover|count=\d+|timeout=\w+)|\./\.\.\.|2>"
)
_LEFT_OUT_BY_GO = re.compile(r"(^|/)(testdata/|vendor/|[._])")


class Roller:
    def __init__(self, checker: Checker, root: Path, guarded: Mapping[str, str]) -> None:
        self._checker, self._root, self._guarded = checker, root, guarded
        self._python = {
            test: may_skip
            for path, text in guarded.items()
            for test, may_skip in census.python_tests(path, text).items()
        }

    async def roll(self, result: CheckResult) -> Roll:
        files = self._checker.places.files
        # A script without tests of its own is reported as one, and so is a file that quits early.
        seen = {t: s for t, s in result.tests.items() if t not in files or s == "skipped"}
        runner = result.runner
        unloaded = {*result.unloaded, *result.tests.keys() - seen} & files
        unseen = self._read(filter(_SCRIPT.search, unloaded))
        started = launches(self._root, result.check.command)
        if not (runner and result.passed):
            for launch in started:
                unseen |= self._compiled(launch, result)
            runner = runner or ("the test runner" if unseen else "")
        named = next((one.program for one in started if one.program in _PYTHON_RUNNERS), "")
        if self._python and (
            runner in _PYTHON_RUNNERS or (not runner and (named or _may_test(result)))
        ):
            runner, unseen = await self._unreached(result, runner or named)
        return Roll(runner=runner, seen=seen, unseen=unseen)

    def _read(self, paths: Iterable[str]) -> dict[str, bool]:
        return {
            test: may_skip
            for path in sorted(paths)
            for test, may_skip in census.other_tests(path, read_text(self._root, path)).items()
        }

    def _compiled(self, launch: Launch, result: CheckResult) -> dict[str, bool]:
        """The Rust or Go tests that were not built, or came after a failure."""
        files, flags = self._checker.places.files, launch.words[2:]
        if not all(map(_RUNS_ALL.fullmatch, flags)):
            return {}
        if launch.words[:2] == ("cargo", "test"):
            whole = not {"--workspace", "--all"}.isdisjoint(flags)
            reached = {test.partition("::")[0] for test in result.tests}
            return {
                test: may_skip
                for crate, target in cargo_targets(
                    self._root, files, launch.folder, workspace=whole
                )
                if target not in reached
                for test, may_skip in cargo_tests(self._root, crate, target).items()
            }
        if launch.words[:2] == ("go", "test"):
            found = self._read(_go_files(files, launch.folder, below="./..." in flags))
            return {test: may_skip for test, may_skip in found.items() if test not in result.tests}
        return {}

    async def _unreached(self, result: CheckResult, runner: str) -> tuple[str, dict[str, bool]]:
        """The Python tests that the check selects, but did not get to."""
        reached = set(map(family, result.tests))
        missed = {
            test: may_skip
            for test, may_skip in self._python.items()
            if test not in reached and test.partition("::")[0] not in reached
        }
        if not missed:
            return runner, {}
        rehearsal = await self._rehearse(result.check)
        if any("::" in test for test in rehearsal.tests):
            return rehearsal.runner, {t: skip for t, skip in missed.items() if t in rehearsal.tests}
        if rehearsal.passed and not result.runner:
            # It ran to its end and said nothing, so this project has switched reports off.
            return "", {}
        unloaded = {t: s for t, s in missed.items() if t.partition("::")[0] in result.unloaded}
        return runner, unloaded

    async def _rehearse(self, check: Check) -> CheckResult:
        holding = {test.partition("::")[0] for test in self._python}
        hollow = {
            path: census.forgiving(text)
            if path not in holding or posixpath.basename(path) == "conftest.py"
            else census.skeleton(text)
            for path, text in self._guarded.items()
        }
        with standing_in(self._root, hollow):
            return await self._checker.run(check)


def _may_test(result: CheckResult) -> bool:
    """Whether a check without a report might be a test run that fell over at its start."""
    return not result.passed and result.check.name in ("test", "check")


def _go_files(files: frozenset[str], folder: str, *, below: bool) -> list[str]:
    top = f"{folder}/" if folder.strip(".") else ""
    inside = [path.removeprefix(top) for path in files if path.startswith(top)]
    modules = tuple(path.removesuffix("go.mod") for path in inside if path.endswith("/go.mod"))
    return [
        top + path
        for path in inside
        if path.endswith("_test.go")
        and (below or "/" not in path)
        and not (path.startswith(modules) or _LEFT_OUT_BY_GO.search(path))
    ]
