"""The object inside a Ray actor. A driver cannot receive calls, so the supervisor pulls."""

import asyncio
import contextlib
import importlib
import os
import pickle
import socket
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import psutil

from policies.capabilities import Capability, parse_grants
from policies.errors import GangerError
from policies.frozen import build_validators
from policies.limits import output_chars
from policies.roles import VERIFIER, select_tools
from policies.secrets import without_secrets
from workers.agent.exchange import (
    Answer,
    Brief,
    Closeness,
    Comparison,
    Ending,
    Need,
    NextRequest,
    Step,
)
from workers.agent.hooks import hooked
from workers.agent.kit import Kit
from workers.node.arrival import open_shipped
from workers.node.identity import build, home_folder, release
from workers.node.shipment import ObjectsSent, ObjectsWanted
from workers.node.workplace import changes, open_tree, prepare
from workers.processes.faults import report_fault
from workers.protocol.events import Event
from workers.protocol.messages import Json, ModelError, Reply, Request, ToolCall, ToolResult
from workers.protocol.profile import ModelProfile
from workers.protocol.reports import Outcome
from workers.text.decoding import decode
from workers.toolkit.catalogue import BESIDE_FILES, load_tools
from workers.toolkit.context import ToolContext, Tree
from workers.toolkit.toolset import HeldTool, ToolSet, hold

AnswerT = TypeVar("AnswerT")
HEARTBEAT_SECONDS = 2.0
_EVENT_DELAY_SECONDS = 0.1


class Uplink:
    """One agent's line to the supervisor. To the loop it is just a `Model`."""

    def __init__(self, profile: ModelProfile) -> None:
        self.profile = profile
        self.replies = 0
        # A deque, because tools emit from their threads.
        self.events: deque[Event] = deque()
        self.needs: asyncio.Queue[Need] = asyncio.Queue()
        self.answers: asyncio.Queue[Answer] = asyncio.Queue()
        self.draft = self._sent_draft = b""
        self._last_request = Request(messages=())
        self._one_at_a_time = asyncio.Lock()

    async def ask(self, request: Request) -> Reply:
        reply = await self._exchange(request, Reply)
        self.replies += 1
        return reply

    async def relay(self, name: str, arguments: Json) -> ToolResult:
        return await self._exchange(ToolCall(id="", name=name, arguments=arguments), ToolResult)

    async def compare(self, question: str, texts: Sequence[str]) -> Sequence[float] | None:
        return (await self._exchange(Comparison(question, texts), Closeness)).scores

    async def fetch(self, wanted: ObjectsWanted) -> ObjectsSent:
        return await self._exchange(wanted, ObjectsSent)

    def step(self, need: Need | None) -> Step:
        draft = None if self.draft == self._sent_draft else self.draft
        self._sent_draft = self.draft
        return Step(need, [self.events.popleft() for _ in range(len(self.events))], draft)

    async def _exchange(self, need: Need | Request, expected: type[AnswerT]) -> AnswerT:
        async with self._one_at_a_time:
            if isinstance(need, Request):
                self._last_request, need = need, NextRequest.after(self._last_request, need)
            self.needs.put_nowait(need)
            answer = await self.answers.get()
        if isinstance(answer, ModelError):
            raise answer
        assert isinstance(answer, expected)
        return answer


def preload() -> None:
    """Do now what would otherwise slow the first agent's start."""
    for tool in load_tools(BESIDE_FILES, parse_grants(["write,shell"])):
        _ = tool.spec
    for module in (
        "workers.agent.lookup",
        "workers.agent.routines",
        "workers.agent.surroundings",
        "workers.graph.head_start",
        "tree_sitter",
    ):
        importlib.import_module(module)
    # The detector loads its tables on first use.
    decode(b"text")
    build_validators()


class AgentActor:
    """Hosts one agent at a time. All of an agent's state hangs off its task and its uplink."""

    def __init__(self) -> None:
        self._uplink = Uplink(ModelProfile())
        self._task: asyncio.Task[None] | None = None

    async def whereabouts(self) -> tuple[int, str]:
        return os.getpid(), socket.gethostname()

    async def identify(self) -> tuple[str, str, str]:
        """Its release, its build and its Ray node. Every release must answer this alike."""
        import ray

        return release(), build(), ray.get_runtime_context().get_node_id()

    async def warm(self) -> None:
        preload()

    async def relay(self, call: bytes) -> bytes:
        """Serve a pickled call, which the warm cluster's host passes on unread."""
        method, arguments = pickle.loads(call)
        return pickle.dumps(await getattr(self, method)(*arguments))

    async def begin(self, brief: Brief) -> Step:
        self._uplink = Uplink(brief.profile)
        self._task = asyncio.create_task(_live(brief, self._uplink))
        return await self.advance(None)

    async def advance(self, answer: Answer | None, profile: ModelProfile | None = None) -> Step:
        """Hand over the answer to the last need, and wait for the next one or for news."""
        uplink = self._uplink
        uplink.profile = profile or uplink.profile
        if answer is not None:
            uplink.answers.put_nowait(answer)
        heartbeat = time.monotonic() + HEARTBEAT_SECONDS
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_EVENT_DELAY_SECONDS):
                    return uplink.step(await uplink.needs.get())
            if uplink.events or time.monotonic() > heartbeat:
                return uplink.step(None)

    async def stop(self) -> None:
        """Cancel the agent, and return once its processes and its tree are gone."""
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])


