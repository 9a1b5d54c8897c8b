"""Which of the project's lines a check runs, by the toolchain's own means."""

import re
import shutil
import tempfile
from pathlib import Path

from workers.checks.launching import launches
from workers.checks.running import Checker
from workers.runners.results import Check
from workers.runners.toolchain import Selection
from workers.toolchains import toolchains

Lines = dict[str, set[int]]

_CONVERSION_SECONDS = 60


async def lines_run(
    checker: Checker,
    check: Check,
    part: tuple[str, Selection] | None = None,
    timeout: float | None = None,
) -> Lines | None:
    """By path. None where the project's tools cannot tell. This run has no say in any verdict."""
    box, found = checker.box, Lines()
    started = launches(checker.root, check.command)
    folder = Path(tempfile.mkdtemp(prefix="coverage-", dir=box.temp))
    try:
        for toolchain in toolchains():
            if (covering := toolchain.covering(box.root, started, folder)) is None:
                continue
            command = re.sub(covering.unwanted, "", check.command)
            await checker.run(
                Check(name=check.name, command=command),
                timeout=timeout,
                flags=covering.flags,
                words=covering.words,
                part=part,
            )
            if covering.afterwards:
                await box.run(covering.afterwards, timeout=_CONVERSION_SECONDS, cwd=checker.root)
            for name, lines in toolchain.covered(checker.root, checker.places, folder):
                if path := checker.places.resolve(name):
                    found.setdefault(path, set()).update(lines)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
    return {path: lines for path, lines in found.items() if lines} or None
