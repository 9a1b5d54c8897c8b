"""The job itself: send the explorers that have not answered yet, and make the result."""

import asyncio
import contextlib
from collections.abc import Mapping
from typing import Any

from orchestrator.config.settings import Settings
from orchestrator.crew.assignment import Assignment
from orchestrator.current_run import Run
from orchestrator.jobs.explore.events import AnswersMerged, Part, QuestionDivided
from orchestrator.jobs.job import Job
from orchestrator.jobs.tasks import checked_task
from orchestrator.journal.events import AgentFinished
from orchestrator.journal.result import Result
from orchestrator.journal.store import RunRecord
from orchestrator.toolkit.context import open_context
from policies.errors import UsageError
from policies.limits import cut, output_chars
from policies.roles import EXPLORER, SUPERVISOR
from workers.agent.routines import Converse
from workers.protocol.events import Notice
from workers.protocol.reports import Report, doubts_about

MAX_SPLIT = 16
_FINDINGS_CHARS = 3_000


class ExploreResult(Result):
    uncovered: tuple[str, ...] = ()
    """With `--split`: the parts that nobody answered, and likely files that nobody opened."""
    answers: tuple[str, ...] = ()
    """Each agent's, whole."""


class Explore(Job):
    kind = "explore"
    result_type = ExploreResult
    questions: tuple[str, ...]
    split: int | None = None
    head_start: bool = True
    continues: str | None = None
    """The run whose findings these questions follow up."""

    @property
    def title(self) -> str:
        return " | ".join(self.questions)

    def load_settings(self, flags: Mapping[str, Any]) -> Settings:
        if self.split is not None and not 1 <= self.split <= MAX_SPLIT:
            raise UsageError(f"--split takes a number from 1 to {MAX_SPLIT}.")
        if self.split and len(self.questions) > 1:
            raise UsageError("--split divides one question. Put it in quotes.")
        settings = super().load_settings(flags)
        if self.head_start:
            return settings
        index = settings.index.model_copy(update={"head_start": False})
        return settings.model_copy(update={"index": index})

    async def perform(self, run: Run) -> None:
        questions = [checked_task(question, "question") for question in self.questions]
        found = _findings(run, self.continues) if self.continues else ""
        if self.split:
            await _divide_and_merge(run, questions[0], self.split, found)
        else:
            await _send(run, [Part(question=one, ground=()) for one in questions], found)

    def as_text(self, result: Result) -> str:
        doubts = doubts_about([cited for agent in result.agents for cited in agent.citations])
        answers = [
            "\n".join(
                [f"Q: {one.task}", *(f"Warning: it {flag}." for flag in one.flags), one.report]
            )
            for one in result.agents
        ]
        return "\n\n".join(answers + doubts)

    def result(self, run: Run, base: Result) -> Result:
        # After a resume, a question's latest explorer is the one that counts.
        latest = {one.task: one for one in base.agents}.values()
        agents = tuple(latest) if run.resumed else base.agents
        whole = {one.agent: one.report.text for one in run.journal.events(run.id, AgentFinished)}
        answers = tuple(whole.get(one.id, one.report) for one in agents)
        answer = "\n\n".join(filter(None, answers))
        changes: dict[str, Any] = {"agents": agents, "answer": answer, "answers": answers}
        failed = next((one for one in agents if one.status != "done"), None)
        if base.status == "done" and failed:
            changes |= {"status": failed.status, "error": failed.error}
        return ExploreResult(**dict(base) | changes | _merged(run))

    def present(self, result: Result) -> None:
        from orchestrator.displays.answers import print_answer, print_reports

        assert isinstance(result, ExploreResult)
        if result.answers:
            pairs = zip(result.agents, result.answers, strict=True)
            agents = tuple(one.model_copy(update={"report": text}) for one, text in pairs)
            result = result.model_copy(update={"agents": agents})
        (print_answer if self.split else print_reports)(result)


def _findings(run: Run, named: str) -> str:
    """Those of that run, and then of the runs that it followed up, as far as there is room."""
    record = run.journal.find(named, run.workspace)
    if record.kind != Explore.kind or record.workspace != run.workspace:
        raise UsageError(f"Run {record.id} is not an `explore` of this workspace.")
    said: list[str] = []
    earlier: RunRecord | None = record
    while earlier and sum(map(len, said)) < _FINDINGS_CHARS:
        reports = (one.report for one in run.journal.events(earlier.id, AgentFinished))
        said += (f"Q: {one.task}\nA: {one.text}" for one in reports if one.status == "done")
        before = Explore.model_validate_json(earlier.job).continues
        earlier = None
        # It may have been pruned.
        with contextlib.suppress(UsageError):
            earlier = run.journal.find(before, run.workspace) if before and said else None
    if not said:
        raise UsageError(f"Run {record.id} has no answer to follow up.")
    return cut("\n\n".join(said), _FINDINGS_CHARS)


async def _send(run: Run, parts: list[Part], found: str) -> None:
    answered = {task for task, report in _reports(run).items() if report.status == "done"}
    async with asyncio.TaskGroup() as group:
        for part in parts:
            if part.task not in answered:
                routine = Converse(
                    task=part.task, must_look=True, ground=part.ground, background=found
                )
                group.create_task(run.crew.run(Assignment(EXPLORER, routine, part.task)))


async def _divide_and_merge(run: Run, question: str, count: int, found: str) -> None:
    from orchestrator.jobs.explore.dividing import divide
    from orchestrator.jobs.explore.merging import merge

    window = (await run.gate.profile(SUPERVISOR)).window
    run.crew.warm_up()
    context = open_context(run, run.settings.grants, output_chars(window))
    async with contextlib.aclosing(context.files):
        if (divided := _division(run)) is None:
            run.emit(divided := await divide(context, question, count))
        await _send(run, list(divided.parts), found)
        if reports := [one for one in _reports(run).values() if one.text]:
            merged = await merge(context, question, reports)
            run.emit(merged or Notice(text="The merged answer was unusable; showing the reports."))


def _merged(run: Run) -> dict[str, Any]:
    """The answer to a question that was divided, as far as the run came."""
    if (divided := _division(run)) is None:
        return {}
    from orchestrator.jobs.explore.merging import side_by_side, uncovered

    reports = _reports(run)
    last_report = max((one.at for one in run.journal.events(run.id, AgentFinished)), default=0)
    fresh = [one for one in run.journal.events(run.id, AnswersMerged) if one.at >= last_report]
    merged = fresh[-1] if fresh else side_by_side([one for one in reports.values() if one.text])
    gaps = uncovered(divided, reports)
    ending = "\n\nNot covered:" + "".join(f"\n- {gap}" for gap in gaps) if gaps else ""
    answer = (merged.text + ending).strip()
    return {"answer": answer, "citations": merged.citations, "uncovered": gaps}


def _division(run: Run) -> QuestionDivided | None:
    return next(iter(run.journal.events(run.id, QuestionDivided)), None)


def _reports(run: Run) -> dict[str, Report]:
    return {one.report.task: one.report for one in run.journal.events(run.id, AgentFinished)}
