"""A pytest plugin that notes which of the project's lines each test runs, and with what values.

It is copied into the sandbox and runs on the project's Python, so it needs only the standard
library. It reads `request.json` beside its copy, and writes a file there for each process.
A request that names no `sources` is for all the lines that the whole run reaches.
"""

from __future__ import annotations

import inspect
import json
import os
import reprlib
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any

_HERE = Path(__file__).parent
_REQUEST = json.loads((_HERE / "request.json").read_text())
_WHOLE = "sources" not in _REQUEST
_SOURCES = frozenset(_REQUEST.get("sources", ()))
_NAMES = frozenset(_REQUEST.get("names", ()))
_MAX_SHOWN_CALLS = 50

_paths: dict[str, str] = {}
_ran: dict[tuple[str, int, int], None] = {}
_failed: dict[str, list[tuple[str, int, int]]] = {}
_passed: Counter[tuple[str, int, int]] = Counter()
_calls: Counter[tuple[str, int]] = Counter()
_seen: dict[tuple[str, int], str] = {}
_values: dict[str, list[tuple[str, int, str]]] = {}
_outcomes: set[str] = set()
_watched: list[bool] = [False]
_began = time.monotonic()


class _Brief(reprlib.Repr):
    """It runs none of the project's code, which could change what the test does."""

    def repr1(self, value: Any, level: int) -> str:
        kind = type(value)
        if kind in (str, int, list, tuple, dict, set, frozenset):
            return super().repr1(value, level)
        if kind in (bool, float, type(None)):
            return repr(value)
        return f"<class {value.__name__}>" if issubclass(kind, type) else f"<{kind.__name__}>"


_BRIEF = _Brief()
_BRIEF.maxlevel = 2


def _on_call(frame: Any, event: str, argument: object) -> Any:
    file = frame.f_code.co_filename
    if file not in _paths:
        path = os.path.relpath(os.path.realpath(file), _REQUEST["root"])
        is_own = not path.startswith(("..", "<")) and "-packages/" not in path
        _paths[file] = path if (is_own if _WHOLE else path in _SOURCES) else ""
    # Importing a module says nothing about the test that happens to do it first.
    counts = _WHOLE or frame.f_code.co_flags & inspect.CO_OPTIMIZED
    return _on_line if _paths[file] and counts else None


def _on_line(frame: Any, event: str, argument: object) -> Any:
    code = frame.f_code
    if event == "line":
        _ran[_paths[code.co_filename], code.co_firstlineno, frame.f_lineno] = None
    elif event == "return" and _watched[0] and not code.co_name.startswith("<"):
        _calls[function := (_paths[code.co_filename], code.co_firstlineno)] += 1
        if _calls[function] <= _MAX_SHOWN_CALLS:
            known = ((n, v) for n, v in frame.f_locals.items() if n not in ("self", "cls"))
            _seen[function] = ", ".join(f"{name}={_BRIEF.repr(value)}" for name, value in known)
    return _on_line


def _trace() -> None:
    threading.settrace(_on_call)
    sys.settrace(_on_call)


def pytest_collection_modifyitems(items: list[Any]) -> None:
    """The failing tests and their neighbours first, since time may run out."""
    if not _WHOLE:
        files = set(_REQUEST["files"])
        items.sort(
            key=lambda one: (one.name not in _NAMES, os.path.basename(one.location[0]) not in files)
        )


def pytest_runtest_logstart(nodeid: str) -> None:
    if not _WHOLE:
        for notes in (_ran, _outcomes, _calls, _seen):
            notes.clear()
        _watched[0] = nodeid.rpartition("::")[2] in _NAMES
    _trace()


def pytest_runtest_setup(item: Any) -> None:
    # pytest's own account of a failure takes longer than most tests.
    item.repr_failure = item._repr_failure_py = lambda *_, **__: "It failed."
    if not _WHOLE and time.monotonic() - _began > _REQUEST["seconds"]:
        item.session.shouldstop = "enough tests were traced"


def pytest_runtest_logreport(report: Any) -> None:
    _outcomes.add(report.outcome)


def pytest_runtest_logfinish(nodeid: str) -> None:
    if _WHOLE:
        return
    sys.settrace(None)
    if "failed" not in _outcomes:
        _passed.update(list(_ran))
    elif _ran and len(_failed) < _REQUEST["failures"]:
        _failed[nodeid] = list(_ran)
        _values[nodeid] = [(*function, text) for function, text in _seen.items()]


def pytest_sessionfinish() -> None:
    passed = [(line, 1) for line in list(_ran)] if _WHOLE else list(_passed.items())
    found = {"failed": _failed, "passed": passed, "values": _values}
    (_HERE / f"lines-{os.getpid()}.json").write_text(json.dumps(found))


if _WHOLE:
    _trace()
