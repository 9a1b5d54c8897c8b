"""Reading many committed files through one git process."""

import os
import posixpath
import threading
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import IO

from workers.git.inventory import MAX_SEARCHED_BYTES
from workers.git.running import NO_REMOTES, Git, GitError
from workers.processes.children import Process

_READ_AHEAD = 32
_MANY = 200
# A batch of questions must fit the pipe, or git and we would each wait for the other.
_SHORT_PATH_BYTES = 300
_IDS_AT_ONCE = 128


class Blobs:
    """`expected` are the paths that will be asked for, in order. They are fetched in batches."""

    def __init__(self, git: Git, expected: list[str]) -> None:
        self._git = git
        self._expected = [
            path for path in expected if _askable(path) and len(path.encode()) < _SHORT_PATH_BYTES
        ]
        self._places = {path: at for at, path in enumerate(self._expected)}
        self._batches: dict[str, dict[str, bytes | None]] = {}
        self._process: Process | None = None
        self._asking = threading.Lock()
        self._closed = False
        self.listing = cache(self._list)

    def read(self, commit: str, path: str) -> bytes | None:
        """None for what is missing, too large, or no file. Links are followed."""
        if (at := self._places.get(path)) is None:
            return self._ask([self._name(commit, path)])[0] if _askable(path) else None
        if path not in (batch := self._batches.get(commit, {})):
            paths = self._expected[at : at + _READ_AHEAD]
            # Git finds a blob in half the time by its id, which pays for listing a whole commit.
            ids = self.listing(commit) if len(self._expected) > _MANY else {}
            found = self._ask([ids.get(one) or self._name(commit, one) for one in paths])
            batch = self._batches[commit] = dict(zip(paths, found, strict=True))
        return batch[path]

    def read_all(self, commit: str, paths: list[str]) -> Iterator[bytes | None]:
        """As `read`, but None for a link."""
        ids = [self.listing(commit).get(path) for path in paths]
        for at in range(0, len(ids), _IDS_AT_ONCE):
            batch = ids[at : at + _IDS_AT_ONCE]
            found = iter(self._ask([one for one in batch if one]))
            yield from (next(found) if one else None for one in batch)

    def absent(self, commit: str) -> list[str]:
        """The paths whose blobs a partial clone has yet to fetch."""
        flags = ("--objects", "--no-walk", "--missing=print", "--quiet")
        ids = set(self._git.run("rev-list", *flags, commit, "--").decode().replace("?", "").split())
        return [path for path, blob in self.listing(commit).items() if blob in ids]

    def close(self) -> None:
        self._closed = True
        if self._process is not None:
            self._process.kill()
            with suppress(OSError):
                self._process.communicate()
            self._process = None

    @cached_property
    def _prefix(self) -> str:
        return self._git.text("rev-parse", "--show-prefix")

    def _name(self, commit: str, path: str) -> str:
        return f"{commit}:{self._prefix}{path}"

    def _list(self, commit: str) -> dict[str, str]:
        """Each path's blob, or nothing for a link or a submodule."""
        listing = os.fsdecode(self._git.run("ls-tree", "-rz", commit, env=NO_REMOTES))
        rows = (row.split("\t", 1) for row in listing.split("\0")[:-1])
        return {path: facts.split()[2] * facts.startswith("100") for facts, path in rows}

    def _ask(self, names: list[str]) -> list[bytes | None]:
        with self._asking:
            if self._closed:
                raise GitError("The review has ended.")
            if self._process is None:
                self._process = self._git.start("cat-file", "--batch", "--follow-symlinks")
            questions, answers = self._process.stdin, self._process.stdout
            assert questions and answers
            questions.write(os.fsencode("".join(f"{one}\n" for one in names)))
            questions.flush()
            return [_answer(answers) for _ in names]


def _askable(path: str) -> bool:
    return path.isprintable() and posixpath.normpath(f"/{path}") == f"/{path}"


def _answer(answers: IO[bytes]) -> bytes | None:
    words = answers.readline().split()
    if not words:
        raise GitError("git cat-file ended before it had read every file.")
    if not words[-1].isdigit():
        return None
    left = size = int(words[-1])
    while left > MAX_SEARCHED_BYTES:
        left -= len(answers.read(MAX_SEARCHED_BYTES)) or left
    data = answers.read(left + 1)[:-1]
    return data if words[1] == b"blob" and size == left else None
