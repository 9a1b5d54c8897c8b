"""The job: survey the checks, play rounds until green or out of means, and report."""

import contextlib
from pathlib import Path
from typing import ClassVar

from orchestrator.config.settings import Settings
from orchestrator.crew.assignment import Assignment
from orchestrator.current_run import Run
from orchestrator.forges.forge import Offer
from orchestrator.jobs.fix.branch import Branch
from orchestrator.jobs.fix.events import (
    FIX_EVENTS,
    FixSurveyed,
)
from orchestrator.jobs.fix.from_review import review_tasks
from orchestrator.jobs.fix.hopeless import refuse_hopeless, refuse_unmatched, untouched
from orchestrator.jobs.fix.offering import check_offer, fetch_issue, offer
from orchestrator.jobs.fix.outcome import FixResult, describe
from orchestrator.jobs.fix.referee import caches_of, fix_grants
from orchestrator.jobs.fix.report import markdown, print_report, save_report
from orchestrator.jobs.fix.rounds import Rounds
from orchestrator.jobs.fix.state import Trunk
from orchestrator.jobs.fix.task_list import TaskList
from orchestrator.jobs.fix.tasks import MAX_GOAL_CHARS, Task, TaskResult, read_tasks
from orchestrator.jobs.fix.unattended import keeping_awake, notify, wait_for_server
from orchestrator.jobs.tasks import checked_task
from orchestrator.jobs.verify import CheckingJob, check_set_up, stale_manifests, tolerable
from orchestrator.journal.result import Result, RunFinished
from orchestrator.toolkit.context import open_context
from policies.capabilities import Capability
from policies.errors import GangerError, UsageError
from policies.roles import VERIFIER
from workers.checks.installing import without_dependencies
from workers.checks.protection import Protection, checked_globs
from workers.editing.applying import PatchConflictError, apply_whole
from workers.fixing.routines import FirstChecks, Provisions
from workers.processes.threads import to_the_end
from workers.text.wording import counted
from workers.trees.snapshots import discard_snapshot, keep_snapshot, take_snapshot
from workers.trees.source import Source


class _Progress:
    """What `perform` leaves for `result`."""

    def __init__(self, run: Run) -> None:
        self.earlier: FixResult | None = None
        """The result of a run that has nothing left to resume."""
        self.state: Trunk | None = None
        self.branch: Branch | None = None
        self.reason = ""
        self.applied = False
        self.offer: Offer | None = None


