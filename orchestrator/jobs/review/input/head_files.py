"""The bytes of the whole project at a change's head, which is a commit or else the workspace."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from orchestrator.jobs.review.input.blobs import Blobs
from workers.git.inventory import MAX_SEARCHED_BYTES, list_files
from workers.git.running import Git
from workers.index.languages import language_of

_MAX_FETCHES = 100


class HeadFiles:
    """It follows no link, which may lead out of the workspace or to a secret."""

    def __init__(self, git: Git, blobs: Blobs, head: str | None) -> None:
        self._git, self._blobs, self._head = git, blobs, head

    def listing(self, *, links: bool) -> list[str]:
        """`links` also lists a commit's links and submodules."""
        if not self._head:
            return list_files(self._git, secrets=True)
        return [path for path, blob in self._blobs.listing(self._head).items() if blob or links]

    def are_at_hand(self) -> bool:
        """Git asks the remote for each file that a partial clone lacks, one at a time."""
        absent = self._blobs.absent(self._head) if self._head else []
        return sum(language_of(path) is not None for path in absent) <= _MAX_FETCHES

    def read(self, paths: list[str]) -> Iterator[bytes | None]:
        """None for what is missing, too large, or no plain file."""
        if self._head:
            return self._blobs.read_all(self._head, paths)
        is_direct = cache(lambda folder: os.path.realpath(folder) == folder)
        files = (os.path.join(self._git.folder, path) for path in paths)
        return (_plain_bytes(one) if is_direct(os.path.dirname(one)) else None for one in files)


def _plain_bytes(path: str) -> bytes | None:
    with suppress(OSError):
        status = os.lstat(path)
        if stat.S_ISREG(status.st_mode) and status.st_size <= MAX_SEARCHED_BYTES:
            with open(path, "rb", buffering=0) as file:
                return file.readall()
    return None
