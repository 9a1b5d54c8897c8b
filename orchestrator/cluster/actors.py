"""Actors as the crew sees them, wherever they run."""

import asyncio
import contextlib
from collections.abc import Collection
from typing import TYPE_CHECKING, Any, ClassVar

from policies.errors import GangerError
from policies.roles import Role
from workers.trees.source import Source

if TYPE_CHECKING:
    from orchestrator.cluster.shipping import OfferedSnapshot

_STOP_GRACE_SECONDS = 1.5


class ActorLostError(GangerError):
    pass


class Actor:
    pid: int = 0
    node: str = ""

    async def call(self, method: str, *arguments: object, timeout: float | None) -> Any:
        try:
            async with asyncio.timeout(timeout):
                return await self._call(method, arguments)
        except TimeoutError:
            raise ActorLostError(f"Its process did not respond for {timeout:.0f} s.") from None

    def kill(self) -> None:
        raise NotImplementedError

    async def dismiss(self) -> None:
        """Given a moment, the agent ends its own processes and removes its tree."""
        with contextlib.suppress(ActorLostError, asyncio.CancelledError):
            await self.call("stop", timeout=_STOP_GRACE_SECONDS)
        self.kill()

    async def lost_with_its_node(self) -> bool:
        """Asked after a loss: whether the machine is to blame, and not what the agent did."""
        return False

    async def _call(self, method: str, arguments: tuple[object, ...]) -> Any:
        raise NotImplementedError


class RayActor(Actor):
    def __init__(self, handle: Any) -> None:
        self._handle = handle

    def kill(self) -> None:
        import ray

        ray.kill(self._handle)

    async def _call(self, method: str, arguments: tuple[object, ...]) -> Any:
        from ray.exceptions import RayError

        try:
            return await getattr(self._handle, method).remote(*arguments)
        except RayError as error:
            raise ActorLostError(f"Its process died ({type(error).__name__}).") from error


class Pool:
    """Where a run's actors come from."""

    remote: ClassVar[bool] = False
    """Whether they may run on machines that cannot see the workspace."""

    def start(self) -> None:
        """Begin to get ready, in the background."""

    async def take(self, role: Role, avoid: Collection[int]) -> Actor:
        """An actor for the role, preferably not one of the processes in `avoid`."""
        raise NotImplementedError

    async def offer(self, source: Source, *, secrets: bool) -> "OfferedSnapshot | None":
        """Let other machines fetch the source's snapshot. None if there are no others."""
        return None

    def give_back(self, actor: Actor) -> None:
        """Keep an actor whose agent has ended cleanly, since a new one is slower to start."""
        raise NotImplementedError

    async def aclose(self) -> None:
        """The run has ended."""
