"""Merging finished tasks into the branch. Those that are ready together share a verdict."""

from collections.abc import AsyncIterator, Sequence
from functools import partial
from typing import NamedTuple

from orchestrator.current_run import Run
from orchestrator.displays.safe_text import one_line
from orchestrator.jobs.fix.changes import merged
from orchestrator.jobs.fix.events import Checkpoint
from orchestrator.jobs.fix.referee import Referee
from orchestrator.jobs.fix.state import State, Trunk
from orchestrator.jobs.fix.tasks import Task, TaskResult
from policies.errors import GangerError
from workers.fixing.judging import Touched
from workers.fixing.verdict import Verdict
from workers.processes.threads import to_the_end
from workers.protocol.events import Notice
from workers.trees.store import Store


class Arrival(NamedTuple):
    lane: State
    task: Task
    result: TaskResult


async def merge(
    run: Run, trunk: Trunk, ready: Sequence[Arrival]
) -> AsyncIterator[tuple[Arrival, Checkpoint]]:
    """Each task that can be merged, with where it leaves the branch. Deliver it before the next."""
    steps = await _stacked(run, trunk, ready)
    if not steps:
        return
    (last, end), lanes = steps[-1], [arrival.lane.lane for arrival, _ in steps]
    if len(steps) == 1 and not last.lane.defers and trunk.tree == last.lane.origin.tree:
        yield last, last.lane.checkpoint
        return
    try:
        verdict = await _verdict(run, trunk, end, lanes)
        why = "fails the checks beside what was merged meanwhile"
    except GangerError as error:
        verdict = None
        why = f"could not be checked beside what was merged meanwhile ({one_line(str(error), 200)})"
    if verdict and verdict.green:
        for arrival, step in steps:
            own = verdict if arrival is last else _borrowed(verdict)
            yield arrival, step.model_copy(update={"verdict": own})
    elif len(steps) == 1:
        _send_back(run, last, why)
    else:
        for half in (steps[: len(steps) // 2], steps[len(steps) // 2 :]):
            async for delivery in merge(run, trunk, [arrival for arrival, _ in half]):
                yield delivery


async def _stacked(
    run: Run, trunk: Trunk, ready: Sequence[Arrival]
) -> list[tuple[Arrival, Checkpoint]]:
    store, top, steps = Store(trunk.snapshot), trunk.checkpoint, []
    for arrival in ready:
        lane = arrival.lane
        tree: str | None = lane.tree
        # Git would merge two new tests of one name, and only the later would run.
        if (lane.rules.goal_tests & top.rules.goal_tests) - lane.origin.rules.goal_tests:
            tree = None
        elif top.tree != lane.origin.tree:
            tree = await to_the_end(partial(merged, store, lane.origin.tree, top.tree, lane.tree))
        if tree:
            top = Checkpoint(tree=tree, rules=top.rules.joined(lane.rules), verdict=top.verdict)
            steps.append((arrival, top))
        else:
            _send_back(run, arrival, "conflicts with what was merged meanwhile")
    return steps


async def _verdict(run: Run, trunk: Trunk, end: Checkpoint, lanes: list[int]) -> Verdict:
    task = f"Check the merge of task {', '.join(map(str, lanes))}"
    referee = Referee(run, trunk, trunk)
    return await referee.verdict_on(end.tree, task, trunk.verdict, end.rules, Touched())


def _borrowed(verdict: Verdict) -> Verdict:
    """It is of a later tree, so a run that is resumed just here must check its own."""
    results = tuple(one.model_copy(update={"partial": True}) for one in verdict.results)
    return verdict.model_copy(update={"results": results})


def _send_back(run: Run, arrival: Arrival, why: str) -> None:
    run.emit(Notice(text=f"Task {arrival.lane.lane} {why}, and is done again on that."))
