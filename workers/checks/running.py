"""Running checks in an agent's sandbox."""

import re
from collections.abc import Callable, Iterable

from workers.checks.collecting import Collector
from workers.checks.detection import find_checks
from workers.checks.launching import hidden_by_failure
from workers.checks.missing import cause_of, diagnose
from workers.checks.protection import is_test_file
from workers.checks.tolerance import excusing
from workers.git.inventory import list_files
from workers.processes.threads import to_the_end
from workers.runners.distilling import Distiller, clean
from workers.runners.items import ItemReader
from workers.runners.ledger import Ledger
from workers.runners.places import Places
from workers.runners.results import Check, CheckResult
from workers.runners.toolchain import Flags, Selection
from workers.sandbox.sandbox import Finished, Sandbox
from workers.toolchains import every, toolchains
from workers.toolkit.context import ToolContext
from workers.trees.ignored import is_output
from workers.trees.private import modified, put_back

_PROBE_SECONDS = 30
_FLOOD_BYTES = 5_000_000
_STACK_LINE = re.compile(r'File ".*", line \d+ in \S+\s*\Z')


class Terms:
    """What an agent's own `verify` goes by, where a job will judge it by more than the config."""

    def __init__(self, context: ToolContext) -> None:
        self.commands: tuple[str, ...] = ()
        self.allows: Callable[[str], bool] = lambda test: False
        self.caveat: Callable[[], str] = str
        """Why a pass would not count just now."""


class Checker:
    """Make one when the tree is as it should be checked: it lists the files once.

    A `strict` one is for a private tree that nobody edits. It undoes what a check does to the
    source, and does not count that check as passed.
    """

    def __init__(self, context: ToolContext, *, strict: bool = False) -> None:
        self._context, self._strict = context, strict
        self.root, self.box = context.root, context.service(Sandbox)
        self._terms = context.service(Terms)
        self.places = Places(list_files(context.git), (context.root, context.tree.origin))

    async def find(self, commands: Iterable[str] = ()) -> tuple[Check, ...]:
        """The checks that `commands` name, else the configured ones, else the detected ones."""
        commands = tuple(commands) or self._terms.commands or self._context.options.checks.commands
        checks = find_checks(self._context.root, sorted(self.places.files), commands)
        for toolchain in toolchains():
            checks = tuple([await toolchain.settle(one, self._works) for one in checks])
        return checks

    async def verify(self, checks: Iterable[Check]) -> list[CheckResult]:
        """The results up to the first failure that is not tolerated."""
        results = []
        for check in checks:
            results.append(excusing(await self.run(check), self._terms.allows))
            if not results[-1].passed:
                break
        return results

    async def run(
        self,
        check: Check,
        *,
        timeout: float | None = None,
        flags: Flags | None = None,
        words: str = "",
        part: tuple[str, Selection] | None = None,
    ) -> CheckResult:
        """`words` are for the runner. `part` is its name, and the tests that are enough."""
        timeout = timeout or self._context.options.checks.timeout
        result = await self._run(check, timeout, flags or {}, words, part)
        if any(one.refuses_flags(line) for one in toolchains() for line in result.errors):
            result = await self._run(check, timeout, None, "", None)
        if self._strict and (rewritten := await to_the_end(self._undo_rewrites)):
            fault = f"it changes {rewritten[0]}, so what it checked is not what would be delivered"
            return result.model_copy(update={"fault": fault, "rewritten": tuple(rewritten)})
        return result

    def _undo_rewrites(self) -> list[str]:
        code = tuple(every("suffixes"))
        paths = [
            path
            for path in modified(self._context.tree)
            if path.endswith(code) and not (is_test_file(path) or is_output(path))
        ]
        put_back(self._context.tree, paths)
        return paths

    async def _run(
        self,
        check: Check,
        timeout: float,
        flags: Flags | None,
        words: str,
        part: tuple[str, Selection] | None,
    ) -> CheckResult:
        """With `flags` None, the command runs as it is written."""
        ledger, distiller = Ledger(self.places), Distiller(self.places)
        items = ItemReader(self.places, (p for one in toolchains() for p in one.item_patterns))
        root, (runner, selection) = self._context.root, part or ("", None)
        with Collector(self._context, check.command, ledger) as collector:

            def read(raw: str) -> None:
                line = collector.feed(clean(raw))
                items.feed(line)
                distiller.feed(line)

            command = (
                check.command
                if flags is None
                else collector.command(timeout, flags, words, selection, runner)
            )
            finished = await self.box.run(command, timeout=timeout, cwd=root, on_line=read)
            collector.finish()
            loaded = collector.loaded()
        result = CheckResult(
            check=check,
            exit_code=finished.exit_code,
            timed_out=finished.timed_out,
            seconds=round(finished.seconds, 2),
            runner=ledger.runner,
            tests=ledger.tests,
            skip_reasons=ledger.skip_reasons,
            unloaded=tuple(ledger.unloaded),
            fault="" if finished.timed_out else ledger.fault,
            loaded=loaded,
            slow=finished.seconds > self._context.options.checks.slow,
        )
        if result.passed:
            return result
        if not (result.failed_tests or result.timed_out):
            result = result.model_copy(update={"items": tuple(items.items)})
        return self._explained(result, finished, ledger, distiller)

    def _explained(
        self, result: CheckResult, finished: Finished, ledger: Ledger, distiller: Distiller
    ) -> CheckResult:
        files, errors, command = self.places.files, distiller.lines(), result.check.command
        causes = {test: cause_of(lines, files) for test, lines in ledger.details().items()}
        if result.timed_out:
            causes = {command: _too_slow(finished)}
        elif not causes and not result.items:
            cause = diagnose(errors, result.exit_code, files, reported=bool(result.runner))
            causes = dict.fromkeys(result.unloaded or [command], cause)
        beyond = {test: cause for test, cause in causes.items() if cause}
        hopeless = "passed" not in result.tests.values() and set(result.red) <= set(beyond)
        details = {
            "failures": ledger.failures({*beyond, *filter(self._terms.allows, result.red)}),
            "errors": errors,
            "error_count": distiller.error_count,
            "places": self.places.find(errors),
            "beyond": beyond,
            "broken": next(iter(beyond.values()), "") if hopeless or result.timed_out else "",
            "hint": finished.hint,
            "hides": hidden_by_failure(self._context.root, command),
        }
        return result.model_copy(update=details)

    async def _works(self, command: list[str]) -> bool:
        return (await self.box.run(command, timeout=_PROBE_SECONDS)).exit_code == 0


def _too_slow(finished: Finished) -> str:
    """Recent output is progress, unless it is a flood or a stuck test's stack."""
    recent = finished.quiet_seconds < finished.seconds / 3
    if recent and finished.size < _FLOOD_BYTES and not _STACK_LINE.search(finished.output):
        return "it needs more time, so raise `timeout` under [checks]"
    return ""
