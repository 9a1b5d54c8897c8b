"""The two versions, and what differs between them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from policies.options.review import Severity
from workers.checks.protection import Protection, is_test_file
from workers.diffs.model import FileDiff
from workers.files.lines import read_text
from workers.index.definitions import Definition, definitions
from workers.review.evidence import Examination, Observation, Proof
from workers.review.proving.sides import Side
from workers.review.static.comparison import Edit
from workers.runners.results import Place
from workers.toolchains import every

Lines = Mapping[str, set[int]]


class Spot(NamedTuple):
    path: str
    line: int
    side: Literal["new", "old"] = "new"


class Function(NamedTuple):
    """A function of the head in which lines were added or removed."""

    path: str
    new: Definition
    old: Definition | None
    spot: Spot

    def holds(self, path: str, line: int) -> bool:
        return path == self.path and self.new.first <= line <= self.new.last

    def ran(self, lines: Lines) -> bool:
        """Its first line runs when it is defined, so that counts only where it has no other."""
        first = min(self.new.line + 1, self.new.last)
        return any(first <= line <= self.new.last for line in lines.get(self.path, ()))


@dataclass
class Notes:
    """An `Examination` in the making."""

    observations: list[Observation] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    lacking: list[str] = field(default_factory=list)
    """Why evidence that was asked for could not be had."""

    def observe(
        self,
        spot: Spot,
        severity: Severity,
        title: str,
        body: str,
        proof: Proof | None = None,
        subjects: Iterable[str] = (),
    ) -> None:
        said = {"severity": severity, "title": title, "body": body, "proof": proof}
        known = {"evidence": "executed", "subjects": tuple(subjects)}
        self.observations.append(Observation.model_validate(spot._asdict() | said | known))

    def examination(self) -> Examination:
        return Examination(
            observations=tuple(self.observations),
            checked=tuple(self.checked),
            unchecked=tuple(dict.fromkeys(self.unchecked)),
        )


@dataclass
class Pair:
    base: Side
    head: Side
    files: list[FileDiff]
    commit: str = ""
    """The base's, if both versions are commits."""
    said: str = ""
    """The change's title, description and commit messages."""
    stale: str = ""
    """How the installed dependencies differ from those that the change declares."""
    reverts: bool = False
    """Whether it says that it takes back something of the base's."""
    headlines: tuple[str, ...] = ()
    """Its title, and the first line of each commit message."""

    @cached_property
    def edits(self) -> list[Edit]:
        def text(side: Side, path: str) -> str | None:
            return read_text(side.root, path) if path in side.files else None

        return [
            Edit(one, text(self.base, one.old_path), text(self.head, one.path))
            for one in self.files
        ]

    @cached_property
    def code(self) -> list[Edit]:
        suffixes = tuple(every("suffixes"))
        return [e for e in self.edits if e.path.endswith(suffixes) and not is_test_file(e.path)]

    @cached_property
    def paths(self) -> list[str]:
        return sorted({path for one in self.files for path in (one.old_path, one.path)})

    @cached_property
    def functions(self) -> list[Function]:
        return [function for edit in self.code for function in _changed_functions(edit)]

    def blame(self, places: Iterable[Place] = (), ran: Lines | None = None, said: str = "") -> Spot:
        """The changed line that a failure points to. `places` has the innermost last."""
        added = {edit.path: edit.added for edit in self.code}
        for place in reversed(list(places)):
            if place.line in added.get(place.path, ()):
                return Spot(place.path, place.line)
            if around := [one for one in self.functions if one.holds(place.path, place.line)]:
                return around[-1].spot
        words = set(re.findall(r"\w+", said))
        likely = sorted(
            self.functions, key=lambda f: (not f.ran(ran or {}), f.new.name not in words)
        )
        others = sorted(
            self.edits, key=lambda e: Protection().covers(e.path) or e.path.endswith(".sh")
        )
        spots = [*(one.spot for one in likely), *map(first_spot, (*self.code, *others))]
        return spots[0]


def first_spot(edit: Edit) -> Spot:
    if edit.removed and not edit.added:
        return Spot(edit.path, min(edit.removed), "old")
    return Spot(edit.path, min(edit.added, default=1))


def functions_in(path: str, text: str | None) -> list[Definition]:
    return [one for one in definitions(path, text or "") if one.kind == "function"]


def _changed_functions(edit: Edit) -> Iterable[Function]:
    # Of namesakes, such as overloads, the last is the one that runs.
    olds = {one.qualified: one for one in functions_in(edit.diff.old_path, edit.before)}
    for new in functions_in(edit.path, edit.after):
        old = olds.get(new.qualified)
        if added := _within(edit.added, new):
            yield Function(edit.path, new, old, Spot(edit.path, added[0]))
        elif old and (removed := _within(edit.removed, old)):
            yield Function(edit.path, new, old, Spot(edit.path, removed[0], "old"))


def _within(lines: Mapping[int, str], function: Definition) -> list[int]:
    inside = (at for at in range(function.first, function.last + 1) if at in lines)
    return [at for at in inside if lines[at].strip()[:2] not in ("", "#", "# ", "//")]
