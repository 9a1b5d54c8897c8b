"""Runs each example of `examples.json` beside its copy, in a process of its own.

Examples leave things out, so a statement that fails does not keep the next from running.
"""

from __future__ import annotations

import json
import os
import signal
import sys
from contextlib import suppress

_SECONDS = 10


def _run(name: str, statements: list[str]) -> None:
    os.environ["PYTEST_CURRENT_TEST"] = f"{name} (example)"
    signal.alarm(_SECONDS)
    sys.argv, names = [name], {"__name__": "__main__"}
    for statement in statements:
        with suppress(BaseException):
            exec(statement, names)


if __name__ == "__main__":
    with open(os.path.join(os.path.dirname(__file__), "examples.json")) as file:
        examples = json.load(file)
    for example in examples.items():
        if child := os.fork():  # noqa: TID251
            os.waitpid(child, 0)
        else:
            _run(*example)
            os._exit(0)
