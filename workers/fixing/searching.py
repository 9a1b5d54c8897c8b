"""Looking for a repair among small edits, with no model: the likeliest first, and then on top."""

import heapq
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count

from workers.checks.protection import Protection
from workers.editing.store import EditError
from workers.fixing.edits.bypassing import size
from workers.fixing.edits.catalogue import edits_of
from workers.fixing.edits.expressions import SWAP
from workers.fixing.edits.function import Edit, Function
from workers.fixing.edits.names import Donors
from workers.fixing.probing import Glimpse, Prober
from workers.fixing.scrutiny import Change
from workers.fixing.stand_ins import Original
from workers.fixing.suspects import Excerpt, Finder
from workers.fixing.unfitness import unfitness
from workers.runners.results import CheckResult, Failure

MAX_CAUSES = 5
_MAX_EDITS = 6
# In a row, without one more test passing.
_MAX_BLIND_EDITS = 3
_FIRST_TESTS = 2
_WATCHED_FAILURES = 24
_SECONDS_FOR_A_SMALLER = 4
# How an edit's outcome changes the odds that a further edit completes the repair.
_REPAIRS_SOME, _GETS_FURTHER, _CHANGES_THE_FAILURE = 6, 1.5, 0.1


@dataclass(frozen=True)
class Version:
    """A suspect's file after some edits."""

    suspect: Excerpt
    source: bytes
    odds: float
    """That one more edit repairs it."""
    failing: dict[str, Glimpse]
    """The tests on which its own edits are tried first."""
    failures: int
    """Among those that are watched."""
    kinds: tuple[str, ...] = ()
    blind_edits: int = 0
    weights: dict[int, float] = field(default_factory=dict)
    """If it has any, no other lines were run."""
    written: tuple[range, ...] = ()
    """What its edits wrote. Editing that again could spell out whatever a test expects."""


@dataclass(order=True)
class _Step:
    cost: float
    number: int
    base: Version = field(compare=False)
    edit: Edit | None = field(compare=False)
    """None to work out its edits, which takes longer than trying one."""


