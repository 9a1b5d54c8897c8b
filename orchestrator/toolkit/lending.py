"""The tools that the supervisor runs for a sub-agent: its own, and those from outside ganger."""

import contextlib
from collections.abc import AsyncIterator, Collection
from functools import partial
from typing import TYPE_CHECKING

from orchestrator.crew.remote_agent import Loan
from orchestrator.current_run import OwnTool, Run
from orchestrator.toolkit.context import (
    SupervisorContext,
    hold_tools,
    open_context,
    runs_in_supervisor,
    tools_of,
)
from orchestrator.toolkit.skills import Skills
from policies.capabilities import Grants
from policies.limits import output_chars
from policies.options.mcp import TOOL_PREFIX, covers
from policies.roles import SUB_AGENT_ROLES, WORKER, Role
from workers.agent.exchange import Brief
from workers.toolkit.toolset import HeldTool, hold

if TYPE_CHECKING:
    from orchestrator.mcp_client.servers import Servers


@contextlib.asynccontextmanager
async def lend(run: Run, brief: Brief) -> AsyncIterator[Loan]:
    role, lean = brief.role, brief.profile.lean
    context = open_context(run, brief.grants, output_chars(brief.profile.window), brief.agent)
    here = {one.name for one in tools_of(role, brief.grants, lean=lean) if runs_in_supervisor(one)}
    async with contextlib.aclosing(context.files):
        tools = hold_tools(context, role, lean=lean, only=here) + await guest_tools(context, role)
        # Under review, the workspace's skills are somebody's change.
        if role.name == WORKER.name and not _is_review(run):
            tools += run.service(Skills).held(brief.profile.window, context.files.output_chars)
        yield Loan(tools, partial(run.meanings.compare, context.files))


async def guest_tools(context: SupervisorContext, role: Role) -> list[HeldTool]:
    """The role's tools from outside. The MCP servers that it names are started, and no others."""
    own = [
        hold(one.tool, context, context.files.output_chars)
        for one in context.run.own_tools.values()
        if _reaches(one, role, context.files.grants)
    ]
    named = {*role.guests, *context.run.settings.mcp.roles.get(role.name, ())}
    served = await server_tools(context, [one for one in named if one.startswith(TOOL_PREFIX)])
    return own + [
        tool for tool in served if not any(covers(one, tool.spec.name) for one in role.barred)
    ]


async def server_tools(
    context: SupervisorContext, patterns: Collection[str] | None
) -> list[HeldTool]:
    """The tools of MCP servers that `patterns` name, or those of every server."""
    if patterns is not None and not patterns:
        return []
    return await context.run.service(_servers).tools(patterns, context.files.output_chars)


def _servers(run: Run) -> "Servers":
    from orchestrator.mcp_client.servers import Servers

    # Under review, the workspace holds somebody's change, which is not what the user trusted.
    return Servers(run.settings, run.emit, trusted=run.settings.trust and not _is_review(run))


def _is_review(run: Run) -> bool:
    return (record := run.journal.get(run.id)) is not None and record.kind == "review"


def _reaches(own: OwnTool, role: Role, grants: Grants) -> bool:
    tool = own.tool
    if tool.name in role.barred or not tool.needs <= role.powers(grants):
        return False
    if tool.name in role.guests or role.name in (own.roles or ()):
        return True
    if own.roles is not None:
        return False
    # Unless it is named, a tool adds no new kind of power to a sub-agent.
    held = {one.capability for one in tools_of(role, grants, lean=False)}
    return not role.delegated or (role.name in SUB_AGENT_ROLES and tool.capability in held)
