"""Whether a model's reproduction proves its finding."""

import posixpath
import shlex
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from pydantic import Field, ValidationError

from policies.frozen import Frozen
from workers.checks.coverage import lines_run
from workers.checks.protection import Protection, is_test_file
from workers.review.evidence import Proof, Reproduction
from workers.review.proving.checks import Suite
from workers.review.proving.pair import Function, Lines, Pair, Spot
from workers.review.proving.scripts import (
    PLUGINS,
    SECONDS,
    as_command,
    interpreter,
    without_paths,
)
from workers.review.proving.showing import running
from workers.review.proving.sides import Content, Side
from workers.runners.junit import read_report
from workers.runners.results import CheckResult
from workers.runners.toolchain import Selection

RUNS = 2
_OUTPUT_CHARS = 1_500


class _Report(Frozen):
    lines: dict[str, set[int]] = Field(default_factory=dict)
    error: str = ""
    in_script: bool = False
    raised: bool = False


class _Run(NamedTuple):
    passed: bool
    output: str
    slip: bool = False
    """It went wrong in a way that says nothing about the project's code."""
    refused: bool = False
    """The project's code raised an error on purpose."""
    lines: Lines | None = None
    command: str = ""
    """What runs the test that failed."""


@dataclass
class Reproducer:
    pair: Pair
    suites: list[Suite]

    def function_at(self, spot: Spot) -> Function | None:
        def holds(one: Function) -> bool:
            span = one.old if spot.side == "old" else one.new
            return bool(span and one.path == spot.path and span.first <= spot.line <= span.last)

        return next(filter(holds, self.pair.functions), None)

    async def judge(self, spot: Spot, given: Reproduction) -> Proof | str:
        """The proof, or why this is none."""
        if given.path and (why := self._misplaced(given.path)):
            return why
        function = self.function_at(spot)
        is_new = bool(self.new_code(spot))
        for turn in range(RUNS):
            after = await self._run(self.pair.head, given)
            if after.passed:
                return "It passes on the changed code."
            if after.slip:
                return f"It fails by a fault of its own:\n{after.output}"
            if not turn and not self._exercises(function, await self._lines(given, after)):
                return f"It does not run the changed code:\n{after.output}"
            before = await self._run(self.pair.base, given)
            if not before.passed and not is_new:
                return f"It also fails on the code before the change:\n{before.output}"
            if not before.passed and after.refused:
                return f"The new code refuses that input on purpose:\n{after.output}"
        said = (before.output or "passed") if before.passed else "The code is not there yet."
        command = await self._command(given, after)
        return Proof(command=command, test=given.code, base_output=said, head_output=after.output)

    def new_code(self, spot: Spot) -> str:
        """The function or else the file that the spot is in, if the base does not have it."""
        function = self.function_at(spot)
        for edit in (one for one in self.pair.edits if one.path == spot.path):
            text = edit.after or ""
            if function and function.old is None:
                return "\n".join(text.split("\n")[function.new.first - 1 : function.new.last])
            if not function and edit.diff.status == "added":
                return text
        return ""

    def _misplaced(self, path: str) -> str:
        inside = posixpath.normpath(path) == path and not path.startswith(("/", "../", ".git/"))
        taken = path in self.pair.base.files or path in self.pair.head.files
        if not (inside and path.isprintable() and is_test_file(path)) or taken:
            return f"{path} is not the path of a new test file."
        return f"{path} sets up the checks." * Protection().is_fixed(path)

    def _exercises(self, function: Function | None, ran: Lines) -> bool:
        """The function that the finding is in must run, or else something that has changed."""
        added = {one.path: one.added.keys() for one in self.pair.code}
        if function:
            return function.ran(ran)
        outside = (
            line
            for path, lines in added.items()
            for line in ran.get(path, set()).intersection(lines)
            if not any(one.holds(path, line) for one in self.pair.functions)
        )
        return any(one.ran(ran) for one in self.pair.functions) or any(outside)

    async def _run(self, side: Side, given: Reproduction) -> _Run:
        return await (self._run_test(side, given) if given.path else self._run_script(side, given))

    async def _run_script(self, side: Side, given: Reproduction) -> _Run:
        watched = [one.path for one in self.pair.code if one.path.endswith(".py")]
        with side.folder(PLUGINS / "script_runner.py") as folder:
            (folder / "script.py").write_bytes(given.code.encode(errors="replace"))
            words = shlex.join([str(folder / "ganger_script_runner.py"), *watched])
            command = f"{await interpreter(self.pair)} {words}"
            async with side.standing_in({}, tidy=True):
                done = await side.box.run(command, timeout=SECONDS, limit=_OUTPUT_CHARS)
            report = _Report()
            with suppress(ValidationError):
                report = _Report.model_validate_json(read_report(folder / "report.json"))
        output = without_paths([side], done.output).strip()
        if done.timed_out:
            output += f"\nIt was stopped after {SECONDS} s."
        checks = report.error in ("AssertionError", "SystemExit")
        # A wrong value, such as None, can also show in the script's own use of it.
        unknown = report.error in ("NameError", "SyntaxError", "ImportError", "ModuleNotFoundError")
        slip = not report.error or (report.in_script and unknown)
        refused = not checks and (report.raised or report.in_script)
        return _Run(not done.exit_code, output, slip, refused, report.lines)

    async def _run_test(self, side: Side, given: Reproduction) -> _Run:
        found, results = [], list[CheckResult]()
        for suite in self.suites:
            old = suite.before if side is self.pair.base else suite.after
            check = old.check
            part = (old.runner, Selection(files=[given.path], is_new=True))
            results.append(now := await side.run(check, _file(given), part=part))
            found += [(now, test) for test in now.tests if test not in old.tests]
        failing = {test for now, test in found if now.tests[test] == "failed"}
        lines = [x for now in results for f in now.failures if f.test in failing for x in f.lines]
        if not found:
            lines = ["The checks do not run it.", *(x for one in results for x in one.errors)]
        passed = not failing and any(now.tests[test] == "passed" for now, test in found)
        command = next((running(self.pair, *one) for one in found if one[1] in failing), "")
        return _Run(passed, "\n".join(lines)[:_OUTPUT_CHARS], slip=not failing, command=command)

    async def _lines(self, given: Reproduction, run: _Run) -> Lines:
        if run.lines is not None:
            return run.lines
        ran: dict[str, set[int]] = {}
        selection = Selection(files=[given.path], is_new=True)
        for old in (one.after for one in self.suites):
            async with self.pair.head.standing_in(_file(given), tidy=True) as checker:
                ran |= await lines_run(checker, old.check, (old.runner, selection)) or {}
        return ran

    async def _command(self, given: Reproduction, failed: _Run) -> str:
        if not given.path:
            return as_command(f"{await interpreter(self.pair)} -", given.code)
        writing = as_command(f"cat > {shlex.quote(given.path)}", given.code)
        return f"{writing}\n{failed.command}"


def _file(given: Reproduction) -> dict[str, Content]:
    return {given.path: Content(given.code.encode(errors="replace"))}
