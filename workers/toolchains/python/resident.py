"""A pytest plugin that stays once the tests are collected, and runs some of them on request.

It is copied into the sandbox and runs on the project's Python. A line in the pipe `asked` beside
its copy says that `request` is ready, and one in `answered` that `result` is. A request runs in a
fork, in which one file's functions have the code that is now on disk, so nothing of it lasts.
"""

from __future__ import annotations

import gc
import json
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

_HERE = Path(__file__).parent
_ROOT = (_HERE / "root").read_text()
_failure: dict[str, Any] = {}


def _is_first() -> bool:
    """A test may start a pytest of its own."""
    try:
        (_HERE / "claimed").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


_SERVES = _is_first()


@pytest.hookimpl(tryfirst=True)
def pytest_configure(config: Any) -> None:
    if _SERVES:
        config.option.dist, config.option.tx, config.option.numprocesses = "no", [], 0


def pytest_assertrepr_compare(op: str, left: object, right: object) -> None:
    if _SERVES and op == "==":
        words = [re.findall(r"\w+|\S", repr(one)[:600]) for one in (left, right)]
        _failure["likeness"] = SequenceMatcher(None, words[0], words[1], autojunk=False).ratio()


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: Any) -> None:
    if not _SERVES:
        return
    # A fork has no thread but its own, so what the others hold would never be released.
    if threading.active_count() > 1:
        os._exit(1)
    sys.settrace(None)
    items = {_name(one): one for one in session.items}
    functions: dict[str, list[FunctionType]] = {}
    for one in gc.get_objects():
        if type(one) is FunctionType:
            functions.setdefault(one.__code__.co_filename, []).append(one)
    by_path: dict[str, list[FunctionType]] = {}
    for file, some in functions.items():
        by_path.setdefault(_path(file), []).extend(some)
    gc.freeze()
    with open(_HERE / "asked") as asked, open(_HERE / "answered", "w", buffering=1) as answered:
        for _ in asked:
            request = json.loads((_HERE / "request").read_text())
            (result := _HERE / "result").write_text("")
            if not (child := os.fork()):  # noqa: TID251 (the sandbox owns it)
                try:
                    _swap(request["path"], by_path.get(request["path"], []), request["line"])
                    _run(request, [items[t] for t in request["tests"] if t in items], result)
                finally:
                    os._exit(0)
            os.waitpid(child, 0)
            answered.write("\n")
    os._exit(1)


def _path(file: str) -> str:
    return os.path.relpath(os.path.realpath(file), _ROOT)


def _name(item: Any) -> str:
    return f"{_path(str(item.fspath))}::{item.nodeid.partition('::')[2]}"


def _codes(code: CodeType) -> Iterator[CodeType]:
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield inner
            yield from _codes(inner)


def _swap(path: str, functions: list[FunctionType], line: int) -> None:
    """No function that starts after `line` has changed, though it may have moved."""
    if not functions:
        return
    source = Path(_ROOT, path).read_bytes()
    module = compile(source, functions[0].__code__.co_filename, "exec", dont_inherit=True)
    new = {(one.co_name, one.co_firstlineno): one for one in _codes(module)}
    for function in functions:
        name, first = function.__code__.co_name, function.__code__.co_firstlineno
        if first <= line and not name.startswith("<") and (name, first) in new:
            function.__code__ = new[name, first]


def _run(request: dict[str, Any], items: list[Any], result: Path) -> None:
    """Each test's line is begun before it runs, so that one which kills the fork is known."""
    for number in (signal.SIGALRM, signal.SIGPROF):
        signal.signal(number, signal.SIG_DFL)
    must_pass = set(request["must_pass"])
    with result.open("w") as file:
        for item, following in zip(items, [*items[1:], None]):  # noqa: B905
            print(
                json.dumps({"test": _name(item), "said": "It never ends."}), file=file, flush=True
            )
            signal.setitimer(signal.ITIMER_PROF, request["seconds"])
            signal.setitimer(signal.ITIMER_REAL, 4 * request["seconds"])
            _failure.clear()
            began, own = time.monotonic(), str(item.fspath)
            # pytest's own account of a failure takes longer than most tests.
            item.repr_failure = item._repr_failure_py = lambda e, own=own, **_: _note(e, own)
            passed = all(one.passed for one in runtestprotocol(item, False, following))
            facts = {"test": _name(item), "passed": passed, "seconds": time.monotonic() - began}
            print(json.dumps({**_failure, **facts}), file=file, flush=True)
            if not passed and _name(item) in must_pass:
                return


def _note(error: Any, test_file: str) -> str:
    if "said" not in _failure:
        _failure["said"] = error.type.__name__
        with suppress(Exception):
            _failure["said"] += f": {error.value}"[:300]
        frame = error.tb
        while frame and frame.tb_frame.f_code.co_filename != test_file:
            frame = frame.tb_next
        _failure["line"] = frame.tb_lineno if frame else 0
    return str(_failure["said"])
