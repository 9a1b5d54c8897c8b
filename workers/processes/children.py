"""The one way to start a child process. It dies with this one, even after `kill -9`.

Each child leads a process group. One watchdog, a shell, is told which groups are alive through a
pipe, and ends them when that pipe closes.
"""

import asyncio
import os
import signal
import subprocess
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import Any

Command = Sequence[str | bytes | os.PathLike[str]]
Process = subprocess.Popen[bytes]

# It detaches, since Ray kills an actor's children. TERM comes first, so that git drops its locks.
_WATCHDOG = """exec 3<&0; (
    while read -r line <&3; do groups=$line; done
    [ -n "$groups" ] && kill -s TERM -- $groups
    [ -n "$groups" ] && command -p sleep 0.3 && kill -s KILL -- $groups
) &"""


def start_detached(command: Command, **options: Any) -> Process:
    """For what must outlive this process: a keeper that tidies up, or the user's own program."""
    return subprocess.Popen(command, start_new_session=True, **options)


def start_watcher(script: str, *arguments: str) -> int:
    """Run a shell script that forks at once. It reads the returned pipe, which ends with us."""
    theirs, ours = os.pipe()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with open(theirs, "rb") as pipe:
        command = ["/bin/sh", "-c", script, *arguments]
        start_detached(command, stdin=pipe, cwd="/", env={}, **quiet).wait()
    return ours


class _Watchdog:
    def __init__(self) -> None:
        self._groups: set[int] = set()
        self._pipe: int | None = None
        self._lock = threading.Lock()

    def watch(self, group: int) -> None:
        with self._lock:
            self._groups.add(group)
            self._tell()

    def forget(self, group: int) -> None:
        with self._lock:
            if group in self._groups:
                self._groups.remove(group)
                self._tell()

    def _tell(self) -> None:
        line = " ".join(f"-{group}" for group in self._groups).encode() + b"\n"
        if self._pipe is not None:
            with suppress(BrokenPipeError):
                os.write(self._pipe, line)
                return
            os.close(self._pipe)
        self._pipe = start_watcher(_WATCHDOG, "ganger-watchdog")
        os.write(self._pipe, line)


_WATCHING = _Watchdog()


class Child(Process):
    """A `Popen` whose `kill`, and whose owner's death, also end what it has started."""

    def __init__(self, command: Command, **options: Any) -> None:
        super().__init__(command, start_new_session=True, **options)
        _WATCHING.watch(self.pid)

    def poll(self) -> int | None:
        if (code := super().poll()) is not None:
            _WATCHING.forget(self.pid)
        return code

    def wait(self, timeout: float | None = None) -> int:
        code = super().wait(timeout)
        _WATCHING.forget(self.pid)
        return code

    def kill(self) -> None:
        # Until it has been waited for, its number is still its own.
        if self.returncode is None:
            _kill_group(self.pid)

    def finish(self, stdin: bytes | None = None, *, timeout: float) -> tuple[bytes, bytes]:
        """Its output and its errors. It is gone afterwards, also on `TimeoutExpired`."""
        with self:
            try:
                return self.communicate(stdin, timeout)
            finally:
                self.kill()


@asynccontextmanager
async def running_child(
    *command: str, may_leave: bool = False, **options: Any
) -> AsyncIterator[asyncio.subprocess.Process]:
    """A child for an event loop. It lasts no longer than the block, nor does what it starts.

    With `may_leave`, what it has started stays if it ends by itself.
    """
    child = await asyncio.create_subprocess_exec(*command, start_new_session=True, **options)
    try:
        _WATCHING.watch(child.pid)
        yield child
    finally:
        if child.returncode is None or not may_leave:
            _kill_group(child.pid)
        _WATCHING.forget(child.pid)
        # `wait` also waits for the pipes, and one that nobody reads any more would never end.
        for number in range(3):
            if pipe := child._transport.get_pipe_transport(number):  # type: ignore[attr-defined]
                pipe.close()
        await child.wait()


def _kill_group(group: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGKILL)
