"""Running one hook, and putting its failure into words."""

import codecs
import json
import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import Any

from policies.options.hooks import HOOK_FORMAT, Hook
from workers.processes.user_commands import Ran, run_user_command
from workers.text.wording import shortened

_SHELLS = frozenset({"sh", "bash", "dash", "zsh", ".", "source"})
_BEFORE_A_PROGRAM = frozenset({"", ";", "&&", "||", "|", "(", "exec", "then", "else", "do"})
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


async def run_hook(
    hook: Hook,
    event: Mapping[str, Any],
    cwd: Path,
    env: Mapping[str, str],
    files: Sequence[str] = (),
) -> Ran:
    # A shell would misread such a script, and could end with any code, 0 included.
    if script := next(filter(_is_from_windows, _scripts(hook.command, cwd, env)), None):
        return Ran(None, f"cannot run {script}: save it as UTF-8 without a BOM, with LF line ends")
    told = json.dumps({"version": HOOK_FORMAT, **event}) + "\n"
    return await run_user_command(
        hook.command, told, cwd=cwd, env=env, timeout=hook.timeout, arguments=files
    )


def complaint(hook: Hook, problem: str, errors: str) -> str:
    command, said = (" ".join(one.split()) for one in (hook.command, errors))
    return f"The hook `{shortened(command, 80)}` {problem}. {shortened(said, 300)}".strip()


def _scripts(command: str, cwd: Path, env: Mapping[str, str]) -> Iterator[Path]:
    """The files that the command runs by their path, or hands to a shell."""
    words = shlex.shlex(command, posix=True, punctuation_chars=True)
    words.whitespace_split, before = True, ""
    with suppress(ValueError):
        for word in words:
            path = os.path.expanduser(Template(word).safe_substitute(env))
            if os.path.basename(before) in _SHELLS or (before in _BEFORE_A_PROGRAM and "/" in path):
                yield cwd / path
            before = word


def _is_from_windows(script: Path) -> bool:
    with suppress(OSError, ValueError):
        if script.is_file():
            with script.open("rb") as file:
                first = file.readline(1_000)
            return first.startswith(_MARKS) or bool(re.fullmatch(rb"[^\0]*\r\n", first))
    return False
