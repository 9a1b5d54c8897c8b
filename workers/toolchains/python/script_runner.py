"""Runs `script.py` beside its copy, and writes `report.json`: the lines run, and how it ended.

It is copied into the sandbox, and its arguments are the files whose lines to note.
"""

from __future__ import annotations

import dis
import json
import os
import sys
import threading
import traceback
from typing import Any

_HERE = os.path.dirname(os.path.abspath(__file__))


def _main(paths: list[str]) -> int:
    wanted = {os.path.realpath(one): one for one in paths}
    named: dict[str, str | None] = {}
    lines: dict[str, set[int]] = {one: set() for one in paths}

    def trace(frame: Any, event: str, _: Any) -> Any:
        file = frame.f_code.co_filename
        if file not in named:
            named[file] = wanted.get(os.path.realpath(file))
        if (path := named[file]) and event == "line":
            lines[path].add(frame.f_lineno)
        return trace if path else None

    with open(os.path.join(_HERE, "script.py"), encoding="utf-8") as file:
        source = file.read()
    report: dict[str, Any] = {}
    sys.argv, sys.path[0] = ["-"], ""
    threading.settrace(trace)
    sys.settrace(trace)
    try:
        exec(compile(source, "<stdin>", "exec"), {"__name__": "__main__"})
    except BaseException as error:
        sys.settrace(None)
        if not isinstance(error, SystemExit) or error.code:
            report = _failure(error)
    sys.settrace(None)
    report["lines"] = {path: sorted(ran) for path, ran in lines.items()}
    with open(os.path.join(_HERE, "report.json"), "w") as file:
        json.dump(report, file)
    return int("error" in report)


def _failure(error: BaseException) -> dict[str, Any]:
    last: Any = error.__traceback__
    traceback.print_exception(type(error), error, last.tb_next)
    while last.tb_next:
        last = last.tb_next
    code = last.tb_frame.f_code
    return {
        "error": type(error).__name__,
        "in_script": code.co_filename in ("<stdin>", __file__),
        "raised": dis.opname[code.co_code[last.tb_lasti]] == "RAISE_VARARGS",
    }


if __name__ == "__main__":
    sys.exit(_main(sys.argv[1:]))
