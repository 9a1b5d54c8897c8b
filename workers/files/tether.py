"""Ending a slow, read-only child with this process, however this process ends."""

import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Most children are done by then, and cost no second process.
_SLOW_SECONDS = 0.2


@contextmanager
def tethered(child: "subprocess.Popen[bytes]") -> Iterator[None]:
    done = threading.Event()

    def guard() -> None:
        if done.wait(_SLOW_SECONDS):
            return
        # Its input ends unwritten if this process dies.
        command = ["/bin/sh", "-c", f"read -r _ || kill -9 {child.pid}"]
        with (
            suppress(OSError),
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            ) as watcher,
        ):
            done.wait()
            watcher.communicate(b"\n")

    threading.Thread(target=guard, daemon=True).start()
    try:
        yield
    finally:
        done.set()
