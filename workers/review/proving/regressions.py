"""Tests that pass on the base and fail on the head: which are bugs, and which were meant."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from workers.checks.coverage import lines_run
from workers.checks.protection import is_test_file
from workers.review.evidence import Proof
from workers.review.proving.intent import Intent, Source
from workers.review.proving.pair import Lines, Notes, Pair, Spot
from workers.review.proving.showing import running, with_old_tests
from workers.review.proving.sides import Overlay, Part
from workers.review.proving.standings import failure_of, passes, standings
from workers.runners.ledger import MAX_FAILURES
from workers.runners.results import CheckResult, Failure, family
from workers.runners.toolchain import Selection
from workers.text.wording import counted, shortened

RUNS = 3
RUNS_FOR_FEW = 5
"""Of each version. Where few tests fail, chance is the likelier cause."""

_FEW = 2
_LISTED = _SAMPLED = 5
_MAX_SELECTED = 200
_UNLOADED = "it no longer loads, since an interface has changed"
_PUT_BACK = " The change deletes, skips or weakens them, so the command puts the base's back."


@dataclass
class Regressions:
    """Of one check."""

    pair: Pair
    notes: Notes
    before: CheckResult
    after: CheckResult
    old_tests: Overlay
    """The base's version of the tests and set-up that the change touches."""
    new_tests: Overlay
    timeout: float
    _in_company: set[str] = field(default_factory=set)
    """The tests that fail only after others have run."""

    @cached_property
    def intent(self) -> Intent:
        return Intent(self.pair, self.old_tests)

    @cached_property
    def _passing(self) -> list[str]:
        return [test for test, standing in standings(self.before).items() if standing == "passed"]

    @cached_property
    def _touched(self) -> Part | None:
        """The part of a slow suite that the change's tests can alter, where that is plain."""
        holding = {test.partition("::")[0] for test in (*self.before.tests, *self.after.tests)}
        plain = self.before.slow and holding.issuperset(self.old_tests)
        files = Selection(files=list(self.old_tests), is_new=True)
        return (self.before.runner, files) if plain else None

    def _fails(self, result: CheckResult, test: str) -> bool:
        """A test fails also when its file does not load, or the run dies before it names any."""
        if test == result.check.command or not result.runner:
            return not (result.passed or result.timed_out)
        if test in result.tests:
            return result.tests[test] == "failed"
        unloaded = set(result.unloaded) - set(self.before.unloaded)
        return test.partition("::")[0] in unloaded or ("::" not in test and bool(unloaded))

    async def find(self) -> None:
        before, after = self.before, self.after
        failing = [test for test in self._passing if self._fails(after, test)]
        if before.passed and after.tests and after.red == [after.check.command] and not after.items:
            # What the command does beside its tests has failed.
            failing = after.red
        if lost := await self._steady(self._by_code(failing, after), {}):
            await self._report(lost, after, {})
        self._new_failures()
        # A head that does not build has nothing more to show.
        if self.old_tests and (after.tests or not failing):
            await self._try_old_tests(set(failing))
        elif not failing:
            self._miss(after)

    def _miss(self, result: CheckResult) -> None:
        """Note the base's tests that the head was not held to, although they did not fail."""
        ran = {
            family(test)
            for one in (result, self.after)
            for test, standing in standings(one).items()
            if standing != "skipped"
        }
        gone = [t for t in self._passing if family(t) not in ran and not self._fails(result, t)]
        if gone == self._passing != []:
            self.notes.lacking.append("The head runs none of the base's tests")
        elif gone:
            self.notes.unchecked.append(f"{_some(gone)}, which the head no longer runs")

    async def _try_old_tests(self, known: set[str]) -> None:
        old = await self._on_head(self.old_tests, self._touched)
        if old.timed_out:
            self.notes.lacking.append(f"With the base's tests, {old.headline()}")
            return
        self._miss(old)
        failing = [test for test in self._passing if test not in known and self._fails(old, test)]
        if not (failing := self._by_code(failing, old)):
            return
        judge = _Judge(self, old, await self._expecting_news())
        reasons = await judge.reasons(failing)
        if lost := await self._steady([t for t in failing if not reasons[t]], self.old_tests):
            await self._report(lost, judge.old, self.old_tests)
        meant = [test for test in failing if reasons[test]]
        if unloaded := {
            test for test in meant if test not in old.tests and test in self.before.tests
        }:
            meant = [test for test in meant if not (test in unloaded and self._is_kept(test))]
            unseen = [t for t in meant if reasons[t] == _UNLOADED and not passes(self.after, t)]
            if unseen:
                why = "which the change takes out, and which the head cannot load"
                self.notes.unchecked.append(f"{_some(unseen)}, {why}")
        if meant:
            failure = failure_of(judge.old, meant[0]) or Failure(test=meant[0])
            whys = (f"- `{test}`: {reasons[test]}." for test in _one_of_each(meant)[:_LISTED])
            self.notes.observe(
                self.pair.blame(failure.frames[::-1], said=" ".join(failure.lines)),
                "low",
                f"Change of behaviour: {counted(len(meant), 'test')} of the base would now fail",
                "\n".join(
                    ["The change alters these tests too, so this seems intended.", "", *whys]
                ),
                self._proof(meant[0], failure, self.old_tests),
                map(family, meant),
            )

    def _is_kept(self, test: str) -> bool:
        return (
            test in self.before.tests
            and passes(self.after, test)
            and self.intent.is_as_it_was(test)
        )

    async def _expecting_news(self) -> list[str]:
        """The head's tests that the base's code does not pass."""
        check = self.before.check
        if not any(one.added for one in self.pair.edits if one.path in self.new_tests):
            return []
        on_base = await self.pair.base.run(
            check, self.new_tests, timeout=self.timeout, part=self._touched
        )
        passing = (t for t, standing in standings(self.after).items() if standing == "passed")
        failing = (test for test in passing if self._fails(on_base, test))
        # One new name keeps a whole file or package from loading, with all its old tests.
        return [test for test in failing if test in on_base.tests or not self._is_kept(test)]

    def _by_code(self, tests: list[str], result: CheckResult) -> list[str]:
        """Leaves out those that fail for something that this machine lacks."""
        own = {word for path in self.pair.base.files for word in re.split(r"[/.]", path)}
        kept = []
        for test in tests:
            names = (test, test.partition("::")[0], result.check.command)
            cause = next((result.beyond[one] for one in names if one in result.beyond), "")
            # A module of the project's own is not for the machine to supply.
            if own.intersection(re.findall(r"module `(\w+)`", cause)):
                cause = ""
            if cause := cause or self.pair.stale:
                self.notes.lacking.append(f"The head's tests cannot all be run here: {cause}")
            else:
                kept.append(test)
        return kept

    async def _steady(self, tests: list[str], overlay: Overlay) -> list[str]:
        """Those that pass on the base and fail on the head every time."""
        families = set(map(family, _one_of_each(tests)[:_SAMPLED]))
        sample = [test for test in tests if family(test) in families]
        steady = await self._repeat(sample, overlay, alone=True)
        if steady == sample:
            # Failures are slow to report, and these leave no doubt that something is broken.
            return tests
        if sample != tests:
            steady = await self._repeat(tests, overlay, alone=True)
        if not steady:
            steady = await self._repeat(tests, overlay, alone=False)
            self._in_company.update(steady)
        if flaky := sorted(set(tests) - set(steady)):
            self.notes.unchecked.append(f"{_some(flaky)}, whose result varies between runs")
        return steady

    async def _repeat(self, tests: list[str], overlay: Overlay, *, alone: bool) -> list[str]:
        few = len(_one_of_each(tests)) <= _FEW and not self.before.slow
        for _ in range((RUNS_FOR_FEW if few else RUNS) - 1):
            if tests:
                now = await self._on_head(overlay, self.part(tests) if alone else None)
                tests = [test for test in tests if self._fails(now, test)]
            if tests:
                part = self.part(tests) if alone else None
                then = await self.pair.base.run(self.before.check, part=part)
                tests = [test for test in tests if passes(then, test)]
        return tests

    def _new_failures(self) -> None:
        """Nothing shows that these could pass on this machine, so they do not block."""
        old, after = set(map(family, self.before.tests)), self.after
        new = [t for t in after.failed_tests if family(t) not in old and t not in after.beyond]
        new += (t for t in after.unloaded if t in self.pair.head.files - self.pair.base.files)
        if new and standings(after) is after.tests:
            failure = failure_of(after, new[0])
            places = failure.places if failure else ()
            own = [Spot(one.path, one.line) for one in places if one.path in self.pair.paths]
            self.notes.observe(
                own[0] if own else self.pair.blame(places),
                "medium",
                f"The change adds {counted(len(new), 'failing test')}",
                _listing(new),
                self._proof(new[0], failure, {}).model_copy(update={"base_output": "not there"}),
                map(family, new),
            )

    async def _report(self, tests: list[str], result: CheckResult, overlay: Overlay) -> None:
        explained = [test for test in tests if failure_of(result, test)] or tests[:1]
        ran = (
            await self.lines(explained[:_SAMPLED], overlay)
            if len(self.pair.functions) > 1
            else None
        )
        groups: dict[Spot, list[str]] = defaultdict(list)
        for test in explained:
            failure = failure_of(result, test) or Failure(test=test)
            groups[self.pair.blame(failure.frames[::-1], ran, " ".join(failure.lines))].append(test)
        max(groups.values(), key=len).extend(sorted(set(tests) - set(explained)))
        for spot, group in groups.items():
            name = shortened(group[0].rpartition("::")[2], 80)
            title = (
                f"Breaks {name}{' as it was' * bool(overlay)}"
                + f" and {len(group) - 1} more" * (len(group) > 1)
            )
            body = "These pass on the base and fail on the head."
            body += _PUT_BACK * bool(overlay)
            proof = self._proof(group[0], failure_of(result, group[0]), overlay)
            self.notes.observe(spot, "high", title, f"{body}\n\n{_listing(group)}", proof, group)

    def _proof(self, test: str, failure: Failure | None, overlay: Overlay) -> Proof:
        result = self.before if test in self.before.tests else self.after
        whole = test in self._in_company
        command = result.check.command if whole else running(self.pair, result, test)
        command = with_old_tests(self.pair, overlay, command)
        output = "\n".join(failure.lines if failure else ()) or "failed"
        named = test if test != self.before.check.command else ""
        return Proof(command=command, test=named, base_output="passed", head_output=output)

    def part(self, tests: list[str]) -> Part | None:
        named = self.before.runner and self.before.check.command not in tests
        usable = named and len(tests := _one_of_each(tests)) <= _MAX_SELECTED
        return (self.before.runner, Selection(tests)) if usable else None

    async def lines(self, tests: list[str], overlay: Overlay) -> Lines | None:
        async with self.pair.head.standing_in(overlay, tidy=True) as checker:
            return await lines_run(checker, self.before.check, self.part(tests), self.timeout)

    async def _on_head(self, overlay: Overlay, part: Part | None = None) -> CheckResult:
        return await self.pair.head.run(self.before.check, overlay, timeout=self.timeout, part=part)


