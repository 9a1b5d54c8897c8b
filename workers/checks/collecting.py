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

from workers.checks.launching import launches, only_runner
from workers.runners.junit import MAX_REPORT_BYTES, read_junit, read_junit_file, read_report
from workers.runners.ledger import Ledger
from workers.runners.toolchain import Flags, Selection
from workers.sandbox.sandbox import Sandbox
from workers.toolchains import toolchains
from workers.toolkit.context import ToolContext

_PIPE, _REPORT = "junit.xml", "report"
# Whoever runs ganger from a test of its own must not make the project's runners think so.
_INHERITED = "NODE_TEST_CONTEXT PYTEST_CURRENT_TEST"
_OWN_JUNIT = re.compile(r"--junit-?xml[= ](\S+)")


class Collector:
    """Lives for one run of one check: `command` is what to run, and `finish` fills the ledger."""

    def __init__(self, context: ToolContext, command: str, ledger: Ledger) -> None:
        root, junit, box = context.root, context.options.checks.junit, context.service(Sandbox)
        self._root, self._seen_at, self._command, self._ledger = root, box.root, command, ledger
        self._launches = launches(root, command)
        self._folder = Path(tempfile.mkdtemp(prefix="report-", dir=box.temp))
        self._readers = [read for one in toolchains() for read in one.readers(ledger)]
        said = "\n".join(" ".join(one.words) for one in self._launches)
        unasked = (name for one in toolchains() for name in one.report_files(self._launches))
        self._globs = [*junit, *unasked, *map(glob.escape, _OWN_JUNIT.findall(said))]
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

    def command(
        self, timeout: float, flags: Flags, words: str, selection: Selection | None, runner: str
    ) -> str:
        wanted = [flags]
        for one in toolchains():
            wanted += (
                one.report_flags(self._launches, self._folder / _PIPE, timeout),
                one.watching(self._root, self._seen_at, self._launches, self._folder),
                one.selecting_flags(self._root, runner, selection) if selection else {},
            )
        exports = (_extend(*pair) for some in (*wanted[1:], flags) for pair in some.items())
        # A command that sets its own path would else go unwatched.
        command = re.sub(r"(?<![\w$])PYTHONPATH=(?=\S)", r'\g<0>"$PYTHONPATH":', self._command)
        command = command if any("PYTHONPATH" in some for some in wanted) else self._command
        command += self._appended(words, selection)
        return "; ".join([f"unset {_INHERITED}", *exports, command])

    def feed(self, line: str) -> str:
        """Returns the line as a person would want to read it."""
        meanings = [read(line) for read in self._readers]
        return next((one for one in meanings if one is not None), line)

    def finish(self) -> None:
        while self._drain():
            pass
        if len(self._piped) >= MAX_REPORT_BYTES:
            self._ledger.fault = f"its report is over {MAX_REPORT_BYTES >> 20} MiB"
        else:
            for document in bytes(self._piped).split(b"<?xml")[1:]:
                read_junit(b"<?xml" + document, self._ledger)
        for file, stamp in self._junit_files().items():
            if self._stale.get(file) != stamp:
                read_junit_file(file, self._ledger)
        if runner := only_runner(self._command, self._launches):
            for one in toolchains():
                one.read_report(runner[0], read_report(self._folder / _REPORT), self._ledger)
        self._ledger.close()

    def loaded(self) -> str:
        notes = (read_report(file)[:300] for file in self._folder.glob("loaded-*"))
        return "; ".join(sorted({one.decode(errors="replace") for one in notes})[:5])

    def _drain(self) -> bool:
        with suppress(BlockingIOError):
            chunk = os.read(self._pipe, 1 << 16)
            self._piped += chunk[: MAX_REPORT_BYTES - len(self._piped)]
            return len(self._piped) < MAX_REPORT_BYTES
        return False

    def _appended(self, more: str, selection: Selection | None) -> str:
        if (runner := only_runner(self._command, self._launches)) is None:
            return ""
        words = [t.report_arguments(runner[0], self._folder / _REPORT) for t in toolchains()]
        words.append(more)
        words += [t.selecting_arguments(runner[0], selection) for t in toolchains() if selection]
        return " ".join([runner[1], *filter(None, words)]) if any(words) else ""

    def _junit_files(self) -> dict[Path, int]:
        found = glob.glob(self._globs, flags=glob.GLOBSTAR | glob.BRACE, root_dir=self._root)
        files = [(self._root / name).resolve() for name in sorted(found)]
        inside = [one for one in files if one.is_relative_to(self._root) and one.is_file()]
        return {file: file.stat().st_mtime_ns for file in inside}


def _extend(variable: str, words: str) -> str:
    if variable.endswith(("_DIR", "_FILE", "_COVERAGE")):
        return f"export {variable}={shlex.quote(words)}"
    between = (
        os.pathsep if variable.endswith("PATH") else ";" if variable == "TOX_OVERRIDE" else " "
    )
    return f'export {variable}="${{{variable}:+${variable}{between}}}"{shlex.quote(words)}'
