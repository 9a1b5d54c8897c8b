"""The four jobs, and with them every other name that `orchestrator` exports."""

import os
from collections.abc import Sequence
from typing import Literal, Unpack, cast

from pydantic import ValidationError

from orchestrator.api.custom import CustomTool as CustomTool
from orchestrator.api.custom import tool as tool
from orchestrator.api.performing import Options as Options
from orchestrator.api.performing import blocking, perform, settings_in
from orchestrator.api.streaming import Stream as Stream
from orchestrator.api.streaming import stream as stream
from orchestrator.config.places import find_workspace
from orchestrator.jobs.explore.job import Explore
from orchestrator.jobs.explore.job import ExploreResult as ExploreResult
from orchestrator.jobs.fix.from_review import named_review
from orchestrator.jobs.fix.job import Fix
from orchestrator.jobs.fix.outcome import FixResult as FixResult
from orchestrator.jobs.job import Job
from orchestrator.jobs.review.input.selection import Selection
from orchestrator.jobs.review.job import Review
from orchestrator.jobs.review.job import ReviewResult as ReviewResult
from orchestrator.jobs.run import RunTask
from orchestrator.journal.result import Result as Result
from policies.errors import GangerError as GangerError
from policies.errors import UsageError as UsageError
from workers.processes.threads import in_thread
from workers.protocol.events import Event as Event
from workers.toolkit.factory import ToolError as ToolError


async def aexplore(
    question: str,
    /,
    *more: str,
    split: int | None = None,
    continues: str | None = None,
    **options: Unpack[Options],
) -> ExploreResult:
    """Answer questions about the code, one explorer for each. `split` divides a broad one."""
    job = _job(Explore, questions=(question, *more), split=split, continues=continues)
    return cast(ExploreResult, await perform(job, settings_in(options), options))


async def arun(task: str, /, **options: Unpack[Options]) -> Result:
    """Have the supervisor carry out one task, with sub-agents."""
    return await perform(_job(RunTask, task=task), settings_in(options), options)


async def afix(
    goal: str = "",
    /,
    *,
    tasks: str | os.PathLike[str] | None = None,
    issue: int | None = None,
    review: str | os.PathLike[str] | None = None,
    open_pr: bool = False,
    checks: str | Sequence[str] = (),
    max_rounds: int | None = None,
    attempts: int | None = None,
    protect: str | Sequence[str] = (),
    unprotect: str | Sequence[str] = (),
    only: str | Sequence[str] = (),
    tolerate: str | Sequence[str] = (),
    apply: bool = False,
    **options: Unpack[Options],
) -> FixResult:
    """Repair the code until the checks pass, on a branch of its own."""
    lists = {"checks": checks, "protect": protect, "unprotect": unprotect}
    lists |= {"only": only, "tolerate": tolerate}
    work = {"goal": goal, "tasks": tasks and os.path.abspath(tasks), "issue": issue}
    job = _job(
        Fix,
        apply=apply,
        open_pr=open_pr,
        review=named_review(review),
        **work,
        **{key: _several(one) for key, one in lists.items()},
    )
    flags = settings_in(options, fix={"max_rounds": max_rounds, "attempts": attempts})
    return cast(FixResult, await perform(job, flags, options))


async def areview(
    *,
    base: str | None = None,
    head: str | None = None,
    diff: str | os.PathLike[str] | None = None,
    pr: int | None = None,
    fail_on: Literal["low", "medium", "high", "critical", "never"] | None = None,
    gate: Literal["all", "proven"] | None = None,
    prove: bool | None = None,
    checks: str | Sequence[str] = (),
    no_model: bool | None = None,
    full: bool | None = None,
    post: bool = False,
    **options: Unpack[Options],
) -> ReviewResult:
    """Review the uncommitted changes, those since `base`, a `diff` file or a pull request."""
    own: dict[str, object] = {"fail_on": fail_on, "gate": gate, "prove": prove, "full": full}
    own |= {"checks": _several(checks) or None, "model": None if no_model is None else not no_model}
    flags = settings_in(options, review=own)
    workspace = find_workspace(flags.get("workspace"))
    notices: list[str] = []
    file = None if diff is None else os.fspath(diff)
    selection = Selection(workspace, notices.append, base, head, file, pr, post)
    job = Review(change=await in_thread(selection.find), post=post)
    return cast(
        ReviewResult, await perform(job, flags | {"workspace": workspace}, options, notices)
    )


explore = blocking(aexplore)
run = blocking(arun)
fix = blocking(afix)
review = blocking(areview)


def _job(kind: type[Job], **arguments: object) -> Job:
    try:
        return kind.model_validate(arguments)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        raise UsageError(f"{error['loc'][0]}: {error['msg']}.") from None


def _several(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)
