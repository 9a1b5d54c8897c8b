"""The tests of one check, as its runners report them."""

from collections import Counter
from collections.abc import Callable, Container, Iterable

from workers.runners.distilling import MAX_LINE_CHARS, describe_failure
from workers.runners.places import Places
from workers.runners.results import Failure, Standing
from workers.text.decoding import well_formed

MAX_TESTS = 200_000
MAX_FAILURES = 20
MAX_EXPLAINED = 1_000
MAX_DETAIL_LINES = 400
UNNAMED = "(unnamed)"

_MAX_GROUPED = 300


class Ledger:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.runner = ""
        self.tests: dict[str, Standing] = {}
        self.skip_reasons: dict[str, str] = {}
        self.unloaded: list[str] = []
        self.fault = ""
        """Why a report could not be read."""
        self.on_close: list[Callable[[], None]] = []
        self._details: dict[str, list[str]] = {}
        self._repeats: Counter[str] = Counter()
        self._totals: Counter[Standing] = Counter()
        self._totals_runner = ""

    def record(self, runner: str, test: str, standing: Standing, reason: str = "") -> str:
        """Note one test, and return the name that it got: namesakes are numbered."""
        self.runner = self.runner or runner
        test = well_formed(test)
        if len(self.tests) >= MAX_TESTS:
            return test
        if test in self.tests:
            self._repeats[test] += 1
            test = f"{test}[{self._repeats[test] + 1}]"
        self.tests[test] = standing
        if reason:
            self.skip_reasons[test] = reason[:MAX_LINE_CHARS]
        return test

    def record_unloaded(self, runner: str, path: str) -> str:
        self.runner = self.runner or runner
        path = well_formed(path)
        if path not in self.unloaded and len(self.unloaded) < MAX_TESTS:
            self.unloaded.append(path)
        return path

    def forget(self) -> None:
        """Drop what was read from printed text, for a better source."""
        self.runner = ""
        for found in (self.tests, self.skip_reasons, self.unloaded, self._details, self._repeats):
            found.clear()

    def add_totals(self, runner: str, passed: int, failed: int, skipped: int) -> None:
        self._totals_runner = runner
        self._totals.update({"skipped": skipped, "passed": passed, "failed": failed})

    def close(self) -> None:
        """Where no test was named, a runner's totals still show tests going missing."""
        for finish in self.on_close:
            finish()
        if not self.runner:
            self.runner = self._totals_runner
            for standing, count in self._totals.items():
                for _ in range(min(count, MAX_TESTS)):
                    self.record(self.runner, UNNAMED, standing)

    def explain(self, test: str, lines: Iterable[str]) -> None:
        if test in self._details or len(self._details) < MAX_EXPLAINED:
            detail = self._details.setdefault(test, [])
            detail.extend(lines)
            del detail[MAX_DETAIL_LINES // 2 : -MAX_DETAIL_LINES // 2]

    def details(self) -> dict[str, list[str]]:
        """What the runner said of each failure, files that did not load first."""
        failed = [test for test in self._details if self.tests.get(test) == "failed"]
        tests = [test for test in (*self.unloaded, *failed) if test in self._details]
        return {test: self._details[test] for test in tests}

    def failures(self, last: Container[str] = ()) -> tuple[Failure, ...]:
        """A few, with an example of each cause first. Those in `last` come after all others."""
        details, groups = self.details(), dict[object, list[Failure]]()
        for test in sorted(details, key=lambda test: test in last)[:_MAX_GROUPED]:
            failure = describe_failure(test, details[test], self.places)
            groups.setdefault((test in last, failure.cause), []).append(failure)
        found = [one.model_copy(update={"alike": len(rest)}) for one, *rest in groups.values()]
        found += (one for group in groups.values() for one in group[1:])
        return tuple(sorted(found, key=lambda one: one.test in last)[:MAX_FAILURES])
