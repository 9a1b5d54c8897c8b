"""The tools that only a host gets. Each job is a run of its own, with its journal and budget."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field

from orchestrator.delegation.delegations import Delegations
from orchestrator.jobs.delegate import Delegate
from orchestrator.jobs.execution import execute, open_run
from orchestrator.jobs.explore.job import Explore
from orchestrator.jobs.fix.job import Fix
from orchestrator.jobs.job import Job
from orchestrator.jobs.review.input.selection import Selection
from orchestrator.jobs.review.job import Review
from orchestrator.journal.events import AgentFinished, AgentQueued
from orchestrator.journal.result import Result
from orchestrator.mcp_server.tickets import Ticket
from policies.capabilities import Capability, Grants
from policies.limits import MAX_CALLS_PER_REPLY
from policies.options.review import Gate
from workers.processes.threads import in_thread
from workers.protocol.events import Emit, Event, Notice
from workers.toolkit.factory import Output, ToolError, tool

if TYPE_CHECKING:
    from orchestrator.mcp_server.workplace import Workplace

_FIX_NEEDS = frozenset({Capability.WRITE, Capability.SHELL})


@dataclass(frozen=True)
class Call:
    """What one of these tools is handed."""

    place: "Workplace"
    ticket: Ticket
    delegated: Grants
    """What sub-agents may use."""
    can_poll: bool

    async def perform(
        self, job: Job, own: Mapping[str, Any], *listeners: Emit, background: bool
    ) -> Result:
        if background and not self.can_poll:
            raise ToolError("Leave out background. The lean set has it only with --max-wait.")
        flags = {**self.place.flags, **own}
        settings = await in_thread(lambda: job.load_settings(flags))
        if background:
            # Only now, so that a call which is refused hears of it at once.
            self.ticket.release()
        async with self.place.turns:
            heard, standing = [self.ticket.report, *listeners], self.place.context.run
            run = self.ticket.run = open_run(settings, heard, self.ticket.id, beside=standing)
            return await execute(job, run, flags)


@tool(Capability.READ, effect="changes", concurrent=True)
async def run_subagent(call: Call, type: str, task: str, background: bool = False) -> Output:
    """Give a self-contained task to a sub-agent and get its report."""
    context = call.place.context
    assignment = context.run.service(Delegations).assign(type, task, context, call.delegated)
    agent = context.run.crew.name(assignment)

    def keep(event: Event) -> None:
        # The standing run numbers the agents, and `read_report` looks there.
        if isinstance(event, AgentQueued | AgentFinished):
            context.run.journal.append(context.run.id, event)

    job = Delegate(role=assignment.role.name, task=task, agent=agent, trail=context.run.id)
    result = await call.perform(job, {"allow": sorted(call.delegated)}, keep, background=background)
    return _output(result, result.answer)


@tool(Capability.READ, concurrent=True)
async def explore(
    call: Call,
    questions: Annotated[list[str], Field(min_length=1, max_length=MAX_CALLS_PER_REPLY)],
    continues: str | None = None,
    background: bool = False,
) -> Output:
    """Answer questions about the code, in parallel, with checked citations."""
    job = Explore(questions=tuple(questions), continues=continues)
    result = await call.perform(job, {}, background=background)
    return _output(result, job.as_text(result))


@tool(Capability.READ, concurrent=True)
async def review(
    call: Call,
    base: str | None = None,
    head: str | None = None,
    prove: bool = False,
    checks: list[str] | None = None,
    no_model: bool = False,
    gate: Gate | None = None,
    background: bool = False,
) -> Output:
    """Review the uncommitted changes, or those since the git ref `base`. `prove` runs both
    versions, and needs the shell grant."""
    # Here a model asks, and picks the commit whose config applies. So only the call can say prove.
    if prove and Capability.SHELL not in call.place.context.files.grants:
        raise ToolError("prove runs the change's code. The user can pass --allow shell.")
    own: dict[str, object] = {"prove": prove}
    own |= {"checks": checks} if checks else {}
    own |= {"gate": gate} if gate else {}
    own |= {"model": False} if no_model else {}

    def say(text: str) -> None:
        call.ticket.report(Notice(text=text))

    selection = Selection(
        call.place.context.files.root, say, base=base, head=head, follows_ci=False
    )
    job = Review(change=await in_thread(selection.find))
    result = await call.perform(job, {"review": own}, background=background)
    return _output(result, job.as_text(result))


@tool(Capability.READ, effect="destroys", concurrent=True)
async def fix(
    call: Call,
    goal: str = "",
    checks: list[str] | None = None,
    max_rounds: Annotated[int | None, Field(ge=1)] = None,
    tasks: str = "",
    issue: int | None = None,
    open_pr: bool = False,
    only: tuple[str, ...] = (),
    tolerate: tuple[str, ...] = (),
    apply: bool = False,
    review: Annotated[str | None, Field(pattern="^[0-9a-f]+$")] = None,
    background: bool = False,
) -> Output:
    """Repair the code on a new branch until its checks pass; `apply` puts a green result in the
    checkout. `review` is the run whose proven findings to fix. Needs the write and shell grants."""
    context = call.place.context
    # On the command line the user asks for a fix. Here a model does, so the grants must allow it.
    if not context.files.grants >= _FIX_NEEDS:
        raise ToolError("fix runs commands and writes. The user can pass --allow write,shell.")
    if issue is not None and Capability.GITHUB not in context.files.grants:
        raise ToolError("An issue is read from GitHub. The user can pass --allow github.")
    ceiling = context.run.settings.fix.max_rounds
    own = {"fix": {"max_rounds": min(max_rounds or ceiling, ceiling)}}
    job = Fix(
        goal=goal,
        checks=tuple(checks or ()),
        tasks=context.files.resolve(tasks) if tasks else None,
        issue=issue,
        review=review,
        open_pr=open_pr,
        only=only,
        tolerate=tolerate,
        apply=apply,
    )
    result = await call.perform(job, own, background=background)
    return _output(result, job.as_text(result))


def _output(result: Result, text: str) -> Output:
    """Findings and red checks are answers. Only work that did not finish is an error."""
    finished = result.status == "done"
    problem = "" if finished else f"{result.status}: {result.error or 'see below'}"
    text = "\n".join(filter(None, (problem, text)))
    return Output(text, result.model_dump(mode="json"), ok=finished)


JOB_TOOLS = (run_subagent, explore, review, fix)
