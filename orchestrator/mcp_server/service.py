"""What `ganger mcp` offers and does, whatever the transport."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from orchestrator.conversation.brief import habits
from orchestrator.delegation.delegations import naming_roles
from orchestrator.mcp_server.jobs import JOB_TOOLS, Call
from orchestrator.mcp_server.places import Places
from orchestrator.mcp_server.tickets import TICKET_TOOLS, Ticket, Tickets
from orchestrator.mcp_server.workplace import Workplace, open_workplace
from orchestrator.roles.loading import load_roles
from orchestrator.toolkit.context import runs_in_supervisor, tools_of
from policies.capabilities import GRANTABLE, Capability, Grants, narrow_grants
from policies.errors import did_you_mean
from policies.limits import MAX_OUTPUT_CHARS
from policies.roles import OPERATOR
from workers.agent.hooks import hooked
from workers.protocol.events import Emit
from workers.protocol.messages import Json, ToolResult, ToolSpec
from workers.text.wording import spelt
from workers.toolkit.calling import call_tool, refusal
from workers.toolkit.factory import Output, Tool, ToolError, tool
from workers.toolkit.toolset import HeldTool

LEAN_TOOLS = (
    "set_workspace",
    "list_directory",
    "read_file",
    "write_file",
    "edit_file",
    "search_files",
    "run_command",
    "run_subagent",
)
_NO_WORKSPACE = (
    "No workspace is set. Ask the user for the project's folder, and call set_workspace."
)


@tool(Capability.READ, effect="changes")
async def set_workspace(service: "Service", path: str) -> Output:
    """Choose the project folder to work in."""
    current = service.place.context.files.cwd if service.place else None
    folder = service.places.choose(path, current)
    brief = await (await service.move(folder)).brief()
    text = f"The workspace is now {spelt(str(folder))}.\n{brief}".strip()
    return Output(text, {"workspace": str(folder)})


class Service:
    def __init__(
        self, flags: Mapping[str, Any], *, lean: bool, max_wait: float | None = None
    ) -> None:
        self.places = Places(flags)
        self.place: Workplace | None = None
        self._lean = lean or self.places.settings.toolset == "lean"
        # A small model pays for every schema, so it polls only where its host cannot wait.
        self._can_poll = not self._lean or max_wait is not None
        self._tickets = Tickets(max_wait)
        self._stack = contextlib.AsyncExitStack()
        self._calls: dict[asyncio.Task[ToolResult], str] = {}
        self._moving = asyncio.Lock()

    async def open(self) -> str:
        """Get ready, and give the instructions for the host's model."""
        if not self.places.named:
            roots = ", ".join(map(str, self.places.roots))
            state = _NO_WORKSPACE + (f" It must be within: {roots}" if roots else "")
        else:
            state = await (await self.move(self.places.settings.workspace)).brief()
        advice = habits(self.tools) if self.places.settings.chat.brief else ""
        return f"{advice}\n{state}".strip()

    @property
    def tools(self) -> dict[str, Tool]:
        offered = [*tools_of(OPERATOR, self._grants, lean=False), set_workspace, *JOB_TOOLS]
        by_name = {one.name: one for one in offered}
        if self._lean:
            by_name = {name: by_name[name] for name in LEAN_TOOLS if name in by_name}
        return by_name | {one.name: one for one in TICKET_TOOLS if self._can_poll}

    def spec(self, offered: Tool) -> ToolSpec:
        if offered.name != "run_subagent":
            return offered.spec
        roles = self.place.roles if self.place else load_roles(self.places.settings)[0]
        usable = [role for role in roles.values() if role.needs <= self._delegated]
        return naming_roles(offered.spec, usable, background=self._can_poll)

    def start(self, name: str, arguments: Json, report: Emit) -> asyncio.Task[ToolResult]:
        """Begin a call. Cancelling the task aborts it, and `aclose` waits for its clean-up."""
        return self._spawn(name, lambda: self._call(name, arguments, report))

    async def move(self, folder: Path) -> Workplace:
        if self.place and self.place.context.files.root == folder:
            self.place.context.files.cwd = folder
            return self.place
        if self.place and (busy := set(self._calls.values()) - {set_workspace.name}):
            raise ToolError(f"Wait until {', '.join(sorted(busy))} has finished.")
        flags = self.places.flags_for(folder)
        # The sandbox, its processes and what was read all belong to the old folder.
        self.place = None
        await self._stack.aclose()
        self.place = await self._stack.enter_async_context(open_workplace(flags, lean=self._lean))
        self.places.settle_in(folder)
        return self.place

    async def aclose(self) -> None:
        for task in self._calls:
            if not task.cancelling():
                task.cancel()
        await asyncio.gather(*self._calls, return_exceptions=True)
        self.place = None
        await self._stack.aclose()

    @property
    def _grants(self) -> Grants:
        return self.place.context.files.grants if self.place else self.places.settings.grants

    @property
    def _delegated(self) -> Grants:
        withheld = {Capability.SHELL, Capability.DELETE} if self._lean else set()
        return narrow_grants(self._grants, GRANTABLE - withheld)

    def _spawn(
        self, name: str, work: Callable[[], Awaitable[ToolResult]]
    ) -> asyncio.Task[ToolResult]:
        async def guarded() -> ToolResult:
            try:
                return await work()
            except Exception as fault:
                return refusal(f"{name} failed: {type(fault).__name__}: {str(fault)[:300]}")

        task = asyncio.create_task(guarded())
        self._calls[task] = name
        task.add_done_callback(self._calls.pop)
        return task

    async def _call(self, name: str, arguments: Json, report: Emit) -> ToolResult:
        async with self._moving:
            offered, place = self.tools.get(name), self.place
            if offered is None:
                return refusal(f"There is no tool {name[:80]!r}.{did_you_mean(name, self.tools)}")
            held = HeldTool(
                offered.spec, partial(self._use, offered, place, report), offered.effect
            )
            held = hooked(held, place.context.files) if place else held
            if offered is set_workspace:
                return await held.invoke(arguments)
        at_once = offered.concurrent or offered.effect == "reads"
        at_once |= offered in (*JOB_TOOLS, *TICKET_TOOLS)
        async with contextlib.nullcontext() if at_once or not place else place.in_order:
            return await held.invoke(arguments)

    async def _use(
        self, offered: Tool, place: Workplace | None, report: Emit, arguments: Json
    ) -> ToolResult:
        if offered is set_workspace:
            return await call_tool(offered, self, arguments, MAX_OUTPUT_CHARS)
        if offered in TICKET_TOOLS:
            return await call_tool(offered, self._tickets, arguments, MAX_OUTPUT_CHARS)
        if place is None:
            return refusal(_NO_WORKSPACE)
        if offered in JOB_TOOLS:
            return await self._job(place, offered, arguments, report)
        context = place.context
        handed = context if runs_in_supervisor(offered) else context.files
        return await call_tool(offered, handed, arguments, context.files.output_chars)

    async def _job(
        self, place: Workplace, offered: Tool, arguments: Json, report: Emit
    ) -> ToolResult:
        """A job is a task of its own, so it can outlast its call but not the server."""

        def start(ticket: Ticket) -> asyncio.Task[ToolResult]:
            call = Call(place, ticket, self._delegated, self._can_poll)
            limit = place.context.files.output_chars
            return self._spawn(offered.name, lambda: call_tool(offered, call, arguments, limit))

        return await self._tickets.attend(Ticket(report, start))
