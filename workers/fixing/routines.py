"""What `fix` sends actors to do, each in a private tree of its own."""

import shlex
from pathlib import Path
from typing import ClassVar

from policies.frozen import Frozen
from policies.limits import cut
from workers.agent.kit import Kit, Routine
from workers.agent.routines import Converse
from workers.checks.caching import keep_caches, restore_caches
from workers.checks.installing import declaring, install
from workers.checks.launching import launches
from workers.checks.protection import Protection
from workers.checks.running import Checker, Terms
from workers.checks.tolerance import Tolerance
from workers.editing.editor import Editor
from workers.files.lines import read_text
from workers.fixing.additions import only_adds_tests
from workers.fixing.baseline import Baseline, take_baseline
from workers.fixing.bisecting import find_culprit
from workers.fixing.judging import Touched, assess
from workers.fixing.probing import probing
from workers.fixing.rewriting import Rewriter, find_targets
from workers.fixing.scrutiny import Change
from workers.fixing.searching import MAX_CAUSES, Search, examples_of
from workers.fixing.suspects import MAX_CODE_CHARS, Finder
from workers.fixing.tracing import with_leads
from workers.fixing.verdict import Rules, Verdict, failures_of, in_turn
from workers.processes.threads import to_the_end
from workers.protocol.messages import ContextOverflowError
from workers.protocol.reports import Outcome
from workers.runners.results import CheckResult
from workers.sandbox.sandbox import Sandbox
from workers.text.decoding import decode
from workers.text.wording import counted
from workers.toolchains import toolchains
from workers.toolkit.context import ToolContext
from workers.trees.private import at_start, modified, put_back, settle

_OLD_DEPENDENCIES = "This ran on the old dependencies. Your change will be judged on the new ones."
_BUDGET = (
    "You have {} steps. If they run out, say what is done and what is left, for the next worker."
)
_SHOWN_SUSPECTS = 3
_VARIED_TEMPERATURE = 0.8


class Provisions(Frozen):
    """What a tree needs before its first command."""

    installs: tuple[str, ...] = ()
    """The dependency files that call for a new environment."""
    caches: Path | None = None

    async def provide(self, context: ToolContext) -> None:
        if caches := self.caches:
            await to_the_end(lambda: restore_caches(context, caches))
        await install(context, self.installs)


class FirstChecks(Routine[Baseline]):
    uses_model: ClassVar[bool] = False
    commands: tuple[str, ...]
    protection: Protection
    tolerance: Tolerance
    provisions: Provisions

    async def perform(self, kit: Kit) -> Outcome:
        await self.provisions.provide(kit.context)
        baseline = await take_baseline(kit.context, self.commands, self.protection, self.tolerance)
        if caches := self.provisions.caches:
            await to_the_end(lambda: keep_caches(kit.context, caches))
        rules = baseline.rules.model_copy(update={"installs": self.provisions.installs})
        baseline = await _diagnosed(kit.context, baseline.model_copy(update={"rules": rules}))
        return Outcome(text=_headlines(baseline.verdict), result=baseline)


async def _diagnosed(context: ToolContext, baseline: Baseline) -> Baseline:
    """This comes last, since it runs the checks on other versions of the code."""
    if baseline.verdict.green:
        return baseline
    checker, protection = Checker(context), baseline.rules.protection
    context.service(Terms).allows = baseline.rules.tolerance.allows
    put_back(context.tree, modified(context.tree))
    culprit = await find_culprit(checker, context.git, protection, baseline.verdict)
    changed = culprit.places if culprit else ()
    verdict = await with_leads(checker, protection, baseline.verdict, changed)
    finder = Finder(context.root, checker.places.files, protection)
    found = finder.likeliest([one for _, one in failures_of(verdict)[:MAX_CAUSES]])
    suspects = tuple(
        f"{one.place} {one.definition.qualified}" for one, _ in found[:_SHOWN_SUSPECTS]
    )
    return baseline.model_copy(
        update={"verdict": verdict, "culprit": culprit, "suspects": suspects}
    )


class Judge(Routine[Verdict]):
    uses_model: ClassVar[bool] = False
    rules: Rules
    before: Verdict
    touched: Touched
    once: bool = False
    provisions: Provisions

    async def perform(self, kit: Kit) -> Outcome:
        await self.provisions.provide(kit.context)
        verdict = await assess(kit.context, self.rules, self.before, self.touched, once=self.once)
        return Outcome(text=_headlines(verdict), result=verdict)


class Effort(Frozen):
    tried: tuple[str, ...] = ()
    """The keys of the versions of a function that were run."""
    refused: tuple[str, ...] = ()
    """The protected files that the worker wanted to change."""


class Tidy(Routine[Effort]):
    """Has the tools mend what they can."""

    uses_model: ClassVar[bool] = False
    verdict: Verdict
    provisions: Provisions

    async def perform(self, kit: Kit) -> Outcome:
        await self.provisions.provide(kit.context)
        box, commands = kit.context.service(Sandbox), own_fixes(kit.context.root, self.verdict)
        for command in commands:
            await box.run(command, timeout=kit.context.options.checks.timeout)
        return Outcome(text=f"Run `{'; '.join(commands)}`", result=Effort())


