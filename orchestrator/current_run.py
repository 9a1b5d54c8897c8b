"""One run: everything that its job, its agents and its tools share."""

import asyncio
import secrets
import signal
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from orchestrator.cluster.pools import choose_pool
from orchestrator.config.settings import Settings
from orchestrator.crew.crew import Crew
from orchestrator.crew.remote_agent import Loan
from orchestrator.embeddings.meanings import Meanings
from orchestrator.journal.result import INTERRUPTED, TERMINATED
from orchestrator.journal.store import Journal, JournalError
from orchestrator.models.budget import Budget
from orchestrator.models.gate import Gate, Queues
from workers.agent.exchange import Brief
from workers.protocol.events import Emit, Event, Progress
from workers.protocol.status import Status
from workers.toolkit.factory import Tool
from workers.toolkit.services import ServiceOwner

# The reply that spends the last token may be a finished answer. It gets this long to arrive.
_BUDGET_GRACE_SECONDS = 0.75


@dataclass(frozen=True)
class Stop:
    status: Status
    reason: str
    exit_code: int | None = None


SIGNAL_STOPS = {
    signal.SIGINT: Stop("aborted", "Interrupted.", INTERRUPTED),
    signal.SIGTERM: Stop("aborted", "Terminated.", TERMINATED),
    signal.SIGHUP: Stop("aborted", "The terminal was closed.", TERMINATED),
}


def new_run_id() -> str:
    return secrets.token_hex(4)


class OwnTool(NamedTuple):
    """A tool of the program that embeds ganger, and the roles that it names."""

    tool: Tool
    roles: frozenset[str] | None


class Run(ServiceOwner):
    """Make it with `open_run`, inside the event loop that will execute it."""

    def __init__(
        self,
        run_id: str,
        settings: Settings,
        listeners: Iterable[Emit],
        lend: Callable[["Run", Brief], AbstractAsyncContextManager[Loan]],
        own_tools: Mapping[str, OwnTool],
        queues: Queues,
    ) -> None:
        super().__init__()
        self.id, self.settings, self.own_tools = run_id, settings, own_tools
        self.workspace, self.home = settings.workspace, settings.home
        self.resumed = False
        self.listeners = list(listeners)
        self.journal = Journal(self.home)
        self.budget = Budget(settings, self._out_of_budget)
        self.gate = Gate(settings, self.budget, self.emit, queues)
        self.meanings = Meanings(self.gate, self.emit)
        self._cleanup.push_async_callback(self.gate.aclose)
        self._cleanup.push_async_callback(self.meanings.aclose)
        pool = partial(choose_pool, settings, self.emit, self._head_lost)
        self.crew = Crew(run_id, settings, self.gate, pool, partial(lend, self), self.emit)
        self._loop = asyncio.get_running_loop()
        self.stopped: asyncio.Future[Stop] = self._loop.create_future()
        self.interrupted = asyncio.Event()
        """Set by every signal, also by one that comes after the run has ended."""

    def emit(self, event: Event) -> None:
        """Record an event and show it. Any thread may call this."""
        if not isinstance(event, Progress):
            try:
                self.journal.append(self.id, event)
            except JournalError as error:
                # Work that cannot be recorded cannot be trusted or resumed.
                self.abort(Stop("failed", str(error)))
        self.show(event)

    def record(self, event: Event) -> None:
        """Like `emit`, but it raises: for an event without which `resume` would go wrong."""
        self.journal.append(self.id, event)
        self.show(event)

    def show(self, event: Event) -> None:
        for listener in self.listeners:
            listener(event)

    def abort(self, stop: Stop) -> None:
        """End the run early. The first reason stands. Any thread may call this."""
        if not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._settle, stop)

    def _settle(self, stop: Stop) -> None:
        if stop in SIGNAL_STOPS.values():
            self.interrupted.set()
        if not self.stopped.done():
            self.stopped.set_result(stop)

    def _out_of_budget(self, reason: str) -> None:
        self._loop.call_later(_BUDGET_GRACE_SECONDS, self._settle, Stop("budget", reason))

    def _head_lost(self) -> None:
        reason = f"The cluster's head is lost. Once it is back: ganger resume {self.id}"
        self.abort(Stop("failed", reason))
