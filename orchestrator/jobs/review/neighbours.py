"""The code around a change in the graph: what uses it, and what it uses."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, islice
from typing import Literal

from orchestrator.jobs.review.excerpts import Excerpt, show, touched_by
from orchestrator.jobs.review.input.head_sources import HeadSources
from orchestrator.jobs.review.input.versions import Versions
from orchestrator.jobs.review.planning import Part
from workers.diffs.model import Line
from workers.graph.graph import Graph, Use
from workers.graph.occurrences import Symbol
from workers.index.definitions import Definition, definitions, enclosing
from workers.index.languages import language_of
from workers.index.priors import SOURCE, prior
from workers.text.wording import spelt

_MAX_SYMBOLS = 30
_MAX_NAMES = 40
_MAX_USES = 8
_USING_FILES = 12
_WHOLE_LINES = 60
_AROUND_USE = 8
_FIRST_USES = 2
_NAME = re.compile(r"[^\W\d]\w{2,}")
_COMMENT = re.compile(r"\s*(?:#(?!\s*(?:define|if))|//|/?\*)")
_SPECIAL = re.compile(r"__\w+__|constructor|initialize|__construct")

Tie = Literal["stale", "caller", "callee"]


@dataclass(frozen=True)
class Neighbour:
    tie: Tie
    """`stale` still has a name that the change takes away."""
    name: str
    excerpt: Excerpt
    """The piece of the change that it is tied to."""
    path: str
    line: int
    lines: dict[int, str]
    rank: int
    """The lowest are shown first."""
    certain: bool = True

    @property
    def note(self) -> str:
        if self.tie == "stale":
            return f"still has {self.name}, which the change removes"
        verb = "defines" if self.tie == "callee" else "uses" if self.certain else "may use"
        return f"{verb} {self.name}"


class Neighbourhood:
    """Of one part. Its graph is dropped with it, so that a large change needs no more memory."""

    def __init__(self, part: Part, sources: HeadSources, versions: Versions) -> None:
        self._part, self._sources, self._versions = part, sources, versions
        self._graph = Graph(sources)
        self._lines = lru_cache(None)(lambda path: sources.text(path).split("\n"))
        self._defined = lru_cache(None)(lambda path: definitions(path, sources.text(path)))
        self._shown = {
            (one.file.path, line.new) for one in part for line in one.lines if line.sign != "-"
        }

    def find(self) -> list[Neighbour]:
        """The most telling first, and none that the part shows already."""
        code = [one for one in self._part if language_of(one.file.path)]
        code.sort(key=lambda one: -prior(one.file.path, frozenset()))
        found: list[Neighbour] = []
        for excerpt, name in islice(self._gone(code), _MAX_SYMBOLS):
            found += self._still_using(excerpt, name)
        changed = ((one, Symbol(one.file.path, each)) for one in code for each in one.touched)
        for excerpt, symbol in islice(changed, _MAX_SYMBOLS):
            found += [*self._users(excerpt, symbol), *self._callees(excerpt, symbol)]
        named = ((one, name) for one in code for name in _changed_names(one))
        known = (pair for pair in named if self._sources.defining(pair[1]))
        for excerpt, name in islice(known, _MAX_NAMES):
            found += self._named(excerpt, name)
        found.sort(key=lambda one: one.rank + 4 * (not _is_source(one.excerpt.file.path)))
        unseen: dict[tuple[str, int], Neighbour] = {}
        for one in found:
            if one.tie == "stale" or any((one.path, at) not in self._shown for at in one.lines):
                unseen.setdefault((one.path, one.line), one)
        return list(unseen.values())

    def _gone(self, code: Part) -> Iterator[tuple[Excerpt, str]]:
        for file, excerpts in groupby(code, lambda one: one.file):
            if not any(line.sign == "-" for line in file.lines()):
                continue
            old = definitions(file.old_path, "\n".join(self._versions.old_lines(file) or ()))
            kept = {one.name for one in self._defined(file.path)}
            for excerpt in excerpts:
                before = old if file.status == "deleted" else touched_by(excerpt.lines, old, "-")
                names = dict.fromkeys(one.name for one in before if one.name not in kept)
                yield from ((excerpt, name) for name in names if not name.startswith("__"))

    def _still_using(self, excerpt: Excerpt, name: str) -> Iterator[Neighbour]:
        if self._graph.definitions(name):
            return
        word = re.compile(rf"\b{re.escape(name)}\b")
        places = (
            (path, number)
            for path in self._sources.mentioning(name)[:_USING_FILES]
            for number, text in enumerate(self._lines(path), 1)
            if word.search(text) and not _COMMENT.match(text)
        )
        for at, (path, line) in enumerate(islice(places, _MAX_USES)):
            lines = self._numbered(path, range(line - 2, line + 3))
            yield Neighbour("stale", name, excerpt, path, line, lines, 2 * (at >= _FIRST_USES))

    def _users(self, excerpt: Excerpt, symbol: Symbol) -> Iterator[Neighbour]:
        own = symbol.definition
        # The language calls these, for whoever uses the class.
        if own.parents and _SPECIAL.fullmatch(own.name):
            owners = (one for one in self._defined(symbol.path) if (one.name,) == own.parents[-1:])
            symbol = Symbol(symbol.path, next(owners, own))
        uses = [
            one
            for one in self._graph.uses(symbol, _USING_FILES).found
            if one.role != "import" and (one.path, one.line) not in self._shown
        ]
        uses.sort(key=lambda one: (not _is_source(one.path), not one.certain, one.role != "call"))
        for at, use in enumerate(uses[:_MAX_USES]):
            rank = (
                (1 if at < _FIRST_USES else 2) + (not use.certain) + 2 * (not _is_source(use.path))
            )
            name, lines = symbol.definition.qualified, self._around(use)
            yield Neighbour("caller", name, excerpt, use.path, use.line, lines, rank, use.certain)

    def _callees(self, excerpt: Excerpt, symbol: Symbol) -> Iterator[Neighbour]:
        if symbol.definition.kind == "function":
            named = _changed_names(excerpt)
            for callee, _ in self._graph.callees(symbol):
                yield self._definition(excerpt, callee, 1 if callee.definition.name in named else 3)

    def _named(self, excerpt: Excerpt, name: str) -> Iterator[Neighbour]:
        """What changed lines name without a call that resolves, and what removed lines called."""
        path = excerpt.file.path
        own = [Symbol(path, one) for one in self._defined(path) if one.name == name]
        found = own or [one for one in self._graph.definitions(name) if _is_source(one.path)]
        if len(found) <= _FIRST_USES:
            yield from (self._definition(excerpt, one, 2 if own else 3) for one in found)

    def _definition(self, excerpt: Excerpt, symbol: Symbol, rank: int) -> Neighbour:
        one = symbol.definition
        lines = self._numbered(symbol.path, _span(one))
        return Neighbour("callee", one.qualified, excerpt, symbol.path, one.line, lines, rank)

    def _around(self, use: Use) -> dict[int, str]:
        near = range(use.line - _AROUND_USE, use.line + _AROUND_USE + 1)
        around = enclosing(self._defined(use.path), use.line)
        if around is None:
            return self._numbered(use.path, range(use.line - 2, use.line + 3))
        if around.last - around.first < _WHOLE_LINES // 2:
            return self._numbered(use.path, _span(around))
        inside = range(max(near.start, around.first), min(near.stop, around.last + 1))
        signature = self._numbered(use.path, range(around.line, around.line + 1))
        return signature | self._numbered(use.path, inside)

    def _numbered(self, path: str, numbers: range) -> dict[int, str]:
        lines = self._lines(path)
        return {at: lines[at - 1] for at in numbers if 0 < at <= len(lines)}


def render_neighbours(found: list[Neighbour], part: Part, room: int) -> tuple[str, set[str]]:
    """As many as fit, and the files that they are in."""
    shown = {(one.file.path, line.new) for one in part for line in one.lines if line.sign != "-"}
    rows: dict[str, dict[int, str]] = {}
    notes: dict[str, dict[str, None]] = {}
    for one in found:
        new = {
            at: show(Line(" ", 0, at, text))
            for at, text in one.lines.items()
            if (one.path, at) not in shown and text.strip()
        }
        size = sum(map(len, new.values())) + len(one.path) + len(one.note) + len("Near:  ()\n...\n")
        if size <= room:
            room -= size
            shown.update((one.path, at) for at in new)
            rows.setdefault(one.path, {}).update(new | dict.fromkeys(_blank(one), ""))
            notes.setdefault(one.path, {})[one.note] = None
    text = "\n".join(
        f"Near: {spelt(path)} ({'; '.join(notes[path])})\n{_with_gaps(lines)}"
        for path, lines in rows.items()
    )
    return text, set(rows)


def _blank(one: Neighbour) -> list[int]:
    return [at for at, text in one.lines.items() if not text.strip()]


def _with_gaps(rows: dict[int, str]) -> str:
    runs = groupby(enumerate(sorted(rows)), lambda pair: pair[1] - pair[0])
    return "...\n".join("".join(rows[at] for _, at in run) for _, run in runs)


def _span(one: Definition) -> range:
    most = _WHOLE_LINES if one.kind == "function" else _WHOLE_LINES // 4
    return range(one.first, min(one.last + 1, one.first + most))


def _changed_names(excerpt: Excerpt) -> dict[str, None]:
    code = (one.text for one in excerpt.lines if one.sign != " " and not _COMMENT.match(one.text))
    return dict.fromkeys(_NAME.findall("\n".join(code)))


def _is_source(path: str) -> bool:
    return prior(path, frozenset()) == SOURCE
