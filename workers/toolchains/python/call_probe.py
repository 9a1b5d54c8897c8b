"""Calls a function again, in a fork, whenever the project's tests or examples call it.

A fork has the very objects that the test made, so nothing need be copied or pickled, and what
the call does to them is lost with it. This is copied into the sandbox, where a private tree's
functions are decorated with `watch`. It answers `plan.json` beside its copy with `calls.jsonl`.
"""

from __future__ import annotations

import dis
import functools
import hashlib
import inspect
import io
import itertools
import json
import os
import random
import signal
import sys
import time
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from workers.toolchains.python import call_values as values
else:
    import ganger_call_values as values

_HERE = os.path.dirname(os.path.abspath(__file__))
_CALLS_A_TEST = 30
_MAX_HANGS = 1
_YIELDED = 50
_TEXT_CHARS = 20_000
_WRITING = os.O_WRONLY | os.O_RDWR
_EFFECTS = (
    *("subprocess.", "shutil.", "socket.connect", "socket.bind", "socket.send", "sqlite3.connect"),
    *("os.remove", "os.rename", "os.mkdir", "os.rmdir", "os.ch", "os.link", "os.symlink"),
    *("os.truncate", "os.utime", "os.system", "os.exec", "os.fork", "os.posix_spawn", "os.kill"),
)
_ACCIDENTS = (TypeError, AttributeError, LookupError, NameError, ArithmeticError, ValueError)
# Tests replace these with fakes.
_fork, _wait = os.fork, os.waitpid  # noqa: TID251
_exit, _now, _open = os._exit, time.monotonic, os.open

with open(os.path.join(_HERE, "plan.json")) as _file:
    _PLAN = json.load(_file)
_functions: dict[str, Callable[..., Any]] = {}
_counts: Counter[tuple[str, ...]] = Counter()
_spent: dict[str, float] = {}
_is_fork = False


def watch(key: str) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        _functions[key] = function

        @functools.wraps(function)
        def watched(*positional: Any, **named: Any) -> Any:
            if not _is_fork:
                with suppress(Exception):
                    _notice(key, positional, named)
            return function(*positional, **named)

        @functools.wraps(function)
        async def awaited(*positional: Any, **named: Any) -> Any:
            return await watched(*positional, **named)

        @functools.wraps(function)
        def yielding(*positional: Any, **named: Any) -> Any:
            return (yield from watched(*positional, **named))

        if inspect.iscoroutinefunction(function):
            return awaited
        return yielding if inspect.isgeneratorfunction(function) else watched

    return decorate


def _count(*what: str) -> int:
    _counts[what] += 1
    return _counts[what]


def _notice(key: str, positional: tuple[Any, ...], named: dict[str, Any]) -> None:
    test = os.environ.get("PYTEST_CURRENT_TEST", "").rpartition(" (")[0]
    if (ordinal := _count(key, test)) > _CALLS_A_TEST * (1 if test else 100):
        return
    given = inspect.signature(_functions[key]).bind(*positional, **named).arguments
    for target in _PLAN["targets"].get(key, ()):
        signature = inspect.signature(_functions[target])
        arguments = {name: one for name, one in given.items() if name in signature.parameters}
        arguments = {**_PLAN["samples"][target], **arguments}
        arguments = {name: arguments[name] for name in signature.parameters if name in arguments}
        # The same call on the other version, even if that makes more calls or fewer.
        said = f"{key} {target} {test} {values.outline(arguments, 4, exact=True)}"
        call = hashlib.sha256(f"{said} {_count(said)}".encode(errors="replace")).hexdigest()[:16]
        wanted = _wanted(call, target, arguments)
        if wanted == []:
            continue
        facts = {"call": call, "watched": key, "target": target, "test": test, "ordinal": ordinal}
        began = _now()
        status = _in_fork(functools.partial(_try_all, facts, arguments, wanted))
        _counts["hangs", target] += bool(status)
        _spent[target] = _spent.get(target, 0) + _now() - began


def _wanted(call: str, target: str, arguments: dict[str, Any]) -> list[str] | None:
    """The variations to try, where the empty one is the call as it is. None is all."""
    if _counts["hangs", target] >= _MAX_HANGS:
        return []
    if _PLAN["calls"] is not None:
        return list(_PLAN["calls"].get(call, ()))
    if _spent.get(target, 0) > _PLAN["seconds"]:
        return []
    most, shape = _PLAN["most"][target], values.outline(arguments, 3, exact=False)
    if _count("value", target, shape, values.outline(arguments, 4, exact=True)) > 1:
        return []
    # Inputs of one shape mostly take one path, so the budget is kept for others.
    alike = _count("shape", target, shape)
    if alike <= 2 and _count("varied", target) <= most // 4:
        return None
    return [""] if alike <= most // 4 and _count("tried", target) <= most else []


