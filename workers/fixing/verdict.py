"""What counts as green. Nothing here reads a file or asks a model."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from typing import TypeVar

from pydantic import Field

from policies.frozen import Frozen
from workers.checks.protection import Protection, is_test_file
from workers.checks.tolerance import Tolerance, excusing
from workers.runners.results import (
    SUMMARY_LINES,
    Check,
    CheckResult,
    Failure,
    Standing,
    family,
    shape,
    summarise,
)

ItemT = TypeVar("ItemT")
Standings = Mapping[str, Standing]

_LISTED = 5


class ExpectedTests(Frozen):
    """The tests that one check has to account for."""

    runner: str = ""
    """Whose report is expected. Empty for a check that is judged by its exit code."""
    seen: dict[str, Standing] = Field(default_factory=dict)
    """How each test stood in the first run."""
    unseen: dict[str, bool] = Field(default_factory=dict)
    """Tests that the first run did not reach, and whether their own text lets them be skipped."""
    passed: bool = False
    unloaded: tuple[str, ...] = ()
    items: tuple[str, ...] = ()
    """The keys of the first run's errors."""
    partly_skipped: dict[str, str] = Field(default_factory=dict)
    """Tests that failed and also skipped a subtest, with its reason."""


class Rules(Frozen):
    """Fixed before any worker runs."""

    checks: tuple[Check, ...]
    rolls: tuple[ExpectedTests, ...]
    """One for each check."""
    protection: Protection
    skip_reasons: frozenset[str] = frozenset()
    """The reasons for skipping that the protected files give."""
    generated: frozenset[str] = frozenset()
    """Protected files that the checks rewrote from the start."""
    products: frozenset[str] = frozenset()
    """Files and folders that the checks create. They are no part of a repair."""
    tolerance: Tolerance = Tolerance()
    installs: tuple[str, ...] = ()
    """The dependency files that the user's own environment does not fit."""
    goal_tests: frozenset[str] = frozenset()
    """The tests that were written to state a goal."""

    def states_a_goal(self, test: str) -> bool:
        return not self.goal_tests.isdisjoint(spellings(test))

    def joined(self, other: "Rules") -> "Rules":
        """These rules, and the tests that `other` has frozen since they parted."""
        rolls = tuple(
            one.model_copy(update={"seen": new.seen | one.seen, "unseen": new.unseen | one.unseen})
            for one, new in zip(self.rolls, other.rolls, strict=True)
        )
        frozen = {"frozen": self.protection.frozen | other.protection.frozen}
        protection, tests = self.protection.model_copy(update=frozen), other.goal_tests
        return self.model_copy(
            update={"rolls": rolls, "protection": protection, "goal_tests": self.goal_tests | tests}
        )

    def allows(self, number: int, result: CheckResult) -> Callable[[str], bool]:
        """Which failures of that check may stay: those that the user names, if none is new."""
        first = self.rolls[number]
        sound = {shape(test) for test, standing in first.seen.items() if standing != "failed"}

        def allows(test: str) -> bool:
            if self.states_a_goal(test) or not self.tolerance.allows(test):
                return False
            if test == result.check.command:
                # With --only, the wanted tests may lie behind this failure.
                hides = self.tolerance.only and (first.unseen or is_blocked(result))
                worse = Counter(one.key for one in result.items) - Counter(first.items)
                return not (first.passed or first.seen or worse or hides)
            if test in result.unloaded:
                return test in first.unloaded
            return first.seen.get(test) == "failed" or shape(test) not in sound

        return allows


