"""A check, and what one run of it showed."""

import re
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from policies.frozen import Frozen
from workers.protocol.messages import Json
from workers.text.wording import counted

SUMMARY_LINES = 40
MAX_LISTED_TESTS = 100

Standing = Literal["passed", "failed", "skipped"]
"""An expected failure counts as skipped."""
ItemKind = Literal["lint", "type", "blocking"]
"""A lint error has its cause in its own file. A blocking one hides those of later phases."""

_COMPLAINT = re.compile(r"^E  |\w(Error|Exception)\b|^Error\b|^panic:|\bassertion\b")
_VALUE = re.compile(r"""'[^']*'|"[^"]*"|[\[{<(].*|-?\d+""")
_DIGITS = re.compile(r"\d+")
_CHANGEABLE = re.compile(
    r"\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)\b"
    r"|\b[0-9a-f]{8}[0-9a-f-]*\b|\d+"
)


class Check(Frozen):
    name: str
    command: str


class Place(Frozen):
    path: str
    line: int

    def __str__(self) -> str:
        return f"{self.path}:{self.line}"


class Lead(Place):
    weight: float = 1
    """How likely the fault is on this line, where the likeliest of all has 1."""


class Failure(Frozen):
    test: str
    lines: tuple[str, ...] = ()
    places: tuple[Place, ...] = ()
    """The project's own lines that the failure names, in the runner's order."""
    leads: tuple[Lead, ...] = ()
    """Lines that this test runs, those most likely at fault first."""
    values: dict[str, str] = Field(default_factory=dict)
    """The variables of the likeliest functions as they ended, each by its `path:first line`."""
    alike: int = 0
    """How many other tests fail with the same cause."""

    @property
    def frames(self) -> tuple[Place, ...]:
        """The innermost first. Python lists it last."""
        innermost_last = any(line.startswith(("E ", "Traceback")) for line in self.lines)
        return self.places[::-1] if innermost_last else self.places

    @property
    def complaint(self) -> str:
        found = next(filter(_COMPLAINT.search, self.lines), self.lines[-1] if self.lines else "")
        return found.removeprefix("E ").strip()

    @property
    def cause(self) -> tuple[Place | str, str]:
        """Where it ended, and what it said there apart from its values."""
        return self.frames[0] if self.places else self.test, _VALUE.sub("", self.complaint)

    def title(self) -> str:
        place = f" at {self.places[-1]}" if self.places else ""
        return f"FAILED {self.test}{place}" + f", and {self.alike} more alike" * bool(self.alike)


class Item(Frozen):
    """One error of a linter, a type checker or a compiler."""

    path: str
    line: int
    code: str = ""
    message: str
    kind: ItemKind = "type"

    @property
    def key(self) -> str:
        """The same wherever in its file the error moves."""
        return f"{self.path} {self.code} {_DIGITS.sub('0', self.message)}"

    def __str__(self) -> str:
        return " ".join(filter(None, (f"{self.path}:{self.line}:", self.code, self.message)))


