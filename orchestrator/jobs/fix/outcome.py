"""The result of `fix`: the facts that the morning report tells."""

from orchestrator.current_run import Run
from orchestrator.forges.forge import Offer
from orchestrator.jobs.fix.branch import Branch
from orchestrator.jobs.fix.changes import flag_changes
from orchestrator.jobs.fix.events import Round, RoundFinished
from orchestrator.jobs.fix.pursuit import evidence_of
from orchestrator.jobs.fix.state import Trunk
from orchestrator.jobs.fix.tasks import Goal, TaskResult, weakest
from orchestrator.jobs.verify import RED, VerifyResult
from orchestrator.journal.result import Result
from policies.limits import cut
from workers.fixing.culprit import Culprit
from workers.fixing.scrutiny import Flag
from workers.protocol.messages import total
from workers.runners.results import as_data
from workers.trees.store import Store

MAX_DIFF_CHARS = 40_000


class FixResult(VerifyResult):
    branch: str | None = None
    branch_obstacle: str = ""
    rounds: int = 0
    seconds: float = 0
    first_failures: int = 0
    history: tuple[Round, ...] = ()
    remaining: str = ""
    flags: tuple[Flag, ...] = ()
    flaky: tuple[str, ...] = ()
    lifted: tuple[str, ...] = ()
    diff: str = ""
    patch_file: str | None = None
    merge: str | None = None
    applied: bool = False
    report_file: str | None = None
    goal: Goal | None = None
    tasks: tuple[TaskResult, ...] = ()
    pull_request: Offer | None = None
    culprit: Culprit | None = None
    suspects: tuple[str, ...] = ()

    def verdict(self) -> int:
        return super().verdict() or (RED if self.goal == "unmet" else 0)


def describe(
    run: Run,
    base: Result,
    state: Trunk | None,
    branch: Branch | None,
    reason: str,
    *,
    applied: bool,
) -> FixResult:
    result = FixResult(**dict(base), seconds=round(run.budget.seconds, 1))
    if state is None:
        return result.model_copy(update={"answer": "The checks gave no verdict."})
    verdict = state.verdict
    stopped = f"Stopped before the end. Go on with: ganger resume {run.id}"
    if verdict.broken or (verdict.to_repair().green and not verdict.green):
        stopped = "Still red, for what this machine lacks."
    history = tuple(one.round for one in run.journal.events(run.id, RoundFinished))
    tasks = tuple(_task_result(result, state, n) for n in range(1, len(state.tasks) + 1))
    facts: dict[str, object] = {
        "goal": weakest([one.goal for one in tasks]) if tasks else None,
        "tasks": tasks,
        "answer": reason if base.status == "done" or (verdict.green and reason) else stopped,
        "green": verdict.green and not verdict.partial,
        "checks": tuple(as_data(verdict.results)),
        "rounds": len(history),
        "first_failures": state.origin.verdict.failure_count,
        "history": history,
        "remaining": "" if verdict.green else verdict.summary(),
        "flaky": verdict.flaky,
        "tolerated": verdict.tolerated,
        "beyond_repair": verdict.beyond,
        "lifted": state.rules.protection.lifted,
        "applied": applied,
        "culprit": state.culprit,
        "suspects": state.suspects,
    }
    if (
        state.changed
        and branch
        and branch.published == state.tree
        and state.snapshot.store.is_dir()
    ):
        facts |= _work(state, branch)
    return result.model_copy(update=facts)


def _task_result(result: Result, trunk: Trunk, number: int) -> TaskResult:
    label = f"Task {number}: " if len(trunk.tasks) > 1 or number in trunk.lanes else ""
    usage = total(one.usage for one in result.agents if one.task.startswith(label))
    lane, title = trunk.lanes.get(number, trunk), trunk.tasks[number - 1].title
    unended = TaskResult(title=title, goal="unmet", parts=tuple(evidence_of(lane, "stopped")))
    return trunk.ended.get(number, unended).model_copy(update={"usage": usage})


def _work(state: Trunk, branch: Branch) -> dict[str, object]:
    store = Store(state.snapshot)
    diff = store.diff(state.snapshot.tree, state.tree).decode(errors="replace")
    return {
        "branch": branch.name,
        "branch_obstacle": branch.obstacle,
        "flags": flag_changes(store, state.tree, state.test_files, state.culprit),
        "diff": cut(diff, MAX_DIFF_CHARS, f"all of it is in {branch.patch_file}"),
        "patch_file": str(branch.patch_file),
        "merge": branch.merge_command(),
    }
