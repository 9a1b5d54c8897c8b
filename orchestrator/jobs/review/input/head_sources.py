"""The project's source as the change leaves it, for the graph."""

import re
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.versions import Versions
from policies.secrets import is_secret_file
from workers.diffs.model import FileDiff
from workers.git.inventory import VENDORED_FOLDERS
from workers.index.languages import language_of
from workers.index.priors import GENERATED, prior

MAX_FILES = 20_000

_FEW_FILES = 12
_APART = bytes(one if re.match(rb"[\w\x80-\xff]", bytes([one])) else 32 for one in range(256))
_DEFINED = re.compile(
    rb"(?:def|class|module|func|fun|fn|function|type|struct|enum|interface|const) +"
    rb"(?:\([^()\n]*\) *|self\.)?(\w+)"
)
_KEPT_TEXTS = 256


class _Words(NamedTuple):
    used: bytes
    """Each between spaces, which takes far less memory than a set."""
    defined: frozenset[bytes]


def _words_in(data: bytes) -> _Words:
    used = b" %b " % b" ".join(set(data.translate(_APART).split()))
    return _Words(used, frozenset(_DEFINED.findall(data)))


class HeadSources:
    """It needs no index and no checkout: one pass notes the words of each source file."""

    def __init__(self, change: Change, files: list[FileDiff], versions: Versions) -> None:
        self._change, self._versions = change, versions
        self._changed = {file.path: file for file in files}
        self._gone = {file.old_path for file in files if file.status in ("deleted", "renamed")}
        self._mentioning = cache(self._holders)
        self._text = lru_cache(_KEPT_TEXTS)(self._read)

    @cached_property
    def paths(self) -> frozenset[str]:
        listed = set(self._listing()) - self._gone
        listed.update(path for path, one in self._changed.items() if one.status != "deleted")
        return frozenset(
            path
            for path in listed
            if not is_secret_file(path) and VENDORED_FOLDERS.isdisjoint(path.split("/"))
        )

    def text(self, path: str) -> str:
        return self._text(path)

    def _read(self, path: str) -> str:
        if path not in self.paths:
            return ""
        if file := self._changed.get(path):
            return "\n".join(self._versions.after(file) or ())
        return self._versions.untouched(path) or ""

    def mentioning(self, name: str) -> list[str]:
        return list(self._mentioning(name))

    def defining(self, name: str) -> list[str]:
        """The graph parses each of them, so of many only the likeliest are given."""
        if len(paths := self._mentioning(name)) <= _FEW_FILES:
            return list(paths)
        wanted = name.encode(errors="replace")
        return [path for path in paths if wanted in self._words[path].defined][:_FEW_FILES]

    def _holders(self, name: str) -> list[str]:
        wanted = b" %b " % name.encode(errors="replace").translate(_APART).strip()
        return [path for path, words in self._words.items() if wanted in words.used]

    @cached_property
    def _words(self) -> dict[str, _Words]:
        """The files nearest to the change come first."""
        near = {path[: at.end()] for path in self._changed for at in re.finditer("/", path)}

        def distance(path: str) -> tuple[float, int, str]:
            shared = sum(path[: at.end()] in near for at in re.finditer("/", path))
            return -prior(path, frozenset()), -shared, path

        source = (p for p in self.paths if language_of(p) and prior(p, frozenset()) != GENERATED)
        paths = sorted(source, key=distance)[:MAX_FILES]
        found = {}
        for path, data in zip(paths, self._versions.head_files.read(paths), strict=True):
            if path in self._changed and not self._change.head:
                # The change may be a patch that is yet to be applied.
                data = self.text(path).encode(errors="replace")
            found[path] = _words_in(data or b"")
        return found

    def _listing(self) -> list[str]:
        if self._change.base_files is not None:
            # The diff came from the forge, and what lies here may be any version.
            return []
        return self._versions.head_files.listing(links=False)
