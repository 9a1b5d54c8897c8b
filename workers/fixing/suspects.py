"""The functions that a failure most likely lies in."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from workers.checks.protection import Protection
from workers.files.lines import read_text
from workers.index.definitions import Definition, definitions, enclosing
from workers.index.languages import language_of
from workers.runners.results import Failure, Place

MAX_SUSPECTS = 6
MAX_CODE_CHARS = 6_000
MAX_SEARCHED_FILES = 3_000
_MAX_NAMESAKES = 2
_CALL_DEPTH = 2
_DOCSTRING = re.compile(r'""".*?"""', re.DOTALL)
_SHOWN_DOCSTRING_CHARS = 300


@dataclass(frozen=True)
class Excerpt:
    path: str
    definition: Definition
    text: str

    @property
    def place(self) -> str:
        return f"{self.path}:{self.definition.first}"

    @property
    def code(self) -> str:
        return _DOCSTRING.sub("", self.text)

    def holds(self, place: Place) -> bool:
        return (
            place.path == self.path and self.definition.first <= place.line <= self.definition.last
        )

    def numbered(self) -> str:
        return f"{self.place}\n{abridged(self.text)}"


class Finder:
    def __init__(self, root: Path, files: Iterable[str], protection: Protection) -> None:
        self.root, self._protection = root, protection
        self._sources = [p for p in sorted(files) if language_of(p) and not protection.covers(p)]
        self._texts: dict[str, str] = {}
        self._definitions: dict[str, list[Definition]] = {}

    def tests(self, failure: Failure) -> list[Excerpt]:
        return self.around([one for one in failure.places if self._protection.covers(one.path)])

    def suspects(self, failure: Failure) -> list[Excerpt]:
        """What running the test points to, then what reading it does."""
        found = self.around(failure.leads)
        found += self._by_reading(failure) if len(found) < MAX_SUSPECTS else ()
        return list(dict.fromkeys(found))[:MAX_SUSPECTS]

    def likeliest(self, failures: Sequence[Failure]) -> list[tuple[Excerpt, Failure]]:
        """The suspects of them all, each with the failure that points to it the most."""
        weighed = [
            (
                -max((lead.weight for lead in failure.leads if one.holds(lead)), default=0),
                rank,
                one,
                failure,
            )
            for failure in failures
            for rank, one in enumerate(self.suspects(failure))
        ]
        best: dict[Excerpt, Failure] = {}
        for *_, suspect, failure in sorted(weighed, key=lambda row: row[:2]):
            best.setdefault(suspect, failure)
        return list(best.items())

    def in_sources(self, places: Sequence[Place]) -> list[Place]:
        return [one for one in places if not self._protection.covers(one.path)]

    def _by_reading(self, failure: Failure) -> list[Excerpt]:
        """Functions in the trace, then those that the test names, then those that these call."""
        found = self.around(self.in_sources(failure.frames))
        near = "\n".join(self.text(one.path) for one in failure.places)
        evidence = [*failure.lines, *(self._line(one) for one in failure.places)]
        level = found + self._named([*evidence, *(one.text for one in self.tests(failure))], near)
        found = []
        for _ in range(_CALL_DEPTH + 1):
            level = [one for one in dict.fromkeys(level) if one not in found]
            found += level
            if not level or len(found) >= MAX_SUSPECTS:
                break
            bodies = [one.code.partition("\n")[2] for one in level]
            level = self._named(bodies, "\n".join(one.path for one in level), calls_only=True)
        return found[:MAX_SUSPECTS]

    def around(self, places: Sequence[Place]) -> list[Excerpt]:
        found = ((one.path, enclosing(self._defined(one.path), one.line)) for one in places)
        functions = [self._excerpt(p, one) for p, one in found if one and one.kind == "function"]
        return list(dict.fromkeys(functions))

    def _named(self, texts: list[str], near: str, *, calls_only: bool = False) -> list[Excerpt]:
        """The functions that `texts` name, calls first. Among namesakes, `near` names the file."""
        text = "\n".join(texts)
        names = re.findall(r"\b(\w+)\(", text)
        if not calls_only:
            names += re.findall(r"[(.,] ?(\w+)(?=[), ])", text)
        order = {name: rank for rank, name in enumerate(dict.fromkeys(names))}
        if not order:
            return []
        mention = re.compile(rf"\b({'|'.join(order)})\b")
        words = set(re.findall(r"\w+", near))
        paths = sorted(self._sources, key=lambda path: _module(path) not in words)
        by_name: dict[str, list[Excerpt]] = {}
        for path in paths[:MAX_SEARCHED_FILES]:
            for one in self._defined(path) if mention.search(self.text(path)) else ():
                name = one.parents[-1] if one.name == "__init__" and one.parents else one.name
                if one.kind == "function" and name in order:
                    by_name.setdefault(name, []).append(self._excerpt(path, one))
            if len(by_name) >= MAX_SUSPECTS and _module(path) not in words:
                break
        ranked = sorted(by_name, key=order.__getitem__)
        return [one for name in ranked for one in by_name[name][:_MAX_NAMESAKES]]

    def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = read_text(self.root, path)
        return self._texts[path]

    def _line(self, place: Place) -> str:
        return "".join(self.text(place.path).split("\n")[place.line - 1 : place.line])

    def _defined(self, path: str) -> list[Definition]:
        if path not in self._definitions:
            self._definitions[path] = definitions(path, self.text(path))
        return self._definitions[path]

    def _excerpt(self, path: str, definition: Definition) -> Excerpt:
        lines = self.text(path).split("\n")[definition.first - 1 : definition.last]
        return Excerpt(path, definition, "\n".join(lines))


def abridged(function: str) -> str:
    """With no more than the start of its docstring."""
    return _DOCSTRING.sub(_cut_short, function, 1)


def _cut_short(docstring: re.Match[str]) -> str:
    text = docstring[0]
    return (
        text if len(text) <= _SHOWN_DOCSTRING_CHARS else f'{text[:_SHOWN_DOCSTRING_CHARS]} [cut]"""'
    )


def _module(path: str) -> str:
    folder, name = posixpath.split(posixpath.splitext(path)[0])
    return posixpath.basename(folder) if name in ("__init__", "index", "mod") else name
