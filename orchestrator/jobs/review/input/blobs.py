"""Reading many committed files through one git process."""

import os
import posixpath
import threading
from contextlib import suppress
from functools import cached_property
from typing import IO

from workers.git.inventory import MAX_SEARCHED_BYTES
from workers.git.running import Git, GitError
from workers.processes.children import Process

_READ_AHEAD = 32
# A batch of questions must fit the pipe, or git and we would each wait for the other.
_SHORT_PATH_BYTES = 300


class Blobs:
    """`expected` are the paths that will be asked for, in order. They are fetched in batches."""

    def __init__(self, git: Git, expected: list[str]) -> None:
        self._git = git
        self._expected = [
            path for path in expected if _askable(path) and len(path.encode()) < _SHORT_PATH_BYTES
        ]
        self._places = {path: at for at, path in enumerate(self._expected)}
        self._batch: dict[tuple[str, str], bytes | None] = {}
        self._process: Process | None = None
        self._asking = threading.Lock()
        self._closed = False

    def read(self, commit: str, path: str) -> bytes | None:
        """None for what is missing, too large, or no file."""
        with self._asking:
            if (at := self._places.get(path)) is None:
                return self._ask(commit, [path])[commit, path] if _askable(path) else None
            if (commit, path) not in self._batch:
                self._batch = self._ask(commit, self._expected[at : at + _READ_AHEAD])
            return self._batch[commit, path]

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

    def _ask(self, commit: str, paths: list[str]) -> dict[tuple[str, str], bytes | None]:
        if self._closed:
            raise GitError("The review has ended.")
        if self._process is None:
            self._process = self._git.start("cat-file", "--batch", "--follow-symlinks")
        questions, answers = self._process.stdin, self._process.stdout
        assert questions and answers
        questions.write(os.fsencode("".join(f"{commit}:{self._prefix}{one}\n" for one in paths)))
        questions.flush()
        return {(commit, path): _answer(answers) for path in paths}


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
