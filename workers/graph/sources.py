"""The files that a graph is made of: a tree as it is now, or any commit."""

import os
from typing import Protocol

from policies.secrets import is_secret_file
from workers.git.inventory import MAX_SEARCHED_BYTES, VENDORED_FOLDERS
from workers.git.running import NO_REMOTES, Git
from workers.index.snapshot import Index, Snapshot
from workers.index.terms import terms_of
from workers.text.decoding import decode
from workers.toolkit.context import ToolContext


class Sources(Protocol):
    @property
    def paths(self) -> frozenset[str]: ...

    def text(self, path: str) -> str: ...

    def mentioning(self, name: str) -> list[str]:
        """At least the files in which the name occurs."""

    def defining(self, name: str) -> list[str]:
        """At least the files that define it."""


class TreeSources:
    """It knows from the index where a name occurs, and so reads few files."""

    def __init__(self, context: ToolContext, *, just_searched: bool = False) -> None:
        """`just_searched` spares it a second look at every file's time."""
        self._index = context.service(Index)
        latest = self._index.latest if just_searched else None
        self._snapshot = latest or self._index.consult(lambda now: now)
        self.paths = frozenset(self._snapshot.files)

    def text(self, path: str) -> str:
        return self._snapshot.text(path)

    def mentioning(self, name: str) -> list[str]:
        # The index leaves out single letters and the commonest words of English.
        if not (terms := terms_of(name)[-1:]) or len(name) < 2 or "$" in name:
            return sorted(self.paths)

        def holders(now: Snapshot) -> list[str]:
            found = now.postings(terms).get(terms[0], {})
            return sorted(path for content in found for path in now.paths[content])

        return self._index.revisit(self._snapshot, holders)

    def defining(self, name: str) -> list[str]:
        found = self._index.revisit(self._snapshot, lambda now: now.definers([name]))
        return sorted(found.get(name, []))


class CommitSources:
    def __init__(self, git: Git, commit: str) -> None:
        """`commit` is an id."""
        self._git, self._commit = git, commit
        rows = os.fsdecode(git.run("ls-tree", "-r", "-z", "-l", commit, env=NO_REMOTES)).split("\0")
        entries = (row.split("\t", 1) for row in rows if row.startswith("100"))
        self._blobs = {
            path: facts.split()[2]
            for facts, path in entries
            if int(facts.split()[3]) <= MAX_SEARCHED_BYTES
            and not is_secret_file(path)
            and VENDORED_FOLDERS.isdisjoint(path.split("/"))
        }
        self.paths = frozenset(self._blobs)

    def text(self, path: str) -> str:
        blob = self._blobs.get(path)
        return (blob and decode(self._git.run("cat-file", "blob", blob, env=NO_REMOTES))) or ""

    def mentioning(self, name: str) -> list[str]:
        flags = ("-l", "-z", "-F", "-w", "-I", "-e", name, self._commit)
        rows = os.fsdecode(self._git.run("grep", *flags, env=NO_REMOTES, ok=(0, 1))).split("\0")
        return sorted(self.paths.intersection(row.partition(":")[2] for row in rows))

    def defining(self, name: str) -> list[str]:
        return self.mentioning(name)
