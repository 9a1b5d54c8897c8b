"""A run from start to end. However it ends, it has a result, and nothing outlives it."""

import asyncio
import contextlib
import json
import time
from collections.abc import Iterable, Mapping
from typing import Any

from orchestrator.config.settings import Settings
from orchestrator.current_run import OwnTool, Run, Stop, new_run_id
from orchestrator.jobs.hooks import doubts_about_hooks, tell_hooks
from orchestrator.jobs.job import Job
from orchestrator.journal.claim import Claim
from orchestrator.journal.events import ModelReplied
from orchestrator.journal.result import (
    INCOMPLETE,
    INTERRUPTED,
    TERMINATED,
    Result,
    RunFinished,
    RunStarted,
)
from orchestrator.journal.store import JournalError, RunRecord, well_formed_json
from orchestrator.toolkit.lending import lend
from policies.errors import GangerError
from workers.node.identity import home_folder
from workers.processes.faults import report_fault
from workers.protocol.events import Emit, Notice
from workers.protocol.messages import ModelError, total

_WATCH_SECONDS = 0.2
_CLOCK_SECONDS = 5
_CANCELLED = Stop("aborted", "Cancelled.", INTERRUPTED)


def open_run(
    settings: Settings,
    listeners: Iterable[Emit] = (),
    run_id: str | None = None,
    *,
    own_tools: Mapping[str, OwnTool] | None = None,
    beside: Run | None = None,
) -> Run:
    """With `beside`, the two runs share the model servers' queues."""
    queues = beside.gate.queues if beside else {}
    return Run(run_id or new_run_id(), settings, listeners, lend, own_tools or {}, queues)


async def execute(job: Job, run: Run, flags: Mapping[str, Any] | None = None) -> Result:
    """Perform `job`. If the journal already has the run's id, the run is resumed.

    `flags` are stored for `resume`. Cancelling this aborts the run, records it, and re-raises.
    """
    claim = Claim(run.home, run.id)
    with contextlib.closing(run.journal), claim.held():
        _begin(job, run, flags or {})
        work = asyncio.create_task(job.perform(run))
        try:
            await _watch(run, work, claim)
        except asyncio.CancelledError:
            await _uninterrupted(run, asyncio.create_task(_end(job, run, claim, work, _CANCELLED)))
            raise
        stop = _cut_short_by(run, work)
        return await _uninterrupted(run, asyncio.create_task(_end(job, run, claim, work, stop)))


def _begin(job: Job, run: Run, flags: Mapping[str, Any]) -> None:
    if earlier := run.journal.get(run.id):
        run.resumed = True
        spent = total(event.usage for event in run.journal.events(run.id, ModelReplied))
        run.budget.carry_over(spent, earlier.seconds)
        run.crew.recall(run.journal)
    arguments = well_formed_json(job.model_dump(mode="json"))
    given = json.dumps({k: v for k, v in flags.items() if v is not None}, default=str)
    run.journal.begin(
        RunRecord(run.id, job.kind, run.workspace, job.title, arguments, given, time.time())
    )
    run.emit(RunStarted(run=run.id, job=job.kind, resumed=run.resumed))
    for notice in (*run.settings.notices, *doubts_about_hooks(run)):
        run.emit(Notice(text=notice))


async def _watch(run: Run, work: asyncio.Task[None], claim: Claim) -> None:
    """Return when the work is done, or must stop."""
    clocked = run.budget.seconds
    ends: list[asyncio.Future[Any]] = [work, run.stopped]
    while not (work.done() or run.stopped.done()):
        await asyncio.wait(ends, timeout=_WATCH_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        if claim.stop_requested():
            run.abort(Stop("aborted", "Stopped by `ganger stop`.", TERMINATED))
        if run.settings.max_time and run.budget.seconds >= run.settings.max_time:
            run.abort(Stop("budget", run.budget.exhausted() or ""))
        if run.budget.seconds - clocked > _CLOCK_SECONDS:
            clocked = run.budget.seconds
            with contextlib.suppress(JournalError):
                run.journal.clock(run.id, clocked)


def _cut_short_by(run: Run, work: asyncio.Task[None]) -> Stop | None:
    """Work that has finished outranks a late stop, unless the journal lost a part of it."""
    stop = run.stopped.result() if run.stopped.done() else None
    if not work.done() or work.cancelled():
        return stop or _CANCELLED
    return stop if stop and stop.status == "failed" else None


async def _end(
    job: Job, run: Run, claim: Claim, work: asyncio.Task[None], stop: Stop | None
) -> Result:
    run.crew.abort_status = stop.status if stop and stop.status == "budget" else "aborted"
    work.cancel()
    await asyncio.wait([work])
    fault = None if work.cancelled() else work.exception()
    stop = stop or (_explain(fault) if fault else None)
    result = _record(run, claim, await _wind_up(job, run, stop))
    try:
        await job.conclude(run, result)
    finally:
        await tell_hooks(run, job.kind, result)
    return result


async def _wind_up(job: Job, run: Run, stop: Stop | None) -> Result:
    """What failed the work, such as a full disk, may fail this too. There is still a result."""
    result = None
    try:
        async with contextlib.aclosing(run):
            await run.crew.aclose()
            result = job.result(run, _base_result(run, stop))
    except Exception as fault:
        return _spoilt(result or job.result_type(**dict(_base_result(run, stop))), fault)
    return result


def _record(run: Run, claim: Claim, result: Result) -> Result:
    finished = RunFinished(result=result.model_dump(mode="json"))
    try:
        run.journal.append(run.id, finished)
        run.journal.end(
            run.id, run.budget.seconds, result.status, well_formed_json(finished.result)
        )
    except JournalError as fault:
        result = _spoilt(result, fault)
        finished = RunFinished(result=result.model_dump(mode="json"))
        claim.leave_status(result.status)
    run.show(finished)
    return result


def _spoilt(result: Result, fault: Exception) -> Result:
    """The first thing that went wrong stands."""
    stop = _explain(fault)
    changes = {"status": stop.status, "error": stop.reason} if result.status == "done" else {}
    return result.model_copy(update=changes)


def _base_result(run: Run, stop: Stop | None) -> Result:
    return Result(
        run=run.id,
        status=stop.status if stop else "done",
        error=stop.reason if stop else None,
        forced_exit=stop.exit_code if stop else None,
        usage=run.budget.usage,
        agents=run.crew.results(),
    )


def _explain(fault: BaseException) -> Stop:
    while isinstance(fault, BaseExceptionGroup):
        fault = fault.exceptions[0]
    if isinstance(fault, ModelError):
        return Stop(fault.status, str(fault))
    if isinstance(fault, GangerError):
        return Stop(
            "failed", str(fault), None if fault.exit_code == INCOMPLETE else fault.exit_code
        )
    if isinstance(fault, OSError):
        return Stop("failed", str(fault))
    return Stop("crashed", report_fault(fault, home_folder()))


async def _uninterrupted(run: Run, ending: asyncio.Task[Result]) -> Result:
    """Wait out the clean-up, however often the caller cancels, and only then pass that on."""
    cancelled = False
    while not ending.done():
        try:
            await asyncio.wait([ending])
        except asyncio.CancelledError:
            cancelled = True
            run.interrupted.set()
    if cancelled:
        raise asyncio.CancelledError
    return ending.result()
