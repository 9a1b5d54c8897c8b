"""What the texts of a change say about a test that it deletes or edits."""

import posixpath
import re
from collections.abc import Container, Iterable
from functools import cached_property
from typing import NamedTuple

from workers.checks.protection import is_test_file
from workers.files.lines import read_text
from workers.index.definitions import definitions
from workers.review.proving.pair import Pair, functions_in
from workers.review.static.comparison import Edit
from workers.runners.results import Failure, family
from workers.toolchains import every

_WORD = re.compile(r"--[a-z][\w-]+|[A-Za-z_]\w+")
_ASSERTS = re.compile(
    r"(?i)assert|expect|should|raises|throws|\bt\.(error|fatal|fail)|require\.|exit 1"
)
_ROW = re.compile(r"""\s*([\[{("'`].*|[\]})]+),\s*((#|//).*)?$""")
_REMOVAL = re.compile(r"(?i)\b(remov|drop|delet|deprecat|retir|no longer)")
_TITLED = re.compile(r"""^([ \t]*)(?:await )?(?:test|it)\b[\w.]*\(\s*(['"`])(.+?)\2""")
_COMMENT = re.compile(r"(?m)(^|\s)(#|//) .*")
_PROSE = (".md", ".rst", ".txt", ".adoc")


class Source(NamedTuple):
    """A test as the base has it."""

    edit: Edit
    lines: range

    @property
    def text(self) -> str:
        lines = (self.edit.before or "").split("\n")
        return "\n".join(lines[self.lines.start - 1 : self.lines.stop - 1])


class Intent:
    def __init__(self, pair: Pair, paths: Container[str]) -> None:
        """`paths` are the tests, and what starts them."""
        self._pair = pair
        self._tests = [one for one in pair.edits if one.diff.old_path in paths and one.before]
        self._sources: dict[str, list[Source]] = {}

    def sources(self, test: str) -> list[Source]:
        """Where the test stands in the files that the change touches."""
        if (name := family(test)) not in self._sources:
            named = [one for one in self._tests if name.startswith(f"{one.diff.old_path}::")]
            found = (_find(one, name) for one in named or self._tests * ("::" not in name))
            self._sources[name] = [one for one in found if one] or list(map(_whole, named))
        return self._sources[name]

    def failing_lines(self, failure: Failure | None) -> list[Source]:
        """A test's assertions may be in a helper, or in a class that it inherits from."""
        edits = {one.diff.old_path: one for one in self._tests}
        places = (one for one in (failure.places if failure else ()) if one.path in edits)
        return [Source(edits[one.path], range(one.line, one.line + 1)) for one in places]

    def every_source(self) -> list[Source]:
        return list(map(_whole, self._tests))

    def is_weakened(self, source: Source) -> bool:
        """Whether it has lost an assertion, or a row of its table of cases."""
        gone = [text for at, text in source.edit.removed.items() if at in source.lines]
        gone = [one for one in gone if "".join(one.split()).rstrip(",") not in self._added]
        rows = [list(filter(_ROW.match, one)) for one in (gone, source.edit.added.values())]
        return any(map(_ASSERTS.search, gone)) or len(rows[0]) > len(rows[1])

    def is_as_it_was(self, test: str) -> bool:
        """Whether the head has the very text of a test of the base."""
        found = self.sources(test)
        return all(f"{one.text.strip()}\n" in f"{one.edit.after}\n" for one in found)

    @cached_property
    def _added(self) -> str:
        lines = (text for edit in self._pair.edits for text in edit.added.values())
        return "".join("".join(lines).split())

    def removed_feature(self, test: str, sources: list[Source], failure: Failure | None) -> str:
        """The name of what the test was about, if the change takes that away."""
        said = "\n".join([*(one.text for one in sources), *(failure.lines if failure else ())])
        words = _words([said])
        # A project that trips over what it has removed has not removed it whole.
        in_code = bool(failure and failure.places and not is_test_file(failure.frames[0].path))
        for name in sorted(self._undefined):
            hook = name.startswith("__") and name.strip("_") in re.split(r"[\W_]+", test)
            if (name in words or hook) and not (in_code and name in self._still_there):
                return name
        for path in self._pair.base.files - self._pair.head.files:
            if not is_test_file(path) and not in_code and posixpath.basename(path) in said:
                return path
        pieces = set(re.split(r"[\W_]+", f"{test} {said}".lower()))
        announced = (one for one in self._announced if one in words or one.lower() in pieces)
        return min(announced, default="")

    @cached_property
    def _undefined(self) -> set[str]:
        """The definitions, modules, parameters and options that are gone."""
        names = {one for one in self._vanished if one.startswith("--")}
        for edit in self._pair.code:
            old, new = (edit.diff.old_path, edit.before or ""), (edit.path, edit.after or "")
            kept = {one.qualified for one in definitions(*new)}
            then, now = _parameters(*old), _parameters(*new)
            gone = (one for one in definitions(*old) if one.qualified not in kept)
            names.update(one.name for one in gone if ".".join(one.parents) not in then)
            names.update(name for one in then.keys() & now.keys() for name in then[one] - now[one])
            names |= _passed_on(*old) - _passed_on(*new)
            if edit.diff.status in ("deleted", "renamed"):
                module = posixpath.splitext(edit.diff.old_path)[0].removesuffix("/__init__")
                names.add(posixpath.basename(module))
        return names

    @cached_property
    def _vanished(self) -> set[str]:
        return self._taken_out - self._still_there

    @cached_property
    def _announced(self) -> set[str]:
        """Words that are taken out of the code, and that the author says are removed."""
        prose = (one for one in self._pair.edits if one.path.endswith(_PROSE))
        lines = [*self._pair.said.split("\n"), *(t for one in prose for t in one.added.values())]
        told = _words(one.lower() for one in lines if _REMOVAL.search(one))
        return {one for one in self._vanished if one.lower() in told}

    @cached_property
    def _taken_out(self) -> set[str]:
        removed = (text for one in self._pair.code for text in one.removed.values())
        return _words(_COMMENT.sub("", one) for one in removed)

    @cached_property
    def _still_there(self) -> set[str]:
        head, suffixes = self._pair.head, tuple(every("suffixes"))
        code = (one for one in head.files if one.endswith(suffixes) and not is_test_file(one))
        return _words(_COMMENT.sub("", read_text(head.root, one)) for one in code)


