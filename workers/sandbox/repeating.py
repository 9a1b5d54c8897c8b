"""Commands that are run again on a timer."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable

from policies.errors import GangerError
from workers.sandbox.background import make_room, named
from workers.sandbox.requests import allowed_seconds, terminal_chars
from workers.sandbox.sandbox import Finished, Sandbox
from workers.toolkit.context import ToolContext

MAX_LOOPS = 5
MAX_RUNS = 200
KEPT_RESULTS = 10


class Loop:
    def __init__(
        self, command: str, interval: float, runs: int, once: Callable[[], Awaitable[Finished]]
    ) -> None:
        self.command = command
        self.interval = interval
        self.planned = runs
        self.done = 0
        self.results: deque[Finished] = deque(maxlen=KEPT_RESULTS)
        self.state = "running"
        self._task = asyncio.create_task(self._repeat(once))

    @property
    def running(self) -> bool:
        return self.state == "running"

    async def stop(self) -> None:
        if self.running:
            self.state = "stopped"
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _repeat(self, once: Callable[[], Awaitable[Finished]]) -> None:
        due = time.monotonic()
        while self.done < self.planned:
            await asyncio.sleep(due - time.monotonic())
            due = time.monotonic() + self.interval
            try:
                self.results.append(await once())
            except (GangerError, OSError) as error:
                self.state = f"failed ({error})"
                return
            self.done += 1
        self.state = "finished"


class Loops:
    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self._sandbox = context.service(Sandbox)
        self.by_name: dict[str, Loop] = {}

    def __getitem__(self, name: str) -> Loop:
        return named(self.by_name, name, "loop")

    def start(self, name: str, command: str, interval: float, runs: int) -> Loop:
        context = self._context
        make_room(self.by_name, name, MAX_LOOPS, "loops")
        cwd, timeout, limit = context.cwd, allowed_seconds(context, None), terminal_chars(context)
        started = self.by_name[name] = Loop(
            command,
            max(interval, context.options.shell.min_loop_interval),
            min(runs, MAX_RUNS),
            # Half the room is for the list of earlier results.
            lambda: self._sandbox.run(command, timeout=timeout, cwd=cwd, limit=limit // 2),
        )
        return started

    async def aclose(self) -> None:
        await asyncio.gather(*(one.stop() for one in self.by_name.values()))
