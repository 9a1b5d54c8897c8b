"""A run's tasks. Those of a list are worked on at once, and merged one at a time."""

import asyncio

from orchestrator.current_run import Run
from orchestrator.displays.safe_text import one_line
from orchestrator.jobs.fix.branch import Branch
from orchestrator.jobs.fix.events import Advance, Checkpoint, LaneOpened, TaskEnded
from orchestrator.jobs.fix.merging import Arrival, merge
from orchestrator.jobs.fix.pursuit import Pursuit, evidence_of
from orchestrator.jobs.fix.rounds import Rounds
from orchestrator.jobs.fix.state import State, Trunk
from orchestrator.jobs.fix.tasks import Evidence, Task, TaskResult, weakest
from policies.errors import GangerError
from policies.roles import WORKER
from workers.processes.threads import to_the_end
from workers.protocol.messages import ModelError


class TaskList:
    def __init__(self, run: Run, trunk: Trunk, branch: Branch) -> None:
        self._run, self._trunk, self._branch = run, trunk, branch
        self._rounds = Rounds(run, trunk, trunk, branch)
        self._store = self._rounds.referee.store
        self._merging = asyncio.Lock()
        self._ready: list[Arrival] = []

    async def do_the_one(self) -> TaskResult:
        """A single goal is worked on in the branch itself, so that a stop loses no kept round."""
        trunk, [task] = self._trunk, self._trunk.tasks
        trunk.ended.clear()
        result = _result(
            task, await Pursuit(self._run, trunk, trunk, self._branch, task).carry_out()
        )
        if trunk.changed:
            return await self._deliver(trunk, task, result, trunk.checkpoint)
        self._rounds.referee.record(TaskEnded(number=1, result=result))
        return result

    async def work_through(self, *, retry: bool) -> None:
        """With `retry`, the tasks that ended unmet are begun again."""
        run, trunk = self._run, self._trunk
        done = {n for n, result in trunk.ended.items() if not (retry and result.goal == "unmet")}
        left = [number for number in range(1, len(trunk.tasks) + 1) if number not in done]
        width = min(run.settings.parallel or (await run.gate.profile(WORKER)).slots, len(left))
        hands = asyncio.Semaphore(width)

        async def in_turn(number: int) -> None:
            async with hands:
                # In the middle of a merge, the branch has no verdict of its own.
                async with self._merging:
                    if number not in trunk.lanes:
                        self._open(number, defers=width > 1)
                await self._carry_out(number)

        async with asyncio.TaskGroup() as group:
            for number in left:
                group.create_task(in_turn(number))
        # One at a time, nothing can come between these and their merge.
        for number in [number for number in left if number in trunk.lanes]:
            self._open(number, defers=False)
            await self._carry_out(number)

    def _open(self, number: int, *, defers: bool) -> None:
        self._run.record(event := LaneOpened(lane=number, defers=defers))
        self._trunk.take(event)

    async def _carry_out(self, number: int) -> None:
        """Its lane stays open if the task must be done again, on top of what has been merged."""
        trunk, task = self._trunk, self._trunk.tasks[number - 1]
        lane = trunk.lanes[number]
        try:
            parts = await Pursuit(self._run, trunk, lane, self._branch, task).carry_out()
        except ModelError:
            raise
        except GangerError as error:
            parts = evidence_of(lane, str(error))
        result = _result(task, parts)
        # With no parts, it was mended before its turn.
        if result.goal == "unmet" or not lane.parts:
            self._rounds.referee.record(TaskEnded(number=number, result=result))
            return
        self._ready.append(Arrival(lane, task, result))
        async with self._merging:
            ready, self._ready = self._ready, []
            async for arrival, end in merge(self._run, trunk, ready):
                await self._deliver(*arrival, end)

    async def _deliver(
        self, lane: State, task: Task, result: TaskResult, end: Checkpoint
    ) -> TaskResult:
        """As one commit."""
        trunk, body, alone = self._trunk, _commit_body(task, lane, result.parts), not lane.lane
        patch = await to_the_end(lambda: self._store.diff(trunk.snapshot.tree, end.tree))
        commit, obstacle = await to_the_end(
            lambda: self._branch.commit(patch, task.title, body, alone=alone)
        )
        advance = Advance(
            tree=end.tree,
            commit=commit,
            uncommitted=obstacle,
            verdict=end.verdict,
            repairs=not alone,
        )
        result = result.model_copy(update={"commits": (commit,) if commit and not obstacle else ()})
        ended = TaskEnded(number=lane.lane or 1, result=result, advance=advance, rules=end.rules)
        self._rounds.referee.record(ended)
        await self._rounds.publish()
        return result


def _result(task: Task, parts: list[Evidence]) -> TaskResult:
    return TaskResult(
        title=task.title, goal=weakest([one.goal for one in parts]), parts=tuple(parts)
    )


def _commit_body(task: Task, lane: State, parts: tuple[Evidence, ...]) -> list[str]:
    tests = [test for one in parts if one.goal == "proven" for test in one.tests]
    return [
        one_line(task.text.strip().removeprefix(task.title), 600),
        *(f"The worker said: {said}" for said in lane.said),
        f"Failed before and passes now: {', '.join(tests)}." * bool(tests),
        "A model reviewed this against the goal." * any(one.goal == "reviewed" for one in parts),
    ]