class Seek(Routine[Effort]):
    """Searches small edits for a repair."""

    uses_model: ClassVar[bool] = False
    result: CheckResult
    protection: Protection
    provisions: Provisions
    seconds: float

    async def perform(self, kit: Kit) -> Outcome:
        await self.provisions.provide(kit.context)
        checker, root = Checker(kit.context), kit.context.root
        if not checker.box.backend.confines:
            return Outcome(text="Edits are not tried at random outside a sandbox.", result=Effort())
        finder = Finder(root, checker.places.files, self.protection)
        tests = [one.test for one in examples_of(self.result)]
        async with probing(checker, self.result, tests) as prober:
            search = Search(prober, finder, self.result, self.protection)
            found = await search.find(self.seconds)
        # What the tests have left behind is no part of the repair.
        await to_the_end(lambda: settle(kit.context.tree))
        tried = counted(search.tried, "small edit")
        if found is None:
            return Outcome(text=f"None of {tried} repairs it.", result=Effort())
        search.originals[found.suspect.path].write(found.source.decode())
        edits, name = ", then ".join(found.kinds).capitalize(), found.suspect.definition.qualified
        return Outcome(text=f"{edits} in {name}, of {tried} tried.", result=Effort())


def own_fixes(root: Path, verdict: Verdict) -> list[str]:
    commands = []
    for result in (one for one in verdict.results if not one.passed):
        commands += [result.check.command] * bool(result.rewritten)
        for launch in () if result.runner else launches(root, result.check.command):
            folder = f"cd {shlex.quote(launch.folder)} && " * bool(launch.folder)
            fixes = filter(None, (one.safe_fix(launch) for one in toolchains()))
            commands += (folder + shlex.join(words) for words in fixes)
    return commands


def set_terms(context: ToolContext, verdict: Verdict, protection: Protection) -> None:
    """A worker's own tools must go by what it will be judged by."""

    def is_barred(path: str, content: bytes | None) -> bool:
        if not protection.covers(path):
            return False
        before, after = (decode(one or b"") for one in (at_start(context.tree, path), content))
        adds = content is not None and only_adds_tests(
            Change(path, before or "", after or ""), protection
        )
        return not adds

    def caveat() -> str:
        changed = modified(context.tree)
        for path in changed:
            if protection.covers(path) and is_barred(path, read_text(context.root, path).encode()):
                return f"This does not count: {path} is protected, and your change to it is lost."
        return _OLD_DEPENDENCIES if declaring(changed) else ""

    terms = context.service(Terms)
    terms.commands = tuple(one.check.command for one in verdict.results)
    terms.allows, terms.caveat = set(verdict.tolerated).__contains__, caveat
    context.service(Editor).is_barred = is_barred


class Repair(Routine[Effort]):
    brief: str
    goal: str
    verdict: Verdict
    protection: Protection
    provisions: Provisions
    rewrite: bool
    """Whether to ask for one function, where one can be found, and use no tools."""
    turn: int
    """How many attempts have gone before at these same failures. Each is made to differ."""
    seed: int
    tried: tuple[str, ...] = ()

    async def perform(self, kit: Kit) -> Outcome:
        await self.provisions.provide(kit.context)
        checker, editor = Checker(kit.context), kit.context.service(Editor)
        finder = Finder(kit.context.root, checker.places.files, self.protection)
        set_terms(kit.context, self.verdict, self.protection)
        targets = find_targets(finder, self.verdict, kit.profile.window) if self.rewrite else []
        try:
            if targets:
                visit, choice = divmod(self.turn, len(targets))
                rewriter = Rewriter(kit, checker, self.protection, targets[choice], self.goal)
                text = await rewriter.rewrite(visit, self.seed, self.tried)
                return Outcome(text=text, result=Effort(tried=tuple(rewriter.tried)))
            outcome = await self._conversation(kit, finder).perform(kit)
        except ContextOverflowError as overflow:
            outcome = Outcome(status="failed", error=str(overflow))
        return outcome.model_copy(update={"result": Effort(refused=tuple(editor.refused))})

    def _conversation(self, kit: Kit, finder: Finder) -> Converse:
        room = min(MAX_CODE_CHARS, kit.context.output_chars // 2)
        task = f"{cut(self.brief, kit.context.output_chars)}\n\n{_BUDGET.format(kit.steps_left)}"
        if code := self._relevant_code(finder, room):
            task += f"\n\nCode that may be involved:\n{code}"
        if not self.turn:
            return Converse(task=task)
        return Converse(task=task, temperature=_VARIED_TEMPERATURE, seed=self.seed)

    def _relevant_code(self, finder: Finder, room: int) -> str:
        failures = [failure for _, failure in failures_of(self.verdict)[:MAX_CAUSES]]
        found = in_turn(
            [*finder.suspects(one)[:_SHOWN_SUSPECTS], *finder.tests(one)[-1:]] for one in failures
        )
        values = {place: seen for one in failures[::-1] for place, seen in one.values.items()}
        shown = []
        for excerpt in dict.fromkeys(found):
            text = excerpt.numbered()
            if seen := values.get(excerpt.place):
                text += f"\nAt its end in a failing test: {seen}"
            if len(text) <= room:
                shown.append(text)
                room -= len(text)
        return "\n\n".join(shown)


def _headlines(verdict: Verdict) -> str:
    return "\n".join(one.headline() for one in verdict.results)