class Fix(CheckingJob):
    kind = "fix"
    result_type: ClassVar[type[Result]] = FixResult
    goal: str = ""
    protect: tuple[str, ...] = ()
    unprotect: tuple[str, ...] = ()
    apply: bool = False
    tasks: Path | None = None
    issue: int | None = None
    review: str | None = None
    open_pr: bool = False

    @property
    def title(self) -> str:
        if self.review:
            return f"The proven findings of {Path(self.review).name}"
        if self.tasks:
            return f"The tasks in {self.tasks.name}"
        return f"Issue {self.issue}" if self.issue else self.goal or "Make the checks pass"

    def check_usage(self, settings: Settings) -> Protection:
        """Refuse what is wrong before any work."""
        if self.goal and len(checked_task(self.goal, "goal")) > MAX_GOAL_CHARS:
            raise UsageError(f"The goal is over the limit of {MAX_GOAL_CHARS:,} characters.")
        if (
            sum(one is not None for one in (self.goal or None, self.tasks, self.issue, self.review))
            > 1
        ):
            raise UsageError("Give one of GOAL, --tasks and --issue, or --review.")
        if self.review is not None:
            review_tasks(self.review, settings)
        if settings.fix.strategy == "search" and (
            self.goal or self.tasks or self.issue or self.review
        ):
            raise UsageError('A goal needs a model, and fix.strategy = "search" asks none.')
        if self.issue is not None and self.issue < 1:
            raise UsageError("--issue takes an issue's number.")
        if self.tasks:
            read_tasks(self.tasks)
        if self.open_pr:
            check_offer(settings, self.tasks)
        self.tolerance.checked()
        check_set_up(settings, self.checks)
        return Protection(
            globs=checked_globs([*settings.fix.protect, *self.protect], settings.workspace),
            lifted=checked_globs([*settings.fix.unprotect, *self.unprotect], settings.workspace),
        )

    async def perform(self, run: Run) -> None:
        progress = run.service(_Progress)
        ends = [
            FixResult.model_validate(one.result) for one in run.journal.events(run.id, RunFinished)
        ]
        progress.earlier = next(filter(self._is_final, ends), None)
        if progress.earlier:
            return
        wait_for_server(run)
        async with keeping_awake(run.settings.fix.keep_awake):
            state = progress.state = self._recall(run) or await self._survey(run)
            branch = progress.branch = Branch(run.workspace, run.home, run.id, state)
            rounds = Rounds(run, state, state, branch)
            await rounds.publish()
            if state.tasks and not (self.tasks or self.review):
                progress.reason = _told(state, await TaskList(run, state, branch).do_the_one())
            elif reason := await rounds.until_done():
                progress.reason = reason
            elif state.tasks:
                retry = bool(ends) and ends[-1].status == "done"
                await TaskList(run, state, branch).work_through(retry=retry)
                done = sum(one.goal != "unmet" for one in state.ended.values())
                progress.reason = f"Green, with {done} of {counted(len(state.tasks), 'task')} done."
            else:
                progress.reason = _green(state)
        # A list's branch holds only what is met.
        met = bool(self.tasks or self.review) or all(
            one.goal != "unmet" for one in state.ended.values()
        )
        if self.apply and state.verdict.green and state.changed and met:
            await self._apply(run, state, branch)
            progress.applied = True
        if self.open_pr and state.commit:
            await self._offer(run, state)

    async def _offer(self, run: Run, state: Trunk) -> None:
        progress = run.service(_Progress)
        base = Result(run=run.id, status="done", usage=run.budget.usage, agents=run.crew.results())
        result = describe(run, base, state, progress.branch, progress.reason, applied=False)
        try:
            if result.branch is None:
                raise GangerError(result.branch_obstacle)
            work = self.tasks.name if self.tasks else self.title
            progress.offer = await offer(
                run, state, result, f"{state.snapshot.branch} {work}", self.issue
            )
        except GangerError as error:
            raise GangerError(
                f"No pull request was opened or updated: {error} The work is kept. "
                f"To try again: ganger resume {run.id}"
            ) from None

    def result(self, run: Run, base: Result) -> Result:
        progress = run.service(_Progress)
        if progress.earlier:
            return progress.earlier
        state = progress.state
        result = describe(
            run, base, state, progress.branch, progress.reason, applied=progress.applied
        )
        command = (
            self.tolerating(run, tolerable(state.verdict) or untouched(state)) if state else None
        )
        facts = {"tolerate_command": command, "pull_request": progress.offer}
        return save_report(run.home, result.model_copy(update=facts))

    async def conclude(self, run: Run, result: Result) -> None:
        assert isinstance(result, FixResult)
        if self._is_final(result):
            for start in run.journal.events(run.id, FixSurveyed):
                discard_snapshot(start.snapshot)
        if run.settings.fix.notify:
            await notify(run.settings.fix.notify, run.workspace, result)

    def as_text(self, result: Result) -> str:
        assert isinstance(result, FixResult)
        return markdown(result)

    def present(self, result: Result) -> None:
        assert isinstance(result, FixResult)
        print_report(result)

    def _is_final(self, result: FixResult) -> bool:
        met = result.goal != "unmet" and bool(result.diff or not self.goal)
        return result.green and result.status == "done" and met

    def _recall(self, run: Run) -> Trunk | None:
        start = next(run.journal.events(run.id, FixSurveyed), None)
        if start is None:
            return None
        state = Trunk(start)
        if self.goal and not start.tasks:
            state.tasks = (Task(text=self.goal),)
        for event in run.journal.events(run.id, *FIX_EVENTS):
            state.take(event)
        return state

    async def _tasks(self, run: Run) -> tuple[Task, ...]:
        if self.review:
            return review_tasks(self.review, run.settings)
        if self.issue:
            return (await fetch_issue(run, self.issue),)
        return read_tasks(self.tasks) if self.tasks else (Task(text=self.goal),) * bool(self.goal)

    async def _survey(self, run: Run) -> Trunk:
        protection = await to_the_end(lambda: self.check_usage(run.settings))
        run.crew.warm_up()
        tasks = await self._tasks(run)
        secrets = Capability.SECRETS in run.settings.grants
        snapshot = await to_the_end(
            lambda: take_snapshot(
                run.workspace, run.home, options=run.settings.trees, secrets=secrets
            )
        )
        with contextlib.ExitStack() as undo:
            undo.callback(discard_snapshot, snapshot)
            source = Source(workspace=run.workspace, private=True, snapshot=snapshot)
            installs = () if run.settings.trees.setup else stale_manifests(run)
            source = without_dependencies(source, installs)
            survey = FirstChecks(
                commands=self.checks,
                protection=protection,
                tolerance=self.tolerance,
                provisions=Provisions(installs=installs, caches=caches_of(snapshot)),
            )
            report = await run.crew.run(
                Assignment(VERIFIER, survey, "Run the checks", source, fix_grants(run))
            )
            if (baseline := survey.result_of(report)) is None:
                raise GangerError(f"The checks could not be run: {report.error}")
            start = FixSurveyed(snapshot=snapshot, baseline=baseline, tasks=tasks)
            state = run.service(_Progress).state = Trunk(start)
            refuse_hopeless(state, self.goal)
            refuse_unmatched(state)
            keep_snapshot(snapshot)
            run.record(start)
            undo.pop_all()
        return state

    async def _apply(self, run: Run, state: Trunk, branch: Branch) -> None:
        files = open_context(run, fix_grants(run)).files
        patch = branch.patch_file.read_bytes()
        async with contextlib.aclosing(files):
            try:
                await to_the_end(lambda: apply_whole(files, patch, state.snapshot, "ganger fix"))
            except PatchConflictError as conflict:
                raise GangerError(f"The fix was not applied: {conflict}") from None


def _green(state: Trunk) -> str:
    if not state.changed:
        return "Already green: there is nothing to fix."
    return f"Green after {counted(state.rounds, 'round')}, confirmed by a second run."


def _told(state: Trunk, result: TaskResult) -> str:
    if result.goal == "unmet":
        return f"The goal is unmet. {result.grounds}"
    caveat = ", which is a model's opinion" * (result.goal == "reviewed")
    return f"{_green(state)} The goal is {result.goal}{caveat}."
