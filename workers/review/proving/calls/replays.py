"""A script that makes one recorded call again, and needs nothing of ganger."""

import ast
from collections.abc import Mapping

from workers.review.proving.calls.recording import Call
from workers.review.proving.calls.targets import Target

MAX_SCRIPT_CHARS = 6_000

_DIRECT = "{imports}from {module} import {name}\n\nprint({call})\n"
_INSIDE = """\
{imports}import contextlib, gc, inspect, itertools, os, sys, traceback, warnings

calls = itertools.count(1)

def replay(frame, event, _):
    code = frame.f_code
    if event != "call" or code.co_name != {short!r} or not code.co_filename.endswith({file!r}):
        return
    named = {{f.__qualname__: f for f in gc.get_objects() if type(f) is type(replay)
             and f.__code__.co_filename == code.co_filename and not hasattr(f, "__wrapped__")}}
    if named[{watched!r}].__code__ is code and next(calls) == {ordinal}:
        function = named[{target!r}]
        given = inspect.signature(function).bind_partial(**{samples!r})
        given.apply_defaults()
        given.arguments.update({{name: frame.f_locals[name] for name in {names!r}}})
        exec({variation!r}, {{}}, given.arguments)
        warnings.simplefilter("ignore")
        try:
            print({call}, file=sys.__stdout__, flush=True)
        except Exception:
            traceback.print_exc(file=sys.__stderr__)
            os._exit(1)
        os._exit(0)

sys.setprofile(replay)
{driver}
sys.exit("The call was not reached.")
"""
_BY_TEST = 'import pytest\npytest.main(["-qqs", {test!r}])'
_BY_EXAMPLE = """\
names = {{"__name__": "__main__"}}
for statement in {statements!r}:
    with contextlib.suppress(BaseException):
        exec(statement, names)"""


def written(target: Target, arguments: Mapping[str, str]) -> str:
    """The call as code would have it."""
    given = target.new.args
    by_place = [one.arg for one in (*given.posonlyargs, *given.args * bool(given.vararg))]
    marks = dict.fromkeys(by_place, "")
    marks |= {one.arg: mark for one, mark in ((given.vararg, "*"), (given.kwarg, "**")) if one}
    parts = (
        f"{marks.get(name, f'{name}=')}{value}"
        for name, value in arguments.items()
        if name not in ("self", "cls") and not (marks.get(name) and value in ("()", "{}"))
    )
    return f"{target.name}({', '.join(parts)})"


def runs_a_test(script: str) -> bool:
    return _BY_TEST.partition("(")[0] in script


def replay(
    call: Call, watched: Target, target: Target, examples: Mapping[str, list[str]]
) -> str | None:
    """It fails where the call raises. None if no script of a readable size can reach the call."""
    is_async = isinstance(target.new, ast.AsyncFunctionDef)
    yields = any(isinstance(one, ast.Yield | ast.YieldFrom) for one in ast.walk(target.new))
    imports = "import asyncio\n" * is_async
    finish = (
        "asyncio.run({})" if is_async else "[x for _, x in zip(range(50), {})]" if yields else "{}"
    )
    if call.literal and "." not in target.name and not target.new.decorator_list:
        made = finish.format(written(target, call.arguments))
        script = _DIRECT.format(imports=imports, module=call.module, name=target.name, call=made)
    elif call.test:
        script = _INSIDE.format(
            imports=imports,
            short=watched.new.name,
            file=watched.path.rpartition("/")[2],
            watched=watched.name,
            target=target.name,
            ordinal=call.ordinal,
            names=[name for name in target.parameters if name in watched.parameters],
            samples=target.samples if watched is not target else {},
            variation=call.variation,
            call=finish.format("function(*given.args, **given.kwargs)"),
            driver=_BY_EXAMPLE.format(statements=examples[call.test])
            if call.test in examples
            else _BY_TEST.format(test=call.test),
        )
    else:
        return None
    return script if len(script) <= MAX_SCRIPT_CHARS else None
