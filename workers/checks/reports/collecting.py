"""Getting a per-test report out of a check, however its runner is launched."""

import asyncio
import os
import re
import shlex
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Self

from wcmatch import glob

from workers.checks.launching import Launch, launches
from workers.checks.reports.documents import MAX_REPORT_BYTES, read_jest, read_junit, read_report
from workers.checks.reports.ledger import Ledger
from workers.checks.reports.printed import (
    CargoReader,
    GoReader,
    NodeReader,
    Reader,
    TotalsReader,
    UnittestReader,
)

# pytest fills in this variable where it is set: inside a test that itself runs pytest. So such a
# run reports to some other file.
_PIPE = "pytest$PYTEST_CURRENT_TEST.xml"
_OWN_JUNIT = re.compile(r"--junit-?xml[= ](\S+)")


class Collector:
    """Lives for one run of one check: `command` is what to run, and `finish` fills the ledger."""

    def __init__(
        self, root: Path, temp: Path, command: str, ledger: Ledger, junit: tuple[str, ...]
    ):
        self._root, self._command, self._ledger = root, command, ledger
        self._launches = launches(root, command)
        self._folder = Path(tempfile.mkdtemp(prefix="report-", dir=temp))
        self._totals = TotalsReader()
        self._readers: list[Reader] = [
            self._totals,
            *(read(ledger) for read in (NodeReader, CargoReader, GoReader, UnittestReader)),
        ]
        said = "\n".join(" ".join(one.words) for one in self._launches)
        self._globs = [*junit, *map(glob.escape, _OWN_JUNIT.findall(said))]
        self._stale = self._junit_files()
        self._piped = bytearray()

    def __enter__(self) -> Self:
        # A pipe, since a check can run pytest several times and each would overwrite a file.
        os.mkfifo(self._folder / _PIPE)
        self._pipe = os.open(self._folder / _PIPE, os.O_RDWR | os.O_NONBLOCK)
        asyncio.get_running_loop().add_reader(self._pipe, self._drain)
        return self

    def __exit__(self, *_: object) -> None:
        asyncio.get_running_loop().remove_reader(self._pipe)
        os.close(self._pipe)
        shutil.rmtree(self._folder, ignore_errors=True)

    def command(self, timeout: float, pytest_flags: str) -> str:
        report = shlex.quote(f"--junitxml={self._folder / _PIPE}")
        flags = (
            f"{report} -o junit_family=xunit1 -o faulthandler_timeout={timeout / 3:g} "
            f"--tb=short --continue-on-collection-errors --maxfail=0 {pytest_flags}"
        )
        steps = ["unset NODE_TEST_CONTEXT PYTEST_CURRENT_TEST", _extend("PYTEST_ADDOPTS", flags)]
        if any(one.words[:2] == ("go", "test") for one in self._launches):
            steps.append(_extend("GOFLAGS", "-v -count=1"))
        return "; ".join([*steps, self._command + self._appended()])

    def feed(self, line: str) -> None:
        for reader in self._readers:
            reader.feed(line)

    def finish(self) -> None:
        while self._drain():
            pass
        documents = [b"<?xml" + one for one in bytes(self._piped).split(b"<?xml")[1:]]
        fresh = [
            file for file, stamp in self._junit_files().items() if self._stale.get(file) != stamp
        ]
        for document in documents or map(read_report, fresh):
            read_junit(document, self._ledger)
        if launch := self._only_launch():
            read_jest(read_report(self._folder / "tests.json"), launch.program, self._ledger)
        if (totals := self._totals).runner and not self._ledger.runner:
            self._ledger.record_counts(
                totals.runner, passed=totals.passed, failed=totals.failed, skipped=totals.skipped
            )

    def _drain(self) -> bool:
        with suppress(BlockingIOError):
            chunk = os.read(self._pipe, 1 << 16)
            self._piped += chunk[: MAX_REPORT_BYTES - len(self._piped)]
            return len(self._piped) < MAX_REPORT_BYTES
        return False

    def _only_launch(self) -> Launch | None:
        """The runner that gets any words added to the command, where there is just one."""
        if len(self._launches) not in (1, 2) or re.search(r"[;&|<>#\n()]", self._command):
            return None
        first, *inner = self._launches
        if inner and first.program not in ("npm", "pnpm", "yarn", "bun"):
            return None
        return inner[0] if inner else first

    def _appended(self) -> str:
        launch = self._only_launch()
        file = shlex.quote(f"--outputFile={self._folder}/tests.json")
        flags = launch and {
            "jest": f"--json {file}",
            "vitest": f"--run --reporter=default --reporter=json {file}",
            "unittest": "-v",
        }.get(launch.program)
        if not flags:
            return ""
        first = self._launches[0]
        return f" -- {flags}" if first.program == "npm" and "--" not in first.words else f" {flags}"

    def _junit_files(self) -> dict[Path, int]:
        found = glob.glob(self._globs, flags=glob.GLOBSTAR | glob.BRACE, root_dir=self._root)
        files = [(self._root / name).resolve() for name in sorted(found)]
        inside = [one for one in files if one.is_relative_to(self._root) and one.is_file()]
        return {file: file.stat().st_mtime_ns for file in inside}


def _extend(variable: str, flags: str) -> str:
    return f'export {variable}="${{{variable}:-}} "{shlex.quote(flags)}'
