"""A first look at another version of a file: on a few tests, in a runner that stays if it can.

What is seen here only spares the verifier most candidates. It decides no verdict.
"""

import asyncio
import json
import os
import re
import tempfile
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from workers.checks.running import Checker
from workers.fixing.shortcuts import MAX_SELECTED
from workers.runners.junit import read_report
from workers.runners.results import CheckResult
from workers.runners.toolchain import Selection
from workers.toolchains import toolchains

# A new version that takes this many times as long as the failing one did is taken to hang.
_SLOWER = 5
_LEAST_WARM_SECONDS, _LEAST_COLD_SECONDS = 0.25, 10
_LIFETIME_SECONDS = 86_400


class Glimpse(BaseModel):
    """How one test went."""

    test: str
    passed: bool = False
    said: str = ""
    line: int = 0
    """Of the test itself, at which it failed."""
    likeness: float = 0
    """Of the two values that it held against each other."""
    seconds: float = 0

    @property
    def progress(self) -> tuple[bool, int, bool, float]:
        return self.passed, self.line, self.said.startswith("Assert"), round(self.likeness, 3)

    @property
    def signature(self) -> tuple[object, ...]:
        return self.progress, re.sub(r"0x[0-9a-f]+", "", self.said)


class Prober:
    """It runs the check anew for each look."""

    def __init__(self, checker: Checker, result: CheckResult) -> None:
        self._checker, self._result = checker, result
        self.at_start: dict[str, Glimpse] = {}
        """How the given tests fail before any edit. Only a runner that stays has looked."""

    async def look(
        self, path: str, line: int, tests: Sequence[str], must_pass: Collection[str] = ()
    ) -> dict[str, Glimpse]:
        """With the file as it is on disk, changed in the function that starts at `line`.

        Tests that were not reached are left out, as any may be after one of `must_pass` has failed.
        """
        before, few = self._result, len(tests) <= MAX_SELECTED
        now = await self._checker.run(
            before.check,
            part=(before.runner, Selection(tests, exactly=True)) if few else None,
            timeout=max(_LEAST_COLD_SECONDS, before.seconds * _SLOWER),
        )
        said = {one.test: one.complaint for one in now.failures}
        return {
            test: Glimpse(test=test, passed=now.tests[test] == "passed", said=said.get(test, ""))
            for test in tests
            if test in now.tests
        }


class _Resident(Prober):
    def __init__(self, checker: Checker, result: CheckResult, folder: Path) -> None:
        super().__init__(checker, result)
        self._folder, self._seconds = folder, dict[str, float]()
        self._answered = asyncio.Event()

    async def start(self, stack: AsyncExitStack, tests: Sequence[str]) -> bool:
        """False unless the tests fail here as they do in a whole run."""
        flags = filter(None, (one.serving(self._result, self._folder) for one in toolchains()))
        if (serving := next(flags, None)) is None or not set(tests) <= set(self._result.tests):
            return False
        (self._folder / "root").write_text(str(self._checker.box.root))
        self._asked, answered = (self._pipe(stack, name) for name in ("asked", "answered"))
        loop = asyncio.get_running_loop()
        loop.add_reader(answered, self._hear, answered)
        stack.callback(loop.remove_reader, answered)
        self._runner = asyncio.create_task(
            self._checker.run(self._result.check, flags=serving, timeout=_LIFETIME_SECONDS)
        )
        self._runner.add_done_callback(lambda _: self._answered.set())
        stack.push_async_callback(self._stop)
        first = self.at_start = await self.look("", 0, tests)
        self._seconds = {test: one.seconds for test, one in first.items() if one.seconds}
        return len(self._seconds) == len(tests) and not any(one.passed for one in first.values())

    async def look(
        self, path: str, line: int, tests: Sequence[str], must_pass: Collection[str] = ()
    ) -> dict[str, Glimpse]:
        if self._runner.done():
            return await super().look(path, line, tests, must_pass) if path else {}
        longest = max(self._seconds.get(one, self._result.seconds / _SLOWER) for one in tests)
        seconds = _LEAST_WARM_SECONDS + _SLOWER * longest
        request = {"path": path, "line": line, "tests": list(tests), "seconds": seconds}
        # The runner can write this folder, and so could leave a link in the file's place.
        (file := self._folder / "request").unlink(missing_ok=True)
        with file.open("x") as opened:
            opened.write(json.dumps(request | {"must_pass": list(must_pass)}))
        self._answered.clear()
        os.write(self._asked, b"\n")
        try:
            patience = _LEAST_COLD_SECONDS + 4 * seconds + _SLOWER * self._result.seconds
            await asyncio.wait_for(self._answered.wait(), patience)
        except TimeoutError:
            await self._stop()
        found = {}
        for row in read_report(self._folder / "result").splitlines():
            with suppress(ValidationError):
                glimpse = Glimpse.model_validate_json(row)
                found[glimpse.test] = glimpse
        return found

    def _hear(self, pipe: int) -> None:
        with suppress(BlockingIOError):
            os.read(pipe, 4096)
            self._answered.set()

    def _pipe(self, stack: AsyncExitStack, name: str) -> int:
        os.mkfifo(self._folder / name)
        stack.callback(os.close, pipe := os.open(self._folder / name, os.O_RDWR | os.O_NONBLOCK))
        return pipe

    async def _stop(self) -> None:
        self._runner.cancel()
        await asyncio.wait([self._runner])


@asynccontextmanager
async def probing(
    checker: Checker, result: CheckResult, tests: Sequence[str]
) -> AsyncIterator[Prober]:
    """`tests` are some that fail. The tree must be as `result` saw it."""
    folder = Path(tempfile.mkdtemp(prefix="resident-", dir=checker.box.temp))
    async with AsyncExitStack() as stack:
        resident = _Resident(checker, result, folder)
        if tests and await resident.start(stack, tests):
            yield resident
            return
    yield Prober(checker, result)