def _in_fork(work: Callable[[], int | None]) -> int:
    global _is_fork
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        child = _fork()
    if child:
        return _wait(child, 0)[1]
    try:
        _is_fork = True
        _exit(work() or 0)
    finally:
        _exit(0)


def _try_all(facts: dict[str, Any], arguments: dict[str, Any], wanted: list[str] | None) -> int:
    _detach()
    function = _functions[facts["target"]]
    bound = inspect.BoundArguments(inspect.signature(function), arguments)
    bound.apply_defaults()
    words = _PLAN["words"][facts["target"]]
    possible = {"": True, **values.variations(bound.signature, bound.arguments, words)}
    report = _open(os.path.join(_HERE, "calls.jsonl"), os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for variation in (one for one in possible if wanted is None or one in wanted):
        row = {**facts, "variation": variation, "sure": possible[variation]}
        status = _in_fork(functools.partial(_try, function, bound, row, report))
        if os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGPROF:
            _write(report, {**row, "end": "hung"})
            if _PLAN["calls"] is not None:
                return 1
    return 0


def _detach() -> None:
    """A fork shares the test's open files and connections, which it must not read or write."""
    sys.settrace(None)
    sys.setprofile(None)
    nothing = _open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        os.dup2(nothing, descriptor)
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)


def _try(function: Any, bound: inspect.BoundArguments, row: dict[str, Any], report: int) -> None:
    def refuse_effects(event: str, details: tuple[Any, ...]) -> None:
        if event.startswith(_EFFECTS) or (event == "open" and details[2] & _WRITING):
            _exit(0)

    sys.addaudithook(refuse_effects)
    signal.setitimer(signal.ITIMER_REAL, _PLAN["cpu_seconds"] * 6)
    arguments = bound.arguments
    exec(row["variation"], {}, arguments)
    literal = values.is_literal(dict(arguments))
    shown = {name: values.render(one, 4, 1)[:300] for name, one in arguments.items()}
    if literal:
        shown = {name: repr(one) for name, one in arguments.items()}
    row = {**row, "arguments": shown, "literal": literal, "module": function.__module__}
    before = values.state(arguments)
    sys.stdout = printed = io.StringIO()
    random.seed(0)
    seeded = random.getstate()
    # A suite may turn warnings into errors, which its users do not.
    warnings.simplefilter("ignore")
    signal.setitimer(signal.ITIMER_PROF, _PLAN["cpu_seconds"])
    try:
        result = _finish(function(*bound.args, **bound.kwargs))
        signal.setitimer(signal.ITIMER_PROF, 0)
        row.update(end="returned", text=values.render(result)[:_TEXT_CHARS])
    except (Exception, SystemExit) as error:
        signal.setitimer(signal.ITIMER_PROF, 0)
        row.update(_raised(error))
    row["by_chance"] = random.getstate() != seeded
    after = values.state(arguments)
    pairs = ((path, before.get(path), after.get(path, "gone")) for path in {**before, **after})
    effects = {path: new for path, old, new in pairs if old != new and "?" not in (old, new)}
    if "?" in (*before.values(), *after.values()):
        effects = {path: new for path, new in effects.items() if path in before and path in after}
    if printed.getvalue():
        effects["what it prints"] = repr(printed.getvalue()[:_TEXT_CHARS])
    _write(report, {**row, "effects": dict(itertools.islice(effects.items(), 200))})


def _finish(result: Any) -> Any:
    if inspect.iscoroutine(result):
        import asyncio

        return asyncio.run(result)
    lazy = inspect.isgenerator(result) or type(result) in (map, filter, zip)
    return list(itertools.islice(result, _YIELDED)) if lazy else result


def _raised(error: BaseException) -> dict[str, Any]:
    *_, last = steps = list(_steps(error.__traceback__))
    # What a `raise` or an `assert` says is a decision, and no crash.
    meant = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    crashed = isinstance(error, RecursionError) or (isinstance(error, _ACCIDENTS) and not meant)
    return {
        "end": "crashed" if crashed else "raised",
        "error": type(error).__name__,
        "text": "".join(traceback.format_exception_only(type(error), error)).strip()[:500],
        "frames": [(one.tb_frame.f_code.co_filename, one.tb_lineno) for one in steps[-30:]],
    }


def _steps(step: Any) -> Iterator[Any]:
    while step:
        yield step
        step = step.tb_next


def _write(report: int, row: dict[str, Any]) -> None:
    os.write(report, json.dumps(row).encode() + b"\n")
