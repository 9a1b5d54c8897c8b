"""A process that has imported all that an actor needs, and forks whenever Ray wants a worker.

Imports are nearly all of an actor's start and much of its memory. This way they are done once.
"""

import contextlib
import gc
import hmac
import json
import os
import runpy
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import psutil

_STAND_IN = Path(__file__).with_name("stand_in.py")


def start_template(folder: str, on_death: Callable[[], None]) -> list[str]:
    """Returns the arguments that make Python a stand-in. Ray must not have started a thread."""
    address, token = f"{folder}/template", Path(os.environ["RAY_AUTH_TOKEN_PATH"]).read_bytes()
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen()
        if not (pid := os.fork()):
            _run_and_exit(lambda: _serve(listener, token))

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(pid).wait()
        on_death()

    threading.Thread(target=watch, daemon=True).start()
    return ["-I", "-S", str(_STAND_IN), address]


def _serve(listener: socket.socket, token: bytes) -> None:
    from workers.agent.actor import preload

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # The kernel then reaps the workers.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # These two are the keeper's line to its owner.
    with Path(os.devnull).open("r+b") as nothing:
        os.dup2(nothing.fileno(), 0)
        os.dup2(nothing.fileno(), 1)
    preload()
    # A collection would write to every object, and so copy the pages that the workers share.
    gc.freeze()
    while True:
        with listener.accept()[0] as line:
            if not os.fork():
                listener.close()
                _run_and_exit(lambda: _become_worker(line, token))


def _become_worker(line: socket.socket, token: bytes) -> None:
    """The line stays open for as long as this lives, which is what the stand-in waits for."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    with line.makefile("rb") as stream:
        if not hmac.compare_digest(stream.read(len(token)), token):
            return
        arguments, variables, group = json.loads(stream.readline())
    os.setpgid(0, group)
    os.environ.clear()
    os.environ.update(variables)
    sys.argv = arguments
    runpy.run_path(arguments[0], run_name="__main__")


def _run_and_exit(work: Callable[[], None]) -> NoReturn:
    """A fork must not return into its parent's code."""
    try:
        work()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
