"""A run's dealings with its pull request: read what is there first, and post once at the end."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from orchestrator.current_run import Run
from orchestrator.forges.choice import open_forge
from orchestrator.forges.forge import ForgeError, Pull
from orchestrator.jobs.review.ledger import Ledger
from orchestrator.jobs.review.posting.earlier import read_earlier
from orchestrator.jobs.review.posting.publishing import Publisher
from policies.errors import GangerError, UsageError
from workers.diffs.model import FileDiff
from workers.protocol.events import Notice
from workers.text.wording import counted


class Posting:
    def __init__(self, pull: Pull, ledger: Ledger, files: list[FileDiff], run: Run) -> None:
        self.posted = False
        self.read_only = False
        self._pull = pull
        self._ledger = ledger
        self._files = files
        self._run = run

    @asynccontextmanager
    async def around_review(self) -> AsyncIterator[None]:
        """A review that fails or runs out is posted too, or an older, cleaner word would stand."""
        await self._read()
        try:
            yield
        except UsageError:
            raise
        except asyncio.CancelledError:
            if reason := self._why_cut_short():
                await self._post_unfinished(reason)
            raise
        except Exception as fault:
            await self._post_unfinished(str(fault) if isinstance(fault, GangerError) else None)
            raise
        posting = asyncio.create_task(self._post())
        try:
            await asyncio.shield(posting)
        except asyncio.CancelledError:
            if not self._why_cut_short():
                posting.cancel()
            await asyncio.gather(posting, return_exceptions=True)
            raise

    def _why_cut_short(self) -> str | None:
        """None if it was the user who stopped the run, since then nothing more may happen."""
        stop = self._run.stopped.result() if self._run.stopped.done() else None
        return stop.reason if stop and stop.status != "aborted" else None

    async def heed_waivers(self) -> None:
        """For a run that posts nothing, and can do without."""
        try:
            await self._read()
        except ForgeError as error:
            self._say(f"Cannot read the pull request's review, so every finding counts. {error}")

    async def _read(self) -> None:
        ledger = self._ledger
        async with open_forge(self._pull.repository, self._say) as forge:
            ledger.earlier = await read_earlier(forge, self._pull.number, ledger.fail_on, self._say)

    async def _post_unfinished(self, reason: str | None) -> None:
        try:
            await self._post(reason)
        except GangerError as error:
            self._say(str(error))

    async def _post(self, stopped: str | None = None) -> None:
        # A review takes minutes, in which another run may have posted.
        await self._read()
        ledger = self._ledger
        assessment = ledger.assessment(stopped)
        # A run that failed early must not wipe out what earlier ones paid for.
        memory = ledger.memory or ledger.earlier.memory
        if assessment.unreviewed:
            kept = ledger.earlier.memory.reproductions | memory.reproductions
            memory = memory.model_copy(update={"reproductions": kept})
        async with open_forge(self._pull.repository, self._say) as forge:
            try:
                publisher = Publisher(forge, self._pull, ledger.earlier, assessment, memory)
                added = await publisher.publish(self._files)
            except ForgeError as error:
                if error.status != 403:
                    raise
                self.read_only = True
                self._say(
                    "The token is read-only, as on a fork's pull request, so nothing was "
                    f"posted. {error}"
                )
            else:
                self.posted = True
                self._say(f"Posted the review, with {counted(added, 'new comment')}.")

    def _say(self, text: str) -> None:
        self._run.emit(Notice(text=text))
