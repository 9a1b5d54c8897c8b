"""The first run of the checks, which fixes the rules that every later run is judged by."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from policies.frozen import Frozen
from policies.protected import Protection, is_test_file, lineage
from workers.checks.launching import launches
from workers.checks.manifests import read_text
from workers.checks.results import Check, CheckResult
from workers.checks.running import Checker
from workers.files.inventory import list_files
from workers.fixing import census
from workers.fixing.guarding import Seal, guard
from workers.fixing.verdict import Roll, Rules, Verdict, failures_of, family, flipped, judge
from workers.toolkit.context import ToolContext

# Failures that take longer than this are not run a second time just to spot flaky ones.
QUICK_SECONDS = 120
MAX_SAMPLED_TESTS = 40

_PYTHON_RUNNERS = ("pytest", "unittest")
_SCRIPT = re.compile(r"\.[cm]?[jt]sx?$")
_CARGO_TARGET = re.compile(r"tests/[^/]+\.rs|src/(lib|main)\.rs")


class Baseline(Frozen):
    rules: Rules
    verdict: Verdict
    test_files: tuple[str, ...]
    """Test files to look for literal inputs in, the failing ones first."""


async def survey(
    context: ToolContext, commands: tuple[str, ...], protection: Protection
) -> Baseline:
    checker, root = Checker(context), context.root
    files, checks = checker.places.files, await checker.find(commands)
    seal = Seal(root, files, guard(root, files, checks, (), protection))
    results = tuple([await checker.run(check) for check in checks])
    protection = guard(root, files, checks, results, protection)
    first = second = Verdict(results=results)
    if first.green or (not first.broken and _is_quick(results)):
        second = Verdict(results=tuple([await checker.run(check) for check in checks]))
    worse = max(first, second, key=lambda verdict: verdict.failure_count)
    generated = frozenset(seal.broken())
    products = _new_paths(files, list_files(context.git))
    guarded = {
        path: read_text(root, path)
        for path in sorted(files)
        if path.endswith(".py") and (is_test_file(path) or path in protection.paths)
    }
    roller = _Roller(checker, root, guarded)
    rolls = tuple([await roller.roll(result) for result in worse.results])
    reasons = map(census.skip_reasons, guarded.values() if any(r.unseen for r in rolls) else ())
    rules = Rules(
        checks=checks,
        rolls=rolls,
        protection=protection,
        skip_reasons=frozenset[str]().union(*reasons),
        generated=generated,
        products=products,
    )
    verdict = judge(rules, worse.results).model_copy(update={"flaky": flipped(first, second)})
    named = [place.path for _, failure in failures_of(worse) for place in failure.places]
    tests = [
        path for path in (*named, *sorted(files)) if is_test_file(path) or path in protection.paths
    ]
    return Baseline(
        rules=rules, verdict=verdict, test_files=tuple(dict.fromkeys(tests))[:MAX_SAMPLED_TESTS]
    )


@contextmanager
def standing_in(root: Path, texts: Mapping[str, str]) -> Iterator[None]:
    """Give files of a private tree other contents for a while."""
    files = {root / path: text for path, text in texts.items()}
    originals = {
        file: (file.read_bytes(), file.stat().st_mode)
        for file in files
        if file.is_file() and file.resolve() == file
    }
    try:
        for file, (content, mode) in originals.items():
            shebang = content.partition(b"\n")[0] + b"\n" if content.startswith(b"#!") else b""
            _replace(file, shebang + files[file].encode(errors="replace"), mode)
        yield
    finally:
        for file, original in originals.items():
            _replace(file, *original)


def _replace(file: Path, content: bytes, mode: int) -> None:
    # A command may have put a link in the file's place, which must not be written through.
    if file.parent.resolve() == file.parent and file.parent.is_dir():
        file.unlink(missing_ok=True)
        file.write_bytes(content)
        file.chmod(mode)


def _new_paths(before: frozenset[str], after: list[str]) -> frozenset[str]:
    """The outermost files and folders that were not there before."""
    old = {outer for path in before for outer in lineage(path)}
    return frozenset(next(o for o in lineage(p) if o not in old) for p in after if p not in old)


def _is_quick(results: tuple[CheckResult, ...]) -> bool:
    hung = any(one.timed_out for one in results)
    return not hung and sum(one.seconds for one in results) < QUICK_SECONDS


class _Roller:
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
        unseen = self._read(_SCRIPT.search, {*result.unloaded, *result.tests.keys() - seen} & files)
        started = launches(self._root, result.check.command)
        if not runner:
            plain = {one.words[:2] for one in started if set(one.operands) <= {"test", "./..."}}
            if ("cargo", "test") in plain:
                unseen = self._read(_CARGO_TARGET.fullmatch, files)
            if ("go", "test") in plain:
                unseen = self._read(lambda path: path.endswith("_test.go"), files)
            runner = "the test runner" if unseen else ""
        named = next((one.program for one in started if one.program in _PYTHON_RUNNERS), "")
        if self._python and (
            runner in _PYTHON_RUNNERS or (not runner and (named or _may_test(result)))
        ):
            runner, unseen = await self._unreached(result, runner or named)
        return Roll(runner=runner, seen=seen, unseen=unseen)

    def _read(
        self, wanted: Callable[[str], object], files: frozenset[str] | set[str]
    ) -> dict[str, bool]:
        return {
            test: may_skip
            for path in sorted(filter(wanted, files))
            for test, may_skip in census.other_tests(path, read_text(self._root, path)).items()
        }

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