def _words(texts: Iterable[str]) -> set[str]:
    return {word for text in texts for word in _WORD.findall(text)}


def _parameters(path: str, text: str | None) -> dict[str, set[str]]:
    lines, found = (text or "").split("\n"), dict[str, set[str]]()
    for one in functions_in(path, text):
        head = re.split(r"\)\s*(?:->|[:{]|=>)", "\n".join(lines[one.line - 1 : one.last]))[0]
        found[one.qualified] = set(re.findall(r"[(,]\s*(\w\w+)", head))
    return found


def _passed_on(path: str, text: str | None) -> set[str]:
    """The names that a package's entry file takes from other modules."""
    if not posixpath.basename(path).startswith(("__init__.", "index.")):
        return set()
    return _words(re.findall(r"(?m)^(?:from|export) [^(){}\n]*(?:[({][^)}]*)?", text or ""))


def _whole(edit: Edit) -> Source:
    return Source(edit, range(1, (edit.before or "").count("\n") + 2))


def _find(edit: Edit, test: str) -> Source | None:
    names = test.split("::")[1:] or [test.partition("/")[0]]
    for one in functions_in(edit.diff.old_path, edit.before):
        if [*one.parents, one.name] == names:
            return Source(edit, range(one.first, one.last + 1))
    lines = (edit.before or "").split("\n")
    titled = [(at, found) for at, line in enumerate(lines) if (found := _TITLED.match(line))]
    if fitting := [(at, found) for at, found in titled if test.endswith(found[3])]:
        at, found = max(fitting, key=lambda one: len(one[1][3]))
        ends = (n for n in range(at + 1, len(lines)) if re.match(rf"{found[1]}\S", lines[n]))
        return Source(edit, range(at + 1, next(ends, at) + 2))
    return None
