"""A project before and after a change. The files that it leaves alone are read once, for both."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

from workers.diffs.model import FileDiff
from workers.graph.certainty import CertainResolver
from workers.graph.files import File
from workers.review.static.samples import is_sample
from workers.text.decoding import decode

_FEW_NAMES = 40
_WORD_BYTES = re.compile(rb"[\w$\x80-\xff]")
_APART = bytes(one if _WORD_BYTES.match(bytes([one])) else 32 for one in range(256))


@lru_cache(_FEW_NAMES)
def _word(name: bytes) -> re.Pattern[bytes]:
    # A pattern that starts with its literal is searched for far sooner.
    return re.compile(rb"%b(?<![\w$]%b)(?![\w$])" % (re.escape(name), re.escape(name)))


@dataclass(eq=False)
class Edit:
    """A changed file. A side's text is None if it has no such file, or that cannot be read."""

    diff: FileDiff
    before: str | None
    after: str | None
    skipped: bool = False
    """Whether the review leaves it out. What it defines still counts."""
    is_lockfile: bool = False

    @property
    def path(self) -> str:
        return self.diff.path

    @cached_property
    def added(self) -> dict[int, str]:
        return {line.new: line.text for line in self.diff.lines() if line.sign == "+"}

    @cached_property
    def changed(self) -> set[int]:
        """The new side's lines that are added, or follow what is removed."""
        return {line.new for line in self.diff.lines() if line.sign != " "}

    @cached_property
    def removed(self) -> dict[int, str]:
        return {line.old: line.text for line in self.diff.lines() if line.sign == "-"}


Read = Callable[[list[str]], Iterable[tuple[str, bytes | None]]]


class _Untouched:
    """The files that both sides share. Each is read, decoded and parsed once."""

    def __init__(self, read: Read) -> None:
        self._read = read
        self._data: dict[str, bytes | None] = {}
        self.text = cache(lambda path: decode(self.data([path])[path] or b"") or "")
        self.parsed: dict[tuple[str, str], File] = {}

    def data(self, paths: list[str]) -> Mapping[str, bytes | None]:
        """At least of these. Many are read far sooner together than one by one."""
        if unread := [one for one in paths if one not in self._data]:
            self._data.update(dict.fromkeys(unread))
            self._data.update(self._read(unread))
        return self._data


class Version:
    """The `Sources` of one side. `paths` also has what cannot be read, such as a submodule."""

    def __init__(
        self, paths: frozenset[str], own: Mapping[str, str | None], rest: _Untouched
    ) -> None:
        self.paths, self._own, self._rest = paths, own, rest
        self.edited = own.keys()
        self.resolver = CertainResolver(self, rest.parsed)

    def is_readable(self, path: str) -> bool:
        if path in self._own:
            return self._own[path] is not None
        return path in self.paths and self._rest.data([path])[path] is not None

    def text(self, path: str) -> str:
        if path in self._own or path not in self.paths:
            return self._own.get(path) or ""
        return self._rest.text(path)

    def holding(self, names: Collection[str], paths: Iterable[str]) -> dict[str, set[str]]:
        """Which of these words each file has, for the files that have any."""
        wanted, found = {name.encode(errors="replace"): name for name in names}, {}
        few = wanted if len(wanted) <= _FEW_NAMES else {}
        paths = list(paths) if names else []
        rest = self._rest.data([one for one in paths if one not in self._own])
        for path in paths:
            data = self.text(path).encode(errors="replace") if path in self._own else rest[path]
            if data and few:
                words = {one for one in few if one in data and _word(one).search(data)}
            else:
                words = wanted.keys() & (data or b"").translate(_APART).split()
            if words:
                found[path] = {wanted[one] for one in words}
        return found

    def mentioning(self, name: str) -> list[str]:
        return list(self.holding([name], sorted(self.paths)))

    def defining(self, name: str) -> list[str]:
        return self.mentioning(name)


class Comparison:
    def __init__(
        self,
        edits: list[Edit],
        listing: Callable[[], Iterable[str] | None],
        read: Read,
    ) -> None:
        """`listing` and `read` give the project's files on either side, if they are known."""
        self.edits, self._listing, self._rest = edits, listing, _Untouched(read)
        self.by_path = {one.path: one for one in edits}

    @cached_property
    def examined(self) -> list[Edit]:
        return [one for one in self.edits if not (one.skipped or self.is_sample(one.path))]

    def is_sample(self, path: str) -> bool:
        is_new = path in self.by_path and self.by_path[path].diff.status == "added"
        return is_sample(path, lambda one: one in self.after.paths, is_new=is_new)

    @cached_property
    def before(self) -> Version:
        old = (one for one in self.edits if one.diff.status not in ("added", "copied"))
        own = {one.diff.old_path: one.before for one in old}
        return Version(self._untouched.union(own), own, self._rest)

    @cached_property
    def after(self) -> Version:
        own = {one.path: one.after for one in self.edits if one.diff.status != "deleted"}
        return Version(self._untouched.union(own), own, self._rest)

    @cached_property
    def is_whole(self) -> bool:
        """Whether the other files are at hand, in the version that the diff was made on."""
        return self._listed is not None

    @cached_property
    def about_builtins(self) -> list[str]:
        """The files that may add to Python's builtins, or say that something does."""
        paths = (
            one for one in self.after.paths if one.endswith((".py", ".toml", ".cfg", "flake8"))
        )
        return list(self.after.holding(["builtins", "__builtins__"], paths))

    def old_path(self, path: str) -> str:
        return self.by_path[path].diff.old_path if path in self.by_path else path

    @cached_property
    def _untouched(self) -> frozenset[str]:
        moved = (one.diff.old_path for one in self.edits if one.diff.status == "renamed")
        return frozenset(self._listed or ()).difference(self.by_path, moved)

    @cached_property
    def _listed(self) -> Iterable[str] | None:
        return self._listing()