class Verdict(Frozen):
    results: tuple[CheckResult, ...]
    absent: tuple[str, ...] = ()
    """Why checks that passed do not count: each test that was not seen to pass."""
    foul: str = ""
    """How the code interfered with the checks, if it did."""
    flaky: tuple[str, ...] = ()

    @property
    def green(self) -> bool:
        return all(one.passed for one in self.results) and not (self.absent or self.foul)

    @property
    def failure_count(self) -> int:
        return sum(one.count for one in self.results) + len(self.absent) + bool(self.foul)

    @property
    def partial(self) -> bool:
        return any(one.partial for one in self.results)

    @property
    def broken(self) -> str:
        return next((one.broken for one in self.results if one.broken and not one.passed), "")

    @property
    def beyond(self) -> dict[str, str]:
        """The failures that are the machine's, and are not tolerated, each with its cause."""
        return {
            test: cause
            for one in self.results
            for test, cause in one.beyond.items()
            if test not in one.tolerated
        }

    @property
    def tolerated(self) -> tuple[str, ...]:
        return tuple(test for one in self.results for test in one.tolerated)

    def to_repair(self, goal: str = "") -> "Verdict":
        """Without what is beyond repair. A goal that names what is missing asks for it."""

        def excused(result: CheckResult) -> CheckResult:
            hopeless = [t for t, cause in result.beyond.items() if not is_named(cause, goal)]
            tolerated = tuple(dict.fromkeys([*result.tolerated, *hopeless]))
            return result.model_copy(update={"tolerated": tolerated})

        return self.model_copy(update={"results": tuple(map(excused, self.results))})

    def summary(self, limit: int = SUMMARY_LINES) -> str:
        notes = [*filter(None, [self.foul]), *self.absent[:_LISTED]]
        if len(self.absent) > _LISTED:
            notes.append(f"... and {len(self.absent) - _LISTED} more")
        return "\n".join([summarise(self.results, limit - len(notes)), *notes])


def is_named(cause: str, text: str) -> bool:
    """Whether `text` names the thing that the machine lacks."""
    return any(name in text for name in re.findall(r"(?:module|package|command) `(.+?)`", cause))


def is_blocked(result: CheckResult) -> bool:
    return any(one.kind == "blocking" for one in result.items)


def judge(rules: Rules, results: Iterable[CheckResult]) -> Verdict:
    judged = []
    for number, result in enumerate(results):
        result = _with_subtests(rules.rolls[number], _with_protected(rules.protection, result))
        judged.append(excusing(result, rules.allows(number, result)))
    absent = [
        line
        for expected, result in zip(rules.rolls, judged, strict=True)
        if result.passed and result.check.command not in result.tolerated
        for line in _unaccounted(rules, expected, result)
    ]
    if all(one.passed for one in judged):
        absent += (
            f"No test that fits {glob} has passed." for glob in rules.tolerance.unmet(judged)
        )
    return Verdict(results=tuple(judged), absent=tuple(absent))


def _with_protected(protection: Protection, result: CheckResult) -> CheckResult:
    items = result.items
    if not items or not all(one.kind == "lint" and protection.covers(one.path) for one in items):
        return result
    cause = f"its errors lie in protected files, such as {items[0].path} (--unprotect)"
    return result.model_copy(update={"beyond": {result.check.command: cause}})


def _with_subtests(expected: ExpectedTests, result: CheckResult) -> CheckResult:
    """JUnit XML calls a test skipped when the rest of its subtests pass."""
    mended = {
        test: "passed"
        for test, reason in expected.partly_skipped.items()
        if result.tests.get(test) == "skipped" and result.skip_reasons.get(test) == reason
    }
    return result.model_copy(update={"tests": result.tests | mended}) if mended else result


def failures_of(verdict: Verdict) -> list[tuple[CheckResult, Failure]]:
    """An example of each cause, with its check. A check that names no test is one failure.

    Failures in one file often share a cause, so the files take turns.
    """
    by_file: dict[str, list[tuple[CheckResult, Failure]]] = {}
    for result in (one for one in verdict.results if not one.passed):
        whole = Failure(test=result.check.command, lines=result.errors, places=result.places)
        for failure in result.examples or [whole]:
            by_file.setdefault(failure.test.partition("::")[0], []).append((result, failure))
    return in_turn(by_file.values())


