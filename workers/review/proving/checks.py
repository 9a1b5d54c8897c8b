"""The base's checks, on both versions."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from policies.frozen import Frozen
from workers.checks.installing import declaring
from workers.checks.launching import launches, runs_tests
from workers.checks.protection import Protection, is_test_file
from workers.checks.running import Checker
from workers.files.lines import read_text
from workers.processes.threads import to_the_end
from workers.review.evidence import Proof
from workers.review.proving.pair import Notes, Pair, Spot
from workers.review.proving.regressions import Regressions
from workers.review.proving.sides import Overlay
from workers.runners.results import Check, CheckResult, Item
from workers.text.wording import counted, shortened
from workers.toolchains import every, toolchains

HANG_SECONDS = 60
HANG_FACTOR = 10
MAX_ITEMS = 10

_STATIC_STAGES = ("typecheck", "lint")
_LAST_WORDS = 3
_LAUNCHERS_OWN = re.compile(r"g?make(\[\d+\])?: (\*\*\* \[|\w+ing directory)|npm (error|ERR!) ")


class Suite(Frozen):
    """A check that runs tests, and came to its end on both versions."""

    before: CheckResult
    after: CheckResult
    test_paths: tuple[str, ...]
    """The tests and set-up that the change touches."""
    timeout: float


@dataclass
class Checks:
    pair: Pair
    notes: Notes
    suites: list[Suite] = field(default_factory=list)

    async def compare(self, commands: Sequence[str]) -> None:
        pair, notes = self.pair, self.notes
        checks = await Checker(pair.base.context).find(commands)
        befores = [await pair.base.run(check) for check in checks]
        await to_the_end(lambda: pair.head.take_caches(pair.base))
        for before in befores:
            await self._compare(before)
        if not (notes.checked or notes.lacking):
            notes.lacking.append(f"The base cannot be run: {notes.unchecked[0]}")
        elif all(one.name in _STATIC_STAGES for one in checks):
            notes.lacking.append("No check that runs tests was found. Name one with --check")

    async def _compare(self, before: CheckResult) -> None:
        pair, notes, check = self.pair, self.notes, before.check
        if why := _unusable(before):
            return self._do_without(before, why)
        paths = tuple(self._test_paths(check))
        old_tests, new_tests = pair.base.contents(paths), pair.head.contents(paths)
        most = pair.base.context.options.checks.timeout
        timeout = min(most, HANG_SECONDS + HANG_FACTOR * before.seconds)
        after = await pair.head.run(check, timeout=timeout)
        if after.timed_out:
            if await self._hangs(before, old_tests, timeout):
                return None
            after = await pair.head.run(check) if timeout < most else after
            timeout = most
        if after.timed_out or after.fault:
            return notes.lacking.append(f"The head cannot be run: {after.headline()}")
        untested = not before.tests and (not before.items or self._is_for_tests(check))
        if untested and not (before.passed or after.passed):
            return self._do_without(before, _how_it_fails(before))
        if before.hides and before.failed_tests and not after.passed:
            notes.lacking.append(f"`{check.command}` fails on the base too, and {before.hides}")
        notes.checked.append(f"`{check.command}` on the base ({_tally(before)}) and the head")
        if before.items or after.items:
            await self._new_items(before, after)
            if not after.tests:
                if before.tests or (before.passed and self._is_for_tests(check)):
                    notes.lacking.append(f"On the head, `{check.command}` stops before its tests")
                return None
        if check.name in _STATIC_STAGES:
            old_tests = {}
        elif after.tests or check.name != "build":
            self.suites.append(Suite(before=before, after=after, test_paths=paths, timeout=timeout))
        return await Regressions(pair, notes, before, after, old_tests, new_tests, timeout).find()

    def _is_for_tests(self, check: Check) -> bool:
        started = launches(self.pair.base.root, check.command)
        return check.name == "test" or any(map(runs_tests, started))

    def _do_without(self, before: CheckResult, why: str) -> None:
        """A linter that was only detected, and is not installed, is nobody's request."""
        if before.check.name in _STATIC_STAGES:
            self.notes.unchecked.append(why)
        else:
            self.notes.lacking.append(f"The base cannot be run: {why}")

    async def _hangs(self, before: CheckResult, old_tests: Overlay, timeout: float) -> bool:
        """Whether the base's own tests are what does not end, and not some slow new ones."""
        check, pair = before.check, self.pair
        again = await pair.head.run(check, old_tests, timeout=timeout)
        if not again.timed_out or again.broken:
            return False
        if (seconds := (await pair.base.run(check, timeout=timeout)).seconds) * 5 > timeout:
            return False
        self.notes.checked.append(f"`{check.command}` on the base and the head")
        self.notes.observe(
            pair.blame(reversed(again.places)),
            "high",
            f"`{shortened(check.command, 80)}` no longer ends",
            f"It takes {seconds:.0f} s on the base. On the head it was stopped after "
            f"{timeout:.0f} s, twice.",
            Proof(
                command=check.command,
                base_output=before.headline(),
                head_output="\n".join(again.summary()),
            ),
            [f"hangs {check.command}"],
        )
        return True

    async def _new_items(self, before: CheckResult, after: CheckResult) -> None:
        if new := self._not_in(before.items, after.items):
            again = {one.key for one in (await self.pair.head.run(after.check)).items}
            new = [one for one in new if one.key in again]
        if new and (cause := after.broken or self.pair.stale):
            return self.notes.lacking.append(f"The head cannot be checked here: {cause}")
        # Where errors are lived with, or the rules have changed, one more is no proof of a fault.
        clean = before.passed and not self._set_up
        for item in new[:MAX_ITEMS]:
            kind = {"type": "type error", "lint": "lint error", "blocking": "error"}[item.kind]
            more = f" It is one of {len(new)}." * (len(new) > MAX_ITEMS)
            self.notes.observe(
                Spot(item.path, item.line),
                "high" if clean or (before.passed and item.kind == "blocking") else "medium",
                f"New {kind}: {shortened(item.message, 120)}",
                f"`{after.check.command}` reports this on the head, and not on the base.{more}",
                Proof(
                    command=after.check.command,
                    base_output=before.headline(),
                    head_output=str(item),
                ),
            )
        return None

    def _not_in(self, old: Iterable[Item], new: Iterable[Item]) -> list[Item]:
        """Of equal errors in one file, those on untouched lines are taken for the old ones."""
        moved = {one.old_path: one.path for one in self.pair.files if one.status == "renamed"}
        added = {one.path: one.added for one in self.pair.edits}
        known = Counter(o.model_copy(update={"path": moved.get(o.path, o.path)}).key for o in old)
        found = []
        for item in sorted(new, key=lambda one: one.line in added.get(one.path, ())):
            known[item.key] -= 1
            found += [item] * (known[item.key] < 0)
        return found

    def _test_paths(self, check: Check) -> list[str]:
        scripts = {one.script for one in launches(self.pair.base.root, check.command)}
        return [p for p in self.pair.paths if is_test_file(p) or p in scripts or p in self._set_up]

    @cached_property
    def _set_up(self) -> list[str]:
        """The changed files that say how checks run. What only names dependencies is not one."""
        manifests = {*every("manifest"), *every("lock_files")}
        return [
            path
            for path in self.pair.paths
            if Protection().covers(path) and not is_test_file(path) and not _is_for_ci(path)
            if not (declaring([path]) or path.rpartition("/")[2] in manifests)
            or self._settings_differ(path)
        ]

    def _settings_differ(self, path: str) -> bool:
        old, new = (read_text(side.root, path) for side in (self.pair.base, self.pair.head))
        with suppress(ValueError):
            return any(
                t.check_settings(path, old) != t.check_settings(path, new) for t in toolchains()
            )
        return False


def _is_for_ci(path: str) -> bool:
    return path.startswith((".github/", ".gitlab", ".circleci/", ".pre-commit"))


def _unusable(result: CheckResult) -> str:
    """Why a run of the base is nothing to compare with."""
    if result.timed_out or result.fault:
        return result.headline()
    if result.broken:
        return f"`{result.check.command}`: {result.broken}"
    if result.runner and not {"passed", "failed"}.intersection(result.tests.values()):
        said = next((one.lines[-1] for one in result.failures if one.lines), result.tally())
        return f"`{result.check.command}` ran no test: {said}"
    return ""


def _how_it_fails(result: CheckResult) -> str:
    said = [one.strip() for one in result.errors if not _LAUNCHERS_OWN.match(one)][-_LAST_WORDS:]
    words = shortened(" ".join(said), 400).rstrip(".")
    failed = f"`{result.check.command}` failed (exit {result.exit_code})"
    return f"{failed}{f': {words}' * bool(words)}. Name another with --check"


def _tally(result: CheckResult) -> str:
    if result.tests:
        return result.tally()
    return "passed" if result.passed else counted(len(result.items) or 1, "error")
