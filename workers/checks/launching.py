"""What a check's command starts, followed through package scripts, Makefiles and shell scripts."""

import re
from pathlib import Path

from workers.files.lines import read_text
from workers.runners.commands import SHELLS, Launch, simple_commands
from workers.toolchains import every, toolchains

MAX_DEPTH = 5
_STOPS_EARLY = re.compile(r"-[qvs]*x[qvs]*|-b|--(exitfirst|bail|maxfail)(=[1-9]\d*)?|--?failfast")
_IDLE = frozenset({"echo", "printf", "tee", "cat", "rm", "true", "exit", "fi", "done"})


def launches(root: Path, command: str) -> list[Launch]:
    found: dict[Launch, None] = {}
    level = list(simple_commands(command))
    for _ in range(MAX_DEPTH):
        fresh = [one for one in level if one not in found]
        found |= dict.fromkeys(fresh)
        level = [
            inner
            for one in fresh
            for inner in simple_commands(_body(root, one), one.folder, direct=False)
        ]
    return list(found)


def only_runner(command: str, started: list[Launch]) -> tuple[Launch, str] | None:
    """The one launch that gets any words added to the command, and what must precede them."""
    if len(started) not in (1, 2) or re.search(r"[;&|<>#\n()]", command):
        return None
    first, *inner = started
    marks = [mark for one in toolchains() if (mark := one.forwarding(first)) is not None]
    return None if inner and not marks else (started[-1], "".join(marks))


def hidden_by_failure(root: Path, command: str) -> str:
    """How a failing test keeps the rest of a check from counting, if it does."""
    for launch in filter(runs_tests, launches(root, command)):
        if flag := next(filter(_STOPS_EARLY.fullmatch, launch.words), None):
            return f"with `{flag}` it stops at the first failure. Leave that out"
        if launch.words[:2] == ("cargo", "test") and "--no-fail-fast" not in launch.words:
            return "it stops at the first test program that fails. Add --no-fail-fast"
    later = _after_tests(root, command, "", MAX_DEPTH)
    return later and f"a failing test hides what `{later}` says. Give that its own --check"


def _after_tests(root: Path, command: str, folder: str, depth: int) -> str:
    tested = False
    for launch in simple_commands(command, folder):
        if tested and launch.program not in _IDLE:
            return " ".join(launch.words)
        body = _body(root, launch) if depth else ""
        if inner := body and _after_tests(root, body, launch.folder, depth - 1):
            return inner
        tested |= any(map(runs_tests, launches(root / launch.folder, body) if body else [launch]))
    return ""


def runs_tests(launch: Launch) -> bool:
    return launch.program in every("test_runners") or "test" in launch.words[1:2]


def is_shell_script(root: Path, path: str) -> bool:
    shebang = re.match(r"#!.*\b(ba|da|z)?sh\b", read_text(root, path))
    return path.endswith((".sh", ".bash")) or bool(shebang)


def _body(root: Path, launch: Launch) -> str:
    """The commands that `launch` goes on to run, as far as the tree's files say."""
    folder = (root / launch.folder).resolve()
    if not folder.is_relative_to(root.resolve()):
        return ""
    for toolchain in toolchains():
        if body := toolchain.commands_behind(root, launch):
            return body
    if launch.program in SHELLS and "-c" in launch.words:
        return next(iter(launch.operands), "")
    if launch.script and (launch.program in SHELLS or is_shell_script(root, launch.script)):
        return read_text(root, launch.script)
    return ""