class Search:
    def __init__(
        self, prober: Prober, finder: Finder, result: CheckResult, protection: Protection
    ) -> None:
        self.tried = 0
        self.originals: dict[str, Original] = {}
        self._prober, self._finder, self._protection = prober, finder, protection
        self._causes = examples_of(result)
        self._red = [test for test in result.open if test in result.tests]
        spread = self._red[:: len(self._red) // _WATCHED_FAILURES + 1]
        self._watched = list(dict.fromkeys([*(one.test for one in self._causes), *spread]))
        self._green = [test for test, standing in result.tests.items() if standing == "passed"]
        self._queue: list[_Step] = []
        self._numbers = count()
        self._donors: dict[str, Donors] = {}
        self._seen: set[object] = set()

    async def find(self, seconds: float) -> Version | None:
        """The smallest change found that repairs all the tests which its function bears on."""
        deadline, best = time.monotonic() + seconds, None
        self._begin()
        while self._queue and time.monotonic() < deadline:
            step = heapq.heappop(self._queue)
            if step.edit is None:
                self._expand(step.base)
                continue
            source = step.edit.applied(step.base.source)
            if hash(source) in self._seen or (best and not self._is_smaller(step, source, best)):
                continue
            self._seen.add(hash(source))
            if found := await self._try(step.base, step.edit, source):
                best, deadline = found, min(deadline, time.monotonic() + _SECONDS_FOR_A_SMALLER)
        return best

    def _begin(self) -> None:
        first = self._prober.at_start
        leads = [lead for one in self._causes for lead in one.leads]
        suspects = [one for one, _ in self._finder.likeliest(self._causes)]
        for rank, suspect in enumerate(dict.fromkeys([*suspects, *self._finder.around(leads)])):
            if suspect.path not in self.originals:
                self.originals[suspect.path] = Original(self._finder.root, suspect.path)
            source = self.originals[suspect.path].text.encode(errors="replace")
            weights = {lead.line: lead.weight for lead in leads if suspect.holds(lead)}
            odds = max(weights.values(), default=(0.02 if leads else 1) / (rank + 1) ** 2)
            own = [one.test for one in self._bearing_on(suspect)][:_FIRST_TESTS]
            failing = {test: first.get(test, Glimpse(test=test)) for test in own}
            self._seen.add(hash(source))
            self._queue_up(
                Version(suspect, source, odds, failing, len(self._watched), weights=weights)
            )

    def _bearing_on(self, suspect: Excerpt) -> list[Failure]:
        run = [one for one in self._causes if any(map(suspect.holds, one.leads))]
        return run or [one for one in self._causes if suspect in self._finder.suspects(one)]

    def _queue_up(self, base: Version) -> None:
        heapq.heappush(self._queue, _Step(-base.odds, next(self._numbers), base, None))

    def _expand(self, base: Version) -> None:
        said = [line for one in self._bearing_on(base.suspect) for line in one.lines]
        evidence = "\n".join(
            said if not base.kinds else (one.said for one in base.failing.values())
        )
        if (function := _function(base.suspect, base.source)) is None:
            return
        if function.path not in self._donors:
            self._donors[function.path] = Donors(function)
        for edit in edits_of(function, self._donors[function.path], evidence):
            odds = base.odds
            if base.weights and edit.rows:
                odds = max(base.weights.get(row, 0) for row in edit.rows)
            if odds and not (edit.rows and any(_lies_in(edit, one) for one in base.written)):
                step = _Step(-odds * edit.likelihood, next(self._numbers), base, edit)
                heapq.heappush(self._queue, step)

    def _is_smaller(self, step: _Step, source: bytes, best: Version) -> bool:
        if step.base.suspect != best.suspect or len(step.base.kinds) >= len(best.kinds):
            return False
        old = self.originals[best.suspect.path].text.encode(errors="replace")
        edits = len(step.base.kinds) + 1
        return (size(old, source), edits) < (size(old, best.source), len(best.kinds))

    async def _try(self, base: Version, edit: Edit, source: bytes) -> Version | None:
        kinds = (*base.kinds, edit.kind)
        original = self.originals[base.suspect.path]
        try:
            with original.replaced_by(source.decode()):
                self.tried += 1
                first = await self._look(base.suspect, list(base.failing))
                passes = any(one.passed for one in first.values())
                if len(first) < len(base.failing) or (passes and self._unfitness(base, source)):
                    return None
                failing = await self._failing(base.suspect) if passes else first
        except EditError:
            return None
        if failing is None:
            return None
        if not failing:
            return Version(base.suspect, source, 0, {}, 0, kinds)
        failures = len(failing) if passes else base.failures
        gain = _gain(base, first, failures)
        outcome = (base.suspect, *(one.signature for one in failing.values()))
        blind = 0 if failures < base.failures else base.blind_edits + 1
        if (
            gain
            and len(kinds) < _MAX_EDITS
            and blind < _MAX_BLIND_EDITS
            and outcome not in self._seen
        ):
            self._seen.add(outcome)
            odds = base.odds * gain * min(edit.likelihood, 1) ** 0.5
            failing = dict(list(failing.items())[:_FIRST_TESTS])
            written = _written(base.written, edit)
            self._queue_up(
                Version(base.suspect, source, odds, failing, failures, kinds, blind, {}, written)
            )
        return None

    async def _look(
        self, suspect: Excerpt, tests: Sequence[str], must_pass: Sequence[str] = ()
    ) -> dict[str, Glimpse]:
        return await self._prober.look(suspect.path, suspect.definition.line, tests, must_pass)

    async def _failing(self, suspect: Excerpt) -> dict[str, Glimpse] | None:
        """What still fails of the watched tests, or else of all. None if they did not all run."""
        apart = self._apart_from(suspect)
        watched = [one.test for one in self._bearing_on(suspect)] if apart else self._watched
        everything = list(dict.fromkeys([*self._watched, *self._green, *self._red]))
        owed = [test for test in everything if not (apart and test in self._red)]
        for tests, must_pass in ((watched, ()), (owed, owed)):
            seen = await self._look(suspect, tests, must_pass) if tests else {}
            if failing := {test: one for test, one in seen.items() if not one.passed}:
                # A test that has caught one wrong edit is likely to catch the next.
                self._watched += (test for test in list(failing)[:1] if test not in self._watched)
                return failing
            if len(seen) < len(tests):
                return None
        return {}

    def _apart_from(self, suspect: Excerpt) -> bool:
        """Whether some failure has another fault for its cause, which a later round can repair."""
        own = self._bearing_on(suspect)
        is_first = all(self._finder.suspects(one)[:1] == [suspect] for one in own)
        return is_first and len(own) < len(self._causes)

    def _unfitness(self, base: Version, source: bytes) -> str:
        path = base.suspect.path
        change = Change(path, self.originals[path].text, source.decode())
        return unfitness(change, base.suspect.definition.first, self._protection)


def examples_of(result: CheckResult) -> list[Failure]:
    """The failures that a search can work on, those with the likeliest leads first."""
    found = (
        one for one in result.examples if one.test in result.tests.keys() - result.beyond.keys()
    )
    return sorted(found, key=lambda one: -one.leads[0].weight if one.leads else 0)[:MAX_CAUSES]


def _function(suspect: Excerpt, source: bytes) -> Function | None:
    return Function.at(suspect.path, source, suspect.definition.first)


def _lies_in(edit: Edit, span: range) -> bool:
    return span.start <= edit.start and edit.end <= span.stop


def _written(earlier: tuple[range, ...], edit: Edit) -> tuple[range, ...]:
    own = range(edit.start, edit.start + len(edit.text.encode()))
    shift = own.stop - edit.end
    moved = (range(r.start + shift, r.stop + shift) if r.start >= edit.end else r for r in earlier)
    # One that rearranges a stretch of code writes nothing new.
    return (*moved, *[own] * (edit.rows is not None and edit.kind != SWAP))


def _gain(base: Version, now: dict[str, Glimpse], failures: int) -> float:
    pairs: Iterator[tuple[Glimpse, Glimpse]] = ((base.failing[t], one) for t, one in now.items())
    changed = [(old.progress, new.progress) for old, new in pairs if old.signature != new.signature]
    if failures < base.failures:
        return _REPAIRS_SOME
    if not changed or any(new < old for old, new in changed):
        return 0
    return _GETS_FURTHER if any(new > old for old, new in changed) else _CHANGES_THE_FAILURE