class _Judge:
    """Whether the change means the base's version of a test to fail."""

    def __init__(self, case: Regressions, old: CheckResult, expecting: list[str]) -> None:
        self.old, self._case, self._expecting = old, case, expecting
        self._rewritten = set(map(family, expecting))
        # By name alone, since a test may have moved.
        self._passed = [
            Counter(_name(test) for test in standings(one) if passes(one, test))
            for one in (case.before, case.after)
        ]

    async def reasons(self, tests: list[str]) -> dict[str, str]:
        """The reason is empty for a bug."""
        case = self._case
        reasons = {test: self._reason(test) for test in tests}
        left = [test for test in tests if not reasons[test]]
        if left and not any(failure_of(self.old, test) for test in left):
            # Only a run's first failures come with their details.
            part = case.part(left[:MAX_FAILURES])
            more = await case.pair.head.run(
                self.old.check, case.old_tests, timeout=case.timeout, part=part
            )
            failures = (*self.old.failures, *more.failures)
            self.old = self.old.model_copy(update={"failures": failures})
            reasons |= {test: self._reason(test) for test in left}
        shown = [t for t in tests if not reasons[t] and failure_of(self.old, t)]
        excused = [reasons[t] for t in left if reasons[t]]
        if not shown and excused:
            return {test: reason or excused[0] for test, reason in reasons.items()}
        if left and self._expecting and await self._replaced(shown or left):
            why = f"`{self._expecting[0]}` expects something new of the same code"
            return {test: reason or why for test, reason in reasons.items()}
        return reasons

    def _reason(self, test: str) -> str:
        intent, failure = self._case.intent, failure_of(self.old, test)
        whole = test == self.old.check.command
        sources: list[Source] = intent.every_source() if whole else intent.sources(test)
        if family(test) in self._rewritten:
            return "it is rewritten to expect something new"
        if name := intent.removed_feature(test, sources, failure):
            return f"it is about `{name}`, which the change removes"
        if self._case.pair.reverts:
            return "the change is a revert"
        if not whole and test not in self.old.tests and not self._trips_in_code(failure):
            return _UNLOADED
        then, now = (counts[_name(test)] for counts in self._passed)
        weakened = map(intent.is_weakened, [*sources, *intent.failing_lines(failure)])
        if now >= then and not any(weakened):
            return "it passes with the same assertions, on the change's set-up"
        return ""

    def _trips_in_code(self, failure: Failure | None) -> bool:
        """A compiler also names the code that a test no longer fits, so this is for tracebacks."""
        last = failure.places[-1].path if failure and failure.places else ""
        return last.endswith(".py") and not is_test_file(last)

    async def _replaced(self, tests: list[str]) -> bool:
        """Unless the new tests are seen to run other functions than these, they may be heirs."""
        case = self._case
        if len(case.pair.functions) < 2:
            return True
        old, new = await case.lines(tests, case.old_tests), await case.lines(self._expecting, {})
        reached = [one for one in case.pair.functions if one.ran(old or {})]
        return not (reached and new) or any(one.ran(new or {}) for one in reached)


def _name(test: str) -> str:
    return family(test).rpartition("::")[2]


def _one_of_each(tests: Iterable[str]) -> list[str]:
    return list({family(test): test for test in reversed(list(tests))}.values())[::-1]


def _listing(tests: list[str]) -> str:
    lines = [f"- `{shortened(test, 200)}`" for test in tests[:_LISTED]]
    return "\n".join(lines + [f"- and {len(tests) - _LISTED} more"] * (len(tests) > _LISTED))


def _some(tests: list[str]) -> str:
    return shortened(tests[0], 100) + f" and {len(tests) - 1} more" * (len(tests) > 1)