async def _live(brief: Brief, uplink: Uplink) -> None:
    before = _Traces.now()
    try:
        ending = await _work(_on_this_node(brief) if brief.shipment else brief, uplink)
    except (GangerError, OSError) as error:
        ending = Ending(Outcome(status="failed", error=str(error)))
    except Exception as fault:
        home = home_folder() if brief.shipment else brief.home
        ending = Ending(Outcome(status="crashed", error=report_fault(fault, home)))
    reusable = ending.outcome.status != "crashed" and _Traces.now() == before
    uplink.needs.put_nowait(replace(ending, reusable=reusable))


class _Traces(NamedTuple):
    """What an agent could leave behind in its process."""

    folder: str
    variables: dict[str, str]
    children: set[int]

    @classmethod
    def now(cls) -> "_Traces":
        children = {child.pid for child in psutil.Process().children()}
        return cls(psutil.Process().cwd(), dict(os.environ), children)


def _on_this_node(brief: Brief) -> Brief:
    """The supervisor's folders and PATH mean nothing here. Its `pass_env` variables do."""
    own = without_secrets(os.environ)
    own.pop("PYTHONPATH", None)
    passed = {k: v for k, v in brief.environment.items() if k in brief.options.shell.pass_env}
    return replace(brief, home=home_folder(), environment=own | passed)


async def _work(brief: Brief, uplink: Uplink) -> Ending:
    equip = partial(_context, brief, uplink)
    if brief.shipment:
        opening = open_shipped(brief.source, brief.shipment, brief.home, uplink.fetch, equip)
    else:
        opening = open_tree(brief.source, brief.home, brief.options.trees)
    async with opening as tree:
        async with contextlib.aclosing(equip(tree)) as context:
            if not brief.shipment:
                await prepare(context)
            tools = _tool_set(brief, context, uplink)
            kit = Kit(brief.role, context, tools, uplink, brief.max_steps)
            try:
                outcome = await brief.routine.perform(kit)
            except ModelError as error:
                outcome = Outcome(status=error.status, error=str(error))
        # What a verifier's checks wrote is of no use, and may be huge.
        writes = Capability.WRITE in context.grants and brief.role.name != VERIFIER.name
        return Ending(outcome, await changes(tree) if writes else b"")


def _context(brief: Brief, uplink: Uplink, tree: Tree) -> ToolContext:
    return ToolContext(
        tree,
        brief.home,
        grants=brief.role.powers(brief.grants),
        options=brief.options,
        run=brief.run,
        agent=brief.agent,
        output_chars=output_chars(brief.profile.window),
        emit=uplink.events.append,
        environment=brief.environment,
    )


def _drafting(tool: HeldTool, tree: Tree, uplink: Uplink) -> HeldTool:
    """The tool, made to pass on what it changes, since the tree ends with this process."""

    async def invoke(arguments: Json) -> ToolResult:
        result = await tool.invoke(arguments)
        with contextlib.suppress(GangerError):
            uplink.draft = await changes(tree)
        return result

    return tool if tool.effect == "reads" else replace(tool, invoke=invoke)


def _tool_set(brief: Brief, context: ToolContext, uplink: Uplink) -> ToolSet:
    offers = load_tools(BESIDE_FILES, context.grants)
    core = select_tools(brief.role, brief.grants, offers, lean=True)
    own = [
        hold(tool, context, context.output_chars, lean=tool in core)
        for tool in select_tools(brief.role, brief.grants, offers, lean=brief.profile.lean)
    ]
    relayed = [HeldTool(spec, partial(uplink.relay, spec.name)) for spec in brief.relayed]
    tools = [hooked(one, context) for one in (*own, *relayed)]
    if brief.drafts:
        tools = [_drafting(one, context.tree, uplink) for one in tools]
    return ToolSet(tools, brief.agent, context.emit)
