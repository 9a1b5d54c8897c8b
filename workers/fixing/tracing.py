"""Finding the lines that failing tests run and passing ones seldom do."""

import json
import math
import posixpath
import tempfile
from collections import Counter
from itertools import accumulate
from pathlib import Path

from pydantic import BaseModel, ValidationError

from workers.checks.protection import Protection
from workers.checks.running import Checker
from workers.files.lines import read_text
from workers.fixing.shortcuts import failing
from workers.fixing.suspects import MAX_CODE_CHARS, MAX_SUSPECTS
from workers.fixing.verdict import Verdict
from workers.runners.junit import read_report
from workers.runners.results import CheckResult, Failure, Place
from workers.sandbox.sandbox import Sandbox
from workers.toolchains import every, toolchains
from workers.toolkit.context import ToolContext

TRACED_SECONDS = 20
LEAST_TRACED_SECONDS = 6
MAX_TRACED_FAILURES = 100

Line = tuple[str, int, int]


class _Notes(BaseModel):
    failed: dict[str, list[Line]] = {}
    passed: list[tuple[Line, int]] = []


async def with_leads(
    context: ToolContext, checker: Checker, protection: Protection, verdict: Verdict
) -> Verdict:
    """The verdict with leads for its failures. This run has no say in what is green."""
    code = tuple(every("suffixes"))
    sources = [p for p in checker.places.files if p.endswith(code) and not protection.covers(p)]
    if verdict.green or verdict.broken or _is_small(context.root, sources):
        return verdict
    results = []
    for result in verdict.results:
        if failing(result).tests and not result.timed_out:
            notes = await _trace(context, checker, result, sources)
            result = result.model_copy(update={"failures": _ranked(result.failures, notes)})
        results.append(result)
    return verdict.model_copy(update={"results": tuple(results)})


def _is_small(root: Path, sources: list[str]) -> bool:
    """Whether the code is so little that reading it finds the suspects."""
    sizes = accumulate(len(read_text(root, path)) for path in sources)
    return all(size <= MAX_CODE_CHARS for size in sizes)


async def _trace(
    context: ToolContext, checker: Checker, result: CheckResult, sources: list[str]
) -> list[_Notes]:
    box, tests = context.service(Sandbox), [one.test.split("::") for one in result.open_failures]
    seconds = min(TRACED_SECONDS, max(LEAST_TRACED_SECONDS, result.seconds / 10))
    request = {
        "root": str(box.root),
        "sources": sources,
        "files": [posixpath.basename(parts[0]) for parts in tests],
        "names": [parts[-1] for parts in tests],
        "seconds": seconds,
        "failures": MAX_TRACED_FAILURES,
    }
    folder = Path(tempfile.mkdtemp(prefix="trace-", dir=box.temp))
    (folder / "request.json").write_text(json.dumps(request))
    timeout = min(context.options.checks.timeout, result.seconds + 3 * TRACED_SECONDS)
    for flags in filter(None, (one.tracing(result, folder) for one in toolchains())):
        await checker.run(result.check, timeout=timeout, flags=flags)
    return [_read(file) for file in folder.glob("lines-*.json")]


def _read(file: Path) -> _Notes:
    try:
        return _Notes.model_validate_json(read_report(file))
    except ValidationError:
        return _Notes()


def _ranked(failures: tuple[Failure, ...], notes: list[_Notes]) -> tuple[Failure, ...]:
    """Each failure with the functions that it ran, by the Ochiai score of their best line."""
    failed = {test: lines for one in notes for test, lines in one.failed.items()}
    failing_runs = Counter(line for lines in failed.values() for line in lines)
    passing = sum((Counter(dict(one.passed)) for one in notes), Counter[Line]())

    def score(line: Line) -> tuple[float, Line]:
        return -failing_runs[line] / math.sqrt(failing_runs[line] + passing[line]), line

    def leads(test: str) -> tuple[Place, ...]:
        # pytest names a test from its own root folder, which may lie below the tree's.
        lines = next((one for name, one in failed.items() if f"/{test}".endswith(f"/{name}")), [])
        best: dict[tuple[str, int], Place] = {}
        for path, function, line in sorted(lines, key=score):
            best.setdefault((path, function), Place(path=path, line=line))
        return tuple(best.values())[:MAX_SUSPECTS]

    return tuple(one.model_copy(update={"leads": leads(one.test)}) for one in failures)
