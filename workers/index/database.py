"""A workspace's databases under GANGER_HOME: one user at a time, and rebuilt when damaged."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from policies.errors import GangerError
from workers.protocol.events import Notice
from workers.toolkit.context import ToolContext

ValueT = TypeVar("ValueT")

UNUSED_SECONDS = 30 * 24 * 3600
_QUIET_WAIT_SECONDS = 3
# Faults of the machine, which a rebuild would meet again.
_NOT_DAMAGE = ("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_BUSY")


class DamagedError(Exception):
    """SQLite read a value without complaint, but it is not what was written."""


class OutdatedError(Exception):
    """An earlier ganger wrote it."""


@dataclass(frozen=True)
class Database:
    name: str
    version: int
    schema: str

    def path(self, context: ToolContext) -> Path:
        """Named after the user's workspace, so that its private trees share it."""
        key = hashlib.sha256(os.fsencode(context.tree.origin)).hexdigest()[:16]
        return context.home / "index" / key / f"{self.name}.sqlite3"

    def use(self, context: ToolContext, work: Callable[[sqlite3.Connection], ValueT]) -> ValueT:
        """Do `work`. If the database proves damaged, do it again on an empty one."""
        path = self.path(context)
        try:
            with _locked(path, context):
                try:
                    return self._attempt(path, work)
                except OutdatedError:
                    _remove(path)
                    return self._attempt(path, work)
                except (sqlite3.DatabaseError, DamagedError) as error:
                    if getattr(error, "sqlite_errorname", "").startswith(_NOT_DAMAGE):
                        raise
                context.emit(
                    Notice(agent=context.agent, text=f"Rebuilding the damaged {self.name} index.")
                )
                _remove(path)
                return self._attempt(path, work)
        except (sqlite3.DatabaseError, OSError) as error:
            raise GangerError(f"Cannot use the index at {path}: {error}") from error

    def clear(self, context: ToolContext) -> None:
        path = self.path(context)
        with _locked(path, context):
            _remove(path)

    def _attempt(self, path: Path, work: Callable[[sqlite3.Connection], ValueT]) -> ValueT:
        with contextlib.closing(sqlite3.connect(path)) as connection:
            # All of it can be made again, so it is not worth waiting for the disk.
            connection.execute("PRAGMA synchronous = OFF")
            [version] = connection.execute("PRAGMA user_version").fetchone()
            if version > self.version:
                raise GangerError(
                    f"The index at {path} has format {version}, and this ganger reads "
                    f"{self.version}. Upgrade ganger, or delete that file."
                )
            if version == 0:
                connection.executescript(
                    f"BEGIN; {self.schema}; PRAGMA user_version = {self.version}; COMMIT"
                )
            elif version != self.version:
                raise OutdatedError
            with connection:
                return work(connection)


@contextlib.contextmanager
def _locked(path: Path, context: ToolContext) -> Iterator[None]:
    if not path.parent.exists():
        for folder in (context.home, path.parent.parent, path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        _forget_unused(path.parent.parent)
    os.utime(path.parent)
    with path.with_suffix(".lock").open("w") as lock:
        patience = time.monotonic() + _QUIET_WAIT_SECONDS
        while time.monotonic() < patience:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.005)
        else:
            context.emit(Notice(agent=context.agent, text="Waiting for another user of the index."))
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _remove(path: Path) -> None:
    for file in (path, path.with_name(f"{path.name}-journal")):
        file.unlink(missing_ok=True)


def _forget_unused(indexes: Path) -> None:
    for folder in indexes.iterdir():
        with contextlib.suppress(OSError):
            if folder.stat().st_mtime < time.time() - UNUSED_SECONDS:
                shutil.rmtree(folder)
