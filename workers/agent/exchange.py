"""What passes between the supervisor and an actor: a brief down, then steps up and answers down."""

from dataclasses import dataclass, field
from pathlib import Path

from policies.capabilities import Grants
from policies.options.tools import ToolOptions
from policies.roles import Role
from workers.agent.routines import Routine
from workers.node.shipment import ObjectsSent, ObjectsWanted, Shipment
from workers.protocol.events import Event
from workers.protocol.messages import ModelError, Reply, Request, ToolCall, ToolResult, ToolSpec
from workers.protocol.reports import Outcome
from workers.trees.source import Source


@dataclass(frozen=True)
class Brief:
    run: str
    agent: str
    role: Role
    routine: Routine
    source: Source
    home: Path
    grants: Grants
    options: ToolOptions
    environment: dict[str, str]
    window: int
    max_steps: int
    lean: bool
    native_tools: bool
    relayed: tuple[ToolSpec, ...] = ()
    """Tools that the supervisor runs on the agent's behalf."""
    shipment: Shipment | None = None
    """On a cluster, how the source arrives. The node then has its own home and environment."""
    drafts: bool = False
    """Whether to send the patch after each change, and not only at the end."""


@dataclass(frozen=True)
class Ending:
    outcome: Outcome
    patch: bytes = b""
    reusable: bool = True
    """False if the agent left something in the actor's process that another could meet."""


Need = Request | ToolCall | ObjectsWanted | Ending
Answer = Reply | ToolResult | ObjectsSent | ModelError


@dataclass(frozen=True)
class Step:
    need: Need | None
    """None means that the actor is still at work, and should be asked again."""
    events: list[Event] = field(default_factory=list)
    draft: bytes | None = None
    """The agent's patch so far, if it has changed since the last step."""
