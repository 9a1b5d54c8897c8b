"""The project's source as the change leaves it, for the graph."""

import os
import re
from contextlib import closing
from functools import cache, cached_property
from pathlib import Path

from orchestrator.jobs.review.input.blobs import Blobs
from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.versions import Versions
from policies.secrets import is_secret_file
from workers.diffs.model import FileDiff
from workers.git.inventory import VENDORED_FOLDERS, list_files
from workers.git.running import NO_REMOTES, Git
from workers.index.languages import language_of
from workers.index.priors import GENERATED, prior
from workers.text.decoding import decode

MAX_FILES = 20_000

_FEW_FILES = 12
_APART = bytes(one if re.match(rb"[\w\x80-\xff]", bytes([one])) else 32 for one in range(256))
_DEFINER = r"\b(?:def|class|module|func|fun|fn|function|type|struct|enum|interface|const)\b"


def words_in(text: str) -> set[bytes]:
    return set(text.encode(errors="replace").translate(_APART).split())


class HeadSources:
    """It needs no index and no checkout: one pass notes the words of each source file."""

    def __init__(
        self, workspace: Path, change: Change, files: list[FileDiff], versions: Versions
    ) -> None:
        self._git, self._change, self._versions = Git(workspace.resolve()), change, versions
        self._changed = {file.path: file for file in files}
        self._gone = {file.old_path for file in files if file.status in ("deleted", "renamed")}
        self._mentioning = cache(self._holders)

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
        if path not in self.paths:
            return ""
        if file := self._changed.get(path):
            return "\n".join(self._versions.after(file) or ())
        return self._versions.untouched(path) or ""

    def mentioning(self, name: str) -> list[str]:
        return list(self._mentioning(name))

    def defining(self, name: str) -> list[str]:
        """The graph parses each of them, so of many only the likeliest are given."""
        if len(paths := self.mentioning(name)) <= _FEW_FILES:
            return paths
        defines = re.compile(rf"{_DEFINER} +(?:\([^()\n]*\) *|self\.)?{re.escape(name)}\b")
        likely = (path for path in paths[: _FEW_FILES**2] if defines.search(self.text(path)))
        return [path for path, _ in zip(likely, range(_FEW_FILES), strict=False)]

    def _holders(self, name: str) -> list[str]:
        wanted = [b" %b " % word for word in words_in(name)]
        return [path for path, words in self._words if all(one in words for one in wanted)]

    @cached_property
    def _words(self) -> list[tuple[str, bytes]]:
        """The files nearest to the change come first."""
        near = {path[: at.end()] for path in self._changed for at in re.finditer("/", path)}

        def distance(path: str) -> tuple[float, int, str]:
            shared = sum(path[: at.end()] in near for at in re.finditer("/", path))
            return -prior(path, frozenset()), -shared, path

        source = (p for p in self.paths if language_of(p) and prior(p, frozenset()) != GENERATED)
        paths, head = sorted(source, key=distance)[:MAX_FILES], self._change.head
        with closing(Blobs(self._git, paths)) as blobs:
            texts = (
                decode(blobs.read(head, path) or b"") or "" if head else self.text(path)
                for path in paths
            )
            words = (b" %b " % b" ".join(words_in(text)) for text in texts)
            return list(zip(paths, words, strict=True))

    def _listing(self) -> list[str]:
        if self._change.base_files is not None:
            # The diff came from the forge, and what lies here may be any version.
            return []
        if not self._change.head:
            return list_files(self._git)
        rows = os.fsdecode(self._git.run("ls-tree", "-rz", self._change.head, env=NO_REMOTES))
        # A link could lead to a secret.
        return [row.split("\t", 1)[1] for row in rows.split("\0") if row.startswith("100")]