def in_turn(lists: Iterable[Sequence[ItemT]]) -> list[ItemT]:
    """The first of each list, then the second of each, and so on."""
    return [one for turn in zip_longest(*lists) for one in turn if one is not None]


def lost(before: Standings, after: Standings, protection: Protection) -> list[str]:
    """The tests that ran before, and now are skipped or gone.

    A name can hold the time, or parameters made from the code under test. So it may change, as
    long as no fewer tests of its shape run.
    """
    owed, ran = _running(before), _running(after)
    suites = {test.rpartition(" > ")[0] for test in after}
    return [
        test
        for test, standing in before.items()
        if standing != "skipped"
        and after.get(test, "skipped") == "skipped"
        and (test in after or (ran[shape(test)] < owed[shape(test)] and test not in suites))
        and not _is_lifted(test, protection)
    ]


def flipped(first: Verdict, second: Verdict) -> tuple[str, ...]:
    """The tests, or failing that the checks, that two runs of the same code disagree about."""
    names: list[str] = []
    for one, other in zip(first.results, second.results, strict=True):
        tests = [
            test
            for test, standing in one.tests.items()
            if {standing, other.tests.get(test)} == {"passed", "failed"}
        ]
        names += tests or ([one.check.command] if one.passed != other.passed else [])
    return tuple(names)


def _running(standings: Standings) -> Counter[str]:
    return Counter(shape(test) for test, standing in standings.items() if standing != "skipped")


def _is_lifted(test: str, protection: Protection) -> bool:
    path, located, _ = test.partition("::")
    if located:
        return protection.lifts(path)
    # This runner does not say which file a test is in.
    return any(
        is_test_file(f"{glob}/") or is_test_file(glob) or glob.strip("*/") == ""
        for glob in protection.lifted
    )


def _unaccounted(rules: Rules, expected: ExpectedTests, result: CheckResult) -> Iterator[str]:
    if expected.runner and not result.runner:
        yield f"`{result.check.command}` exited with 0, but {expected.runner} reported on no test."
        return
    for test in lost(expected.seen, result.tests, rules.protection):
        yield f"{test} was {'skipped' if test in result.tests else 'not run'}."
    for test in rules.goal_tests.intersection(expected.seen).difference(result.tests):
        if _is_lifted(test, rules.protection):
            yield f"{test} was not run."
    cases = _by_name(result.tests) if expected.unseen else {}
    for test, may_skip in expected.unseen.items():
        unloaded = test.partition("::")[0] in result.tolerated or (
            result.unloaded and rules.tolerance.allows(test)
        )
        if test not in rules.goal_tests and (unloaded or _is_lifted(test, rules.protection)):
            continue
        found = cases.get(test) or cases.get(test.partition("::")[0], [])
        skipped = [case for case in found if result.tests[case] == "skipped"]
        if not found or (test not in cases and not skipped):
            yield f"{test} was not run."
        elif not may_skip and not all(_is_excused(rules, result, case) for case in skipped):
            yield f"{test} was skipped."


def spellings(test: str) -> set[str]:
    """The names that reading its file can give a reported case."""
    keys = set()
    for name in {test, family(test)}:
        titles = re.split(r"::| > ", name)
        keys |= {name, *(titles if " > " in name else titles[-1:])}
        if titles[0].endswith(".rs"):
            keys.update(f"{owner}::{titles[-1]}" for owner in titles[:-1])
    return keys


def _by_name(tests: Standings) -> dict[str, list[str]]:
    cases: dict[str, list[str]] = {}
    for test in tests:
        for key in spellings(test):
            cases.setdefault(key, []).append(test)
    return cases


def _is_excused(rules: Rules, result: CheckResult, case: str) -> bool:
    reason = result.skip_reasons.get(case, "")
    return any(known in reason for known in rules.skip_reasons)
