"""The user's hooks, at the start and the end of a run."""

import asyncio
import os
from collections.abc import Collection, Iterator

from orchestrator.current_run import Run
from orchestrator.displays.output import print_error
from orchestrator.journal.result import Result
from orchestrator.toolkit.context import tools_of
from policies.capabilities import GRANTABLE
from policies.errors import did_you_mean
from policies.roles import OPERATOR, REVIEWER, ROAMING_SUPERVISOR, WORKER

_IN_NO_ROLE = ("use_skill", "explore", "review", "fix", "check_job", "stop_job")


def doubts_about_hooks(run: Run) -> Iterator[str]:
    """A guard whose `match` is misspelt would let every call through, and nobody would know."""
    hooks = run.settings.hooks
    known = {*ROAMING_SUPERVISOR.tools, *WORKER.tools, *REVIEWER.tools, *run.own_tools}
    for hook in (*hooks.before_tool, *hooks.after_tool):
        # Only a match that fits no usual tool is worth importing every pack for.
        if _idle_part(hook.match, known):
            known |= {
                *_IN_NO_ROLE,
                *(one.name for one in tools_of(OPERATOR, GRANTABLE, lean=False)),
            }
        if part := _idle_part(hook.match, known):
            hint = did_you_mean(part, known) or " `ganger tools` lists the names."
            yield f"A hook's match has {part!r}, which fits no tool.{hint}"


def _idle_part(match: str, known: Collection[str]) -> str:
    # Most runs have no hook, and start sooner without these.
    import bracex

    from workers.agent.hooks import fits

    parts = (part for one in bracex.expand(match) for part in one.split("|"))
    # An MCP server's tools are not known until it starts.
    ours = (one for one in parts if not one.lower().startswith(("mcp", "*")))
    return next((one for one in ours if not any(fits(one, name) for name in known)), "")


async def tell_hooks(run: Run, job: str, result: Result) -> None:
    """They cannot change the result. A stop that comes while they run ends them."""
    if not run.settings.hooks.run_finished:
        return
    run.interrupted.clear()
    async with asyncio.TaskGroup() as group:
        tasks = [
            group.create_task(one) for one in (_tell(run, job, result), run.interrupted.wait())
        ]
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in tasks:
            task.cancel()


async def _tell(run: Run, job: str, result: Result) -> None:
    from workers.agent.hook_commands import complaint, run_hook

    # Not `run.workspace`, which a model can move to a folder that the user does not trust.
    origin = run.settings.workspace
    event = {"event": "run_finished", "run": run.id, "job": job}
    told = {**event, "result": result.model_dump(mode="json")}
    for hook in run.settings.hooks.run_finished:
        ran = await run_hook(hook, told, origin, os.environ | {"GANGER_ORIGIN": str(origin)})
        if ran.problem:
            print_error(complaint(hook, ran.problem, ran.errors))