class CheckResult(Frozen):
    check: Check
    exit_code: int
    timed_out: bool = False
    seconds: float = 0
    runner: str = ""
    """Whose report named the tests. Empty when there is only the exit code."""
    tests: dict[str, Standing] = Field(default_factory=dict)
    skip_reasons: dict[str, str] = Field(default_factory=dict)
    unloaded: tuple[str, ...] = ()
    """Test files that could not be loaded."""
    failures: tuple[Failure, ...] = ()
    """The first failures, in detail."""
    errors: tuple[str, ...] = ()
    """The lines of the output that matter."""
    error_count: int = 0
    places: tuple[Place, ...] = ()
    """The project's lines that `errors` name."""
    broken: str = ""
    """What the machine lacks, when the fault is not in the code."""
    hint: str = ""
    """What to do, if the sandbox seems to have caused the failure."""
    items: tuple[Item, ...] = ()
    fault: str = ""
    """Why the check has not passed, whatever its exit code and its tests say."""
    rewritten: tuple[str, ...] = ()
    """The source files that the check itself changed."""
    beyond: dict[str, str] = Field(default_factory=dict)
    """Those of `red` that no change to the code can mend, each with its cause."""
    tolerated: tuple[str, ...] = ()
    """Those of `red` that may stay so."""
    hides: str = ""
    """How a failing test keeps the rest of the command from counting, if it does."""
    loaded: str = ""
    """What was seen of where the tests took the project's code from."""
    slow: bool = False
    """Whether it takes long enough to be worth running in parts."""
    partial: bool = False
    """Whether some of this is carried over from an earlier run."""

    @property
    def failed_tests(self) -> list[str]:
        return [test for test, standing in self.tests.items() if standing == "failed"]

    @property
    def red(self) -> list[str]:
        """The ids of what fails. A check that names no failing test goes by its command."""
        return [*self.unloaded, *self.failed_tests] or [self.check.command] * bool(self.exit_code)

    @property
    def open(self) -> list[str]:
        tolerated = set(self.tolerated)
        return [one for one in self.red if one not in tolerated]

    @property
    def passed(self) -> bool:
        return not (self.timed_out or self.fault or self.open)

    @property
    def open_failures(self) -> list[Failure]:
        return [one for one in self.failures if one.test not in self.tolerated]

    @property
    def examples(self) -> list[Failure]:
        """One of the open failures for each cause."""
        first: dict[object, Failure] = {}
        for failure in self.open_failures:
            first.setdefault(failure.cause, failure)
        return list(first.values())

    @property
    def count(self) -> int:
        """How many things are left to repair."""
        return 0 if self.passed else len(self.items) or len(self.open) or 1

    def headline(self) -> str:
        command = " ".join(self.check.command.split())
        if self.timed_out:
            how = "was still at work" if self.broken else "hung"
            return f"`{command}` {how}, and was stopped after {self.seconds:.0f} s"
        if self.fault:
            return f"`{command}` has not passed: {self.fault}"
        verdict = "passed" if self.passed else f"failed (exit {self.exit_code})"
        excused = f" ({len(self.tolerated)} tolerated)" * bool(self.tolerated)
        return f"`{command}` {verdict}: {self.tally()}{excused}"

    def tally(self) -> str:
        if self.items:
            return counted(len(self.items), "error")
        if not self.runner:
            return "judged by exit code only"
        standings = list(self.tests.values())
        counts = [(standings.count(one), one) for one in ("failed", "passed", "skipped")]
        counts_shown = [*counts, (len(self.unloaded), "not loaded")]
        return ", ".join(f"{count} {word}" for count, word in counts_shown if count) or "no tests"

    def summary(self, limit: int = SUMMARY_LINES) -> list[str]:
        """The headline and what failed, in at most `limit` lines."""
        lines = [self.headline()]
        if self.passed:
            return lines
        if self.broken:
            lines.append(f"The environment is broken: {self.broken}")
        if self.hint:
            lines.append(" ".join(self.hint.split()))
        if not (failures := self.examples):
            # A compiler's own lines say more than the first of each error.
            brief = self.items and all(one.kind != "blocking" for one in self.items)
            return [*lines, *(map(str, self.items[:limit]) if brief else self.errors)][:limit]
        room = limit - len(lines) - 1
        shown = failures[: max(1, room // 3)]
        for failure in shown:
            detail = _ends(failure.lines, room // len(shown) - 1)
            lines += [failure.title(), *(f"  {line}" for line in detail)]
        if (more := len(self.open) - sum(1 + one.alike for one in shown)) > 0:
            lines.append(f"... and {more} more")
        return lines[:limit]


def _ends(lines: tuple[str, ...], limit: int) -> tuple[str, ...]:
    """Runners put the cause first or last, so a cut takes out the middle."""
    if len(lines) <= limit:
        return lines
    head = max(limit, 0) // 2
    return lines[:head] + lines[len(lines) - max(limit - head, 0) :]


def family(test: str) -> str:
    """A test's name without its parameters."""
    return re.sub(r"\[.*\]$", "", test, flags=re.DOTALL)


def shape(test: str) -> str:
    """Its family, less what can differ between two runs: numbers, dates and random ids."""
    return _CHANGEABLE.sub("0", family(test))


def summarise(results: Sequence[CheckResult], limit: int = SUMMARY_LINES) -> str:
    """All the checks in at most `limit` lines, most of which go to those that failed."""
    failed = [one for one in results if not one.passed]
    share = max(1, (limit - len(results) + len(failed)) // max(len(failed), 1))
    return "\n".join(line for one in results for line in one.summary(share))


def as_data(results: Sequence[CheckResult]) -> list[Json]:
    """What programs are told: the tests that passed are only counted."""
    return [
        {
            "name": one.check.name,
            "command": one.check.command,
            "passed": one.passed,
            "exit_code": one.exit_code,
            "timed_out": one.timed_out,
            "seconds": one.seconds,
            "judged_by": one.runner or "exit code",
            "tests": len(one.tests),
            "failed_tests": [*(*one.unloaded, *one.failed_tests)[:MAX_LISTED_TESTS]],
            "headline": one.headline(),
            "summary": [*one.summary()[1:]],
            "broken": one.broken,
            "errors": len(one.items),
            "loaded": one.loaded,
        }
        for one in results
    ]
