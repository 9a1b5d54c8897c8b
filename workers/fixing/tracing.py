"""Finding out which lines the failing tests run, and which the passing ones do."""

import json
import posixpath
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from workers.checks.coverage import lines_run
from workers.checks.protection import Protection
from workers.checks.running import Checker
from workers.files.lines import read_text
from workers.fixing.ranking import Spectrum, ranked
from workers.fixing.shortcuts import MAX_SELECTED, failing
from workers.fixing.suspects import MAX_CODE_CHARS, Finder
from workers.fixing.verdict import Verdict
from workers.runners.results import CheckResult, Place
from workers.runners.toolchain import Selection
from workers.runners.traces import read_traces
from workers.toolchains import every, toolchains

TRACED_SECONDS = 15
MAX_TRACED_FAILURES = 100
_COVERED_FAILURES = 3
_COVERED_SECONDS = 40


async def with_leads(
    checker: Checker, protection: Protection, verdict: Verdict, changed: Sequence[Place] = ()
) -> Verdict:
    """The verdict with leads for its failures. `changed` are the lines known to have broken it.

    These runs have no say in what is green.
    """
    code = tuple(every("suffixes"))
    sources = [p for p in checker.places.files if p.endswith(code) and not protection.covers(p)]
    if verdict.green or verdict.broken or _is_small(checker.root, sources):
        return verdict
    finder = Finder(checker.root, checker.places.files, protection)
    items = [Place(path=i.path, line=i.line) for one in verdict.results for i in one.items]
    results = []
    for result in verdict.results:
        if failing(result).tests and not result.timed_out:
            spectrum = await spectrum_of(checker, result, sources)
            failures = ranked(finder, result, spectrum, items, changed)
            result = result.model_copy(update={"failures": failures})
        results.append(result)
    return verdict.model_copy(update={"results": tuple(results)})


def _is_small(root: Path, sources: list[str]) -> bool:
    """Whether the code is so little that reading it finds the suspects."""
    sizes = accumulate(len(read_text(root, path)) for path in sources)
    return all(size <= MAX_CODE_CHARS for size in sizes)


async def spectrum_of(checker: Checker, result: CheckResult, sources: list[str]) -> Spectrum:
    folder = Path(tempfile.mkdtemp(prefix="trace-", dir=checker.box.temp))
    flags = next(filter(None, (one.tracing(result, folder) for one in toolchains())), None)
    if flags is None:
        return await _by_coverage(checker, result, set(sources))
    tests = [one.test.split("::") for one in result.open_failures]
    request = {
        "root": str(checker.box.root),
        "sources": sources,
        "files": [posixpath.basename(parts[0]) for parts in tests],
        "names": [parts[-1] for parts in tests],
        "seconds": TRACED_SECONDS,
        "failures": MAX_TRACED_FAILURES,
    }
    (folder / "request.json").write_text(json.dumps(request))
    await checker.run(result.check, timeout=result.seconds + 4 * TRACED_SECONDS, flags=flags)
    return _read(folder, failing(result).tests)


def _read(folder: Path, tests: Sequence[str]) -> Spectrum:
    spectrum = Spectrum()
    for trace in read_traces(folder):
        spectrum.passed += Counter({(path, line): count for (path, _, line), count in trace.passed})
        for name, lines in trace.failed.items():
            # pytest names a test from its own root folder, which may lie below the tree's.
            if test := next((one for one in tests if f"/{one}".endswith(f"/{name}")), None):
                spectrum.failed[test] = [(path, line) for path, _, line in lines]
                values = trace.values.get(name, ())
                spectrum.values[test] = {f"{path}:{first}": text for path, first, text in values}
    return spectrum


async def _by_coverage(checker: Checker, result: CheckResult, sources: set[str]) -> Spectrum:
    """A run for each of a few failing tests, then for ever larger groups of their neighbours."""
    spectrum, deadline = Spectrum(), time.monotonic() + _COVERED_SECONDS

    async def lines_of(tests: Sequence[str]) -> list[tuple[str, int]]:
        part, timeout = (result.runner, Selection(tests, exactly=True)), 3 * _COVERED_SECONDS
        found = await lines_run(checker, result.check, part, result.seconds + timeout) or {}
        return [(path, line) for path in found.keys() & sources for line in sorted(found[path])]

    examples = [one.test for one in result.examples if one.test in result.tests]
    for test in examples[:_COVERED_FAILURES]:
        if not (lines := await lines_of([test])):
            return spectrum
        spectrum.failed[test] = lines
    if not examples:
        return spectrum
    order = {test: number for number, test in enumerate(result.tests)}
    # To run a subtest, Go runs its parent.
    parents = set(result.failed_tests)
    passing = [
        t for t, s in result.tests.items() if s == "passed" and t.split("/")[0] not in parents
    ]
    passing.sort(key=lambda test: abs(order[test] - order[examples[0]]))
    size = 2
    while passing and time.monotonic() < deadline and size <= 6 * MAX_SELECTED:
        group, passing = passing[: min(size, MAX_SELECTED)], passing[min(size, MAX_SELECTED) :]
        # How many of the group ran a line is not known.
        spectrum.passed.update(dict.fromkeys(await lines_of(group), round(len(group) ** 0.7)))
        size *= 6
    return spectrum
