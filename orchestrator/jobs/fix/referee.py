"""Sending agents to a tree of the run's snapshot, and having a verifier judge a change."""

import asyncio
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.crew.assignment import Assignment
from orchestrator.current_run import Run
from orchestrator.displays.safe_text import one_line
from orchestrator.jobs.fix.changes import Proposal, old_tests
from orchestrator.jobs.fix.events import LaneEvent, WholeSuiteRun
from orchestrator.jobs.fix.state import State, Trunk
from orchestrator.models.servers.discovery import is_embedded
from policies.capabilities import Capability, Grants
from policies.errors import GangerError
from policies.roles import REVIEWER, VERIFIER, Role
from workers.agent.kit import ResultT, Routine
from workers.checks.installing import NOT_INSTALLED, declaring, without_dependencies
from workers.fixing.judging import Touched
from workers.fixing.progress import Step, compare
from workers.fixing.routines import Judge, Provisions
from workers.fixing.verdict import Rules, Verdict, is_named
from workers.processes.threads import to_the_end
from workers.protocol.events import Event
from workers.protocol.messages import BudgetError, ModelError, StallError
from workers.protocol.reports import Report
from workers.trees.source import Snapshot, Source
from workers.trees.store import Store

_REASON_CHARS = 500


def fix_grants(run: Run) -> Grants:
    """They are only ever given to agents in private trees."""
    return run.settings.grants | {Capability.WRITE, Capability.SHELL, Capability.GIT}


def caches_of(snapshot: Snapshot) -> Path:
    return snapshot.store.with_name("caches")


def fault_of(report: Report) -> ModelError:
    kinds = {"budget": BudgetError, "timeout": StallError}
    return kinds.get(report.status, ModelError)(report.error or f"{report.agent} {report.status}.")


@dataclass(frozen=True)
class Ruling:
    step: Step
    verdict: Verdict | None = None
    blocked: str = ""


class _Cores:
    """The embedded engine runs many times slower beside a test, so agents then take turns."""

    def __init__(self, run: Run) -> None:
        self.turn = asyncio.Lock() if is_embedded(run.settings.model) else nullcontext()


class Referee:
    def __init__(self, run: Run, trunk: Trunk, state: State) -> None:
        self._run, self._trunk, self._state = run, trunk, state
        self.store = Store(state.snapshot)

    def record(self, event: Event) -> None:
        if isinstance(event, LaneEvent):
            event = event.model_copy(update={"lane": self._state.lane})
        self._run.record(event)
        self._trunk.take(event)

    async def provisions(self, tree: str) -> Provisions:
        snapshot = self._state.snapshot
        changed = await to_the_end(lambda: self.store.differences(snapshot.tree, tree))
        installs = declaring({*self._state.rules.installs, *changed})
        # `setup` is the user's own way to install.
        installs = () if self._run.settings.trees.setup else installs
        return Provisions(installs=installs, caches=caches_of(snapshot))

    async def send(self, role: Role, routine: Routine[Any], task: str, tree: str) -> Report:
        snapshot = self._state.snapshot
        patch = await to_the_end(lambda: self.store.diff(snapshot.tree, tree))
        source = Source(workspace=self._run.workspace, private=True, snapshot=snapshot, patch=patch)
        source = without_dependencies(source, (await self.provisions(tree)).installs)
        task = LaneEvent(lane=self._state.lane).label + task
        # A reviewer only reads.
        grants = None if role.name == REVIEWER.name else fix_grants(self._run)
        async with self._run.service(_Cores).turn:
            return await self._run.crew.run(Assignment(role, routine, task, source, grants))

    async def judge(self, proposal: Proposal, task: str, before: Verdict | None = None) -> Ruling:
        """`before` is the verdict to compare with, if that is not the run's present one."""
        state = self._state
        touched = Touched(paths=proposal.files, names=proposal.names)
        try:
            verdict = await self.verdict_on(
                proposal.tree, task, before or state.verdict, state.rules, touched
            )
        except GangerError as error:
            why = one_line(f"the checks could not be run: {error}", _REASON_CHARS)
            return Ruling(Step(kind="none", why=why), blocked=why * (NOT_INSTALLED in why))
        step = self._compare(before or state.verdict, verdict, proposal)
        if step.kind == "back" and not before and state.verdict.partial and not verdict.partial:
            # An earlier round may be to blame, since the whole suite has not seen it.
            await self.run_whole_suite()
            step = self._compare(state.verdict, verdict, proposal)
        return Ruling(step, verdict)

    async def run_whole_suite(self) -> None:
        state = self._state
        verdict = await self.verdict_on(
            state.tree, "Run the whole suite", state.verdict, state.rules, Touched()
        )
        self.record(WholeSuiteRun(verdict=verdict))

    async def ask(self, role: Role, routine: Routine[ResultT], task: str, tree: str) -> ResultT:
        """The routine's result. Without one, what kept it from its end is raised."""
        report = await self.send(role, routine, task, tree)
        if (result := routine.result_of(report)) is None:
            raise fault_of(report) if routine.uses_model else GangerError(report.error or "")
        return result

    async def verdict_on(
        self, tree: str, task: str, before: Verdict, rules: Rules, touched: Touched
    ) -> Verdict:
        old = await to_the_end(lambda: old_tests(self.store, tree, rules.protection))
        judge = Judge(
            rules=rules,
            before=before,
            touched=touched.model_copy(update={"old_tests": old}),
            once=self._state.defers,
            provisions=await self.provisions(tree),
        )
        return await self.ask(VERIFIER, judge, task, tree)

    def _compare(self, before: Verdict, verdict: Verdict, proposal: Proposal) -> Step:
        known, patch = set(before.beyond.values()), proposal.patch.decode(errors="replace")
        for cause in verdict.beyond.values():
            if cause not in known and is_named(cause, patch):
                return Step(kind="back", why=cause)
        return compare(before, verdict, self._state.rules.protection, self._state.visited)
