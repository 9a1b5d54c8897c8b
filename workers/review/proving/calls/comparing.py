"""Where the two versions answer the same call differently, and whether that is a fault."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

from policies.options.review import Severity
from workers.review.evidence import DIFFERS, Proof
from workers.review.proving.calls.announcing import is_announced
from workers.review.proving.calls.examples import find_examples
from workers.review.proving.calls.pinning import are_equal, pinned
from workers.review.proving.calls.recording import HEAD_CPU_SECONDS, Call, Key, Recorder
from workers.review.proving.calls.replays import replay, runs_a_test, written
from workers.review.proving.calls.targets import (
    MAX_TARGETS,
    Target,
    callers,
    find_targets,
    lenders,
    unshifted,
)
from workers.review.proving.checks import Suite
from workers.review.proving.pair import Notes, Pair, Spot
from workers.review.proving.scripts import SECONDS, as_command, interpreter, without_paths
from workers.review.proving.showing import with_old_tests
from workers.review.proving.sides import Overlay
from workers.runners.results import Place
from workers.text.wording import as_code, counted, shortened

_CONFIRMED = 6
_SHOWN_CHARS = 400
_ARGUMENT_CHARS = 80
"""The least that is shown of an argument, however many there are."""
_NAMED = 5
FAULT, DOUBTFUL, ADVICE = range(3)
_SEVERITIES: tuple[Severity, ...] = ("high", "medium", "low")


class Difference(NamedTuple):
    old: Call
    new: Call
    before: str
    after: str
    grade: int

    @property
    def is_slight(self) -> bool:
        old, new = self.old.text, self.new.text
        return self.old.end == self.new.end == "returned" and old != new and are_equal(old, new)

    @property
    def order(self) -> tuple[object, ...]:
        """The gravest first, and then the input that is most real and quickest to read."""
        old = self.old
        real = bool(old.variation), not old.sure, len(str(old.arguments))
        return self.grade, self.is_slight, *real, old.key


async def compare_calls(pair: Pair, notes: Notes, suites: list[Suite]) -> None:
    targets = find_targets(pair)
    blamed = [one for one in notes.observations if one.severity == "high"]

    def is_open(target: Target) -> bool:
        """Nothing need be added about a function that already fails a test."""
        spots = (Spot(one.path, one.line, one.side) for one in blamed)
        own = target.changed
        return bool(own) and not any(own and (s == own.spot or own.holds(*s[:2])) for s in spots)

    changed = list(filter(is_open, targets))
    if not changed:
        return
    changed, left = changed[:MAX_TARGETS], changed[MAX_TARGETS:]
    names = (word for one in changed for word in one.name.split("."))
    examples, launcher = find_examples(pair, names), await interpreter(pair)
    suites = [one for one in suites if one.before.runner in ("pytest", "unittest", "")]
    entries = dict.fromkeys([*changed, *(c for one in changed for c in callers(targets, one))])
    routes = [(one, one) for one in entries]
    made = await _Round(pair, notes, Recorder(pair, suites, examples, launcher, routes)).compare()
    unreached = [one for one in changed if one.key not in made]
    if routes := [(lender, one) for one in unreached for lender in lenders(targets, one)]:
        recorder = Recorder(pair, suites, examples, launcher, routes)
        made |= await _Round(pair, notes, recorder).compare()
    if made:
        functions = counted(sum(one.key in made for one in changed), "changed function")
        notes.checked.append(f"{counted(sum(made.values()), 'call')} of {functions} on both")
    if missed := [one.name for one in (*changed, *left) if one.key not in made]:
        more = f" and {len(missed) - _NAMED} more" * (len(missed) > _NAMED)
        notes.unchecked.append(f"no call could be compared for {', '.join(missed[:_NAMED])}{more}")


@dataclass
class _Round:
    pair: Pair
    notes: Notes
    recorder: Recorder

    @cached_property
    def _targets(self) -> dict[str, Target]:
        return {one.key: one for one in self.recorder.marked}

    @cached_property
    def _old_tests(self) -> Overlay:
        return self.pair.base.contents(p for one in self.recorder.suites for p in one.test_paths)

    async def compare(self) -> dict[str, int]:
        """Returns how many calls of each function were compared."""
        record = self.recorder.record
        olds = {
            key: one
            for key, one in (await record(old=True)).items()
            if one.end != "hung" and {one.target, one.watched} <= self._targets.keys()
        }
        news = await record(old=False, like=olds.values()) if olds else {}
        made: dict[str, int] = defaultdict(int)
        found: dict[str, list[Difference]] = defaultdict(list)
        for key in (one for one in olds if one in news):
            made[olds[key].target] += 1
            found[olds[key].target] += self._difference(key, olds, news)
        best = [d for some in found.values() for d in sorted(some, key=_order)[:_CONFIRMED]]
        if best:
            # What differs between two runs of one version says nothing about the change.
            olds = await record(old=True, like=[one.old for one in best])
            news = await record(old=False, like=[one.old for one in best])
        steady = [d for d in best if self._repeats(d, olds.get(d.old.key), news.get(d.old.key))]
        told: set[Spot] = set()
        for one in sorted(steady, key=_order):
            changed = self._targets[one.old.target].changed
            spot = self._spot(one)
            if (changed or one.grade != ADVICE) and told.isdisjoint(
                {spot, changed and changed.spot}
            ):
                told |= {spot, *(f.spot for f in self.pair.functions if f.holds(*spot[:2]))}
                await self._report(one, spot, len(found[one.old.target]), made[one.old.target])
        return made

    def _repeats(self, first: Difference, old: Call | None, new: Call | None) -> bool:
        return bool(old and new and self._contrast(old, new) == (first.before, first.after))

    def _difference(
        self, key: Key, olds: dict[Key, Call], news: dict[Key, Call]
    ) -> Iterator[Difference]:
        old, new = olds[key], news[key]
        if not (contrast := self._contrast(old, new)):
            return
        # On input that is nonsense, only the base's own answer shows that it was not.
        if old.end != "returned" and (not old.sure or old.end == new.end == "crashed"):
            return
        yield Difference(old, new, *contrast, self._grade(key, olds, news))

    def _grade(self, key: Key, olds: dict[Key, Call], news: dict[Key, Call]) -> int:
        old, new, plain = olds[key], news[key], (key[0], "")
        if old.end != "returned" or new.end not in ("crashed", "hung") or self._is_told(new):
            return ADVICE
        target, is_lent = self._targets[old.target], old.watched != old.target
        by_test = not is_lent and old.test not in self.recorder.examples
        # A test's own call is for that test to judge, and it has.
        if by_test and (plain not in news or news[plain].end != olds[plain].end):
            return ADVICE
        if new.error == "NameError" or (new.error == "UnboundLocalError" and not old.variation):
            return FAULT
        if not old.sure:
            return ADVICE
        if is_lent:
            # Lent arguments may not suit it, unless it now takes none of all that it did.
            handled = (k for k in news if k in olds and olds[k].end == "returned")
            ends = {news[k].end for k in handled if news[k].target == old.target}
            broken = ends == {"crashed"} and target.keeps_its_signature
            return FAULT if broken and target.is_public else DOUBTFUL
        return FAULT if target.is_public else DOUBTFUL

    def _is_told(self, new: Call) -> bool:
        """Whether the change names the error, as a test, a docstring or a handler of it would."""
        return bool(new.error) and bool(re.search(rf"\b{re.escape(new.error)}\b", self._added))

    @cached_property
    def _added(self) -> str:
        lines = (text for one in self.pair.edits for text in one.added.values())
        return "\n".join(lines)

    @cached_property
    def _renamed(self) -> set[str]:
        """The attributes that only one version has, whose values cannot be compared."""
        old = set(re.findall(r"\w+", " ".join(one.before or "" for one in self.pair.code)))
        new = set(re.findall(r"\w+", " ".join(one.after or "" for one in self.pair.code)))
        return {name for name in old ^ new if name.startswith("_")}

    def _contrast(self, old: Call, new: Call) -> tuple[str, str] | None:
        if (old.end, old.text) != (new.end, new.text):
            before, after = _where_they_part(old.text, new.text)
            return _outcome(old, before), _outcome(new, after)
        paths = sorted({*old.effects, *new.effects}, key=lambda path: (-path.count("["), path))
        for path in paths if old.end == "returned" else ():
            values = old.effects.get(path, ""), new.effects.get(path, "")
            if values[0] != values[1] and self._renamed.isdisjoint(re.findall(r"\.(\w+)", path)):
                before, after = (_effect(path, one) for one in _where_they_part(*values))
                return before, after
        return None

    def _spot(self, difference: Difference) -> Spot:
        target, marked = self._targets[difference.old.target], self.recorder.marked
        frames = difference.new.frames if difference.grade != ADVICE else ()
        places = [
            Place(path=path, line=unshifted(marked, path, line))
            for path, line in frames
            if line and path in self.pair.head.files
        ]
        within = any(f.holds(one.path, one.line) for one in places for f in self.pair.functions)
        return target.changed.spot if target.changed and not within else self.pair.blame(places)

    async def _report(self, found: Difference, spot: Spot, differing: int, made: int) -> None:
        old, grade = found.old, found.grade
        target, watched = self._targets[old.target], self._targets[old.watched]
        script = replay(old, watched, target, self.recorder.examples)
        command = as_command(f"{self.recorder.launcher} -", script) if script else ""
        output, doubt = "", "no caller may ever pass that"
        if grade == FAULT and not (output := await self._reproduces(command, found.new)):
            grade, doubt = DOUBTFUL, "a separate command did not reproduce it"
        check = ""
        if command and self._is_unannounced(found):
            check = await pinned(self.pair, command, self._old_tests)
        command = check or command
        if script and runs_a_test(script):
            command = with_old_tests(self.pair, self._old_tests, command)
        width = max(_SHOWN_CHARS // max(len(old.arguments), 2), _ARGUMENT_CHARS)
        call = written(target, {name: shortened(one, width) for name, one in old.arguments.items()})
        source = (
            f"Its arguments are from {as_code(old.test)}"
            if old.test
            else "Its arguments are from the tests"
        )
        source += f", which gives them to `{watched.name}`" * (watched is not target)
        source += f", varied by {as_code(old.variation)}" * bool(old.variation)
        lines = [
            as_code(call),
            "",
            f"- On the base it {found.before}",
            f"- On the head it {found.after}",
            "",
            f"{source}. {differing} of {counted(made, 'call')} gave another result.",
        ]
        if grade == DOUBTFUL:
            lines.append(f"This does not block, since {doubt}.")
        fault = "hangs" if found.new.end == "hung" else f"raises {found.new.error}"
        title = f"now {fault} on input that it handled" if grade != ADVICE else DIFFERS
        proof = Proof(
            command=command,
            test=script or old.test,
            base_output=found.before,
            head_output=output or found.after,
            unannounced=bool(check),
        )
        severity = _SEVERITIES[grade]
        title = f"{target.name} {title}"
        self.notes.observe(spot, severity, title, "\n".join(lines), proof, [f"{spot.path} {title}"])

    def _is_unannounced(self, found: Difference) -> bool:
        """A change that means to alter a result nearly always says so, or adds to the tests."""
        old, new, target = found.old, found.new, self._targets[found.old.target]
        return (
            old.end == new.end == "returned"
            and not are_equal(old.text, new.text)
            and old.sure
            and not old.by_chance
            and old.watched == old.target
            and target.is_public
            and not is_announced(self.pair, target)
        )

    async def _reproduces(self, command: str, new: Call) -> str:
        """The head's output, if the command that is shown does what the probe saw."""
        base, head = self.pair.base, self.pair.head
        if not command:
            return ""
        before = await base.box.run(command, timeout=SECONDS)
        if before.exit_code:
            return ""
        hung = new.end == "hung"
        async with head.standing_in(self._old_tests, tidy=True):
            limit = 2 * before.seconds + HEAD_CPU_SECONDS if hung else SECONDS
            after = await head.box.run(command, timeout=limit, limit=_SHOWN_CHARS * 4)
        if hung:
            return f"was stopped after {after.seconds:.0f} s" * after.timed_out
        said = without_paths([head], after.output).strip()
        return said if after.exit_code and new.error in said else ""


def _order(difference: Difference) -> tuple[object, ...]:
    return difference.order


def _where_they_part(old: str, new: str) -> tuple[str, str]:
    alike = takewhile(lambda pair: pair[0] == pair[1], zip(old, new, strict=False))
    start = len(list(alike)) - _SHOWN_CHARS // 4
    if start <= 0 or max(len(old), len(new)) <= _SHOWN_CHARS:
        return shortened(old, _SHOWN_CHARS), shortened(new, _SHOWN_CHARS)
    return f"…{shortened(old[start:], _SHOWN_CHARS)}", f"…{shortened(new[start:], _SHOWN_CHARS)}"


def _outcome(call: Call, text: str) -> str:
    if call.end == "hung":
        return f"is still running after {HEAD_CPU_SECONDS} s of processor time"
    return f"{'returns' if call.end == 'returned' else 'raises'} {as_code(text)}"


def _effect(path: str, value: str) -> str:
    place = as_code(path)
    if not value:
        return f"leaves {place} alone"
    return f"removes {place}" if value == "gone" else f"sets {place} to {as_code(value)}"
