"""Running a command that the user has configured, outside the sandbox."""

import asyncio
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any, NamedTuple

from workers.processes.children import running_child

_MAX_ERROR_BYTES = 8_000


class Ran(NamedTuple):
    exit_code: int | None
    problem: str
    """Empty if it succeeded. Otherwise, words that follow the command's name."""
    errors: str = ""


async def run_user_command(
    command: str,
    stdin: str,
    *,
    cwd: Path,
    env: Mapping[str, str],
    timeout: float,
    arguments: Sequence[str] = (),
    stdout: int = DEVNULL,
    may_leave: bool = False,
) -> Ran:
    shell = ("/bin/sh", "-c", command, "sh", *arguments)
    # A file, since a pipe would stay open for as long as anything that the command has started.
    with tempfile.TemporaryFile() as errors:
        options: dict[str, Any] = {
            "stdin": PIPE,
            "stdout": stdout,
            "stderr": errors,
            "cwd": cwd,
            "env": env,
        }
        try:
            async with (
                running_child(*shell, may_leave=may_leave, **options) as child,
                asyncio.timeout(timeout),
            ):
                await child.communicate(stdin.encode(errors="replace"))
        except TimeoutError:
            return Ran(None, f"was stopped after {timeout:g} s")
        except (OSError, ValueError) as error:
            return Ran(None, f"did not start: {error}")
        errors.seek(0)
        said, code = (
            errors.read(_MAX_ERROR_BYTES).decode(errors="replace").strip(),
            child.returncode,
        )
    return Ran(code, f"exited with {code}" * bool(code), said)
