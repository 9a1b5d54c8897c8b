"""One review with the new inline comments, and one summary that later runs rewrite."""

from dataclasses import dataclass

from orchestrator.forges.forge import Forge, ForgeError, InlineComment, Pull
from orchestrator.jobs.review.findings import Assessment
from orchestrator.jobs.review.formats.markdown import document
from orchestrator.jobs.review.memory import Memory
from orchestrator.jobs.review.posting.earlier import Earlier
from orchestrator.jobs.review.posting.markers import memory_markers
from orchestrator.jobs.review.posting.placing import beside_its_cause, on_its_lines
from workers.diffs.model import FileDiff
from workers.diffs.parsing import parse_diff
from workers.diffs.text import diff_text

# GitHub lets an account create 80 things a minute.
MAX_INLINE_COMMENTS = 50

Threads = dict[str, InlineComment]
"""By their findings' fingerprints."""


@dataclass
class Publisher:
    forge: Forge
    pull: Pull
    earlier: Earlier
    assessment: Assessment
    memory: Memory

    async def publish(self, files: list[FileDiff]) -> int:
        """Returns how many inline comments it added."""
        new, earlier = self._threads(files), self.earlier
        # One line outside the forge's own diff fails the whole review, and it does not say which.
        if not await self._accepted(new):
            diff, _ = await self.forge.diff(self.pull.number)
            shown = self._threads(parse_diff(diff_text(diff)))
            new = shown if shown and shown != new and await self._accepted(shown) else {}
            if not new:
                await self._create({})
        summary = self._summary(new)
        if earlier.summary_id is not None and summary.strip() != earlier.summary.strip():
            await self.forge.edit_summary(self.pull, earlier.summary_id, summary)
        return len(new)

    def _threads(self, files: list[FileDiff]) -> Threads:
        threads: Threads = {}
        for one in self.assessment.findings:
            if len(threads) < MAX_INLINE_COMMENTS and not self.earlier.has_comment(one):
                if thread := on_its_lines(one, files, self.forge.suggestion):
                    threads[one.fingerprint] = thread
                elif files and self.assessment.blocks(one):
                    threads[one.fingerprint] = beside_its_cause(one, files)
        return threads

    async def _accepted(self, new: Threads) -> bool:
        try:
            await self._create(new)
        except ForgeError as error:
            if error.status != 422 or not new:
                raise
            return False
        return True

    async def _create(self, new: Threads) -> None:
        summary = self._summary(new) if self.earlier.summary_id is None else None
        if summary or new:
            await self.forge.post_review(self.pull, summary, list(new.values()))

    def _summary(self, new: Threads) -> str:
        old = filter(self.earlier.has_comment, self.assessment.findings)
        inline = {*new, *(finding.fingerprint for finding in old)}
        markers = memory_markers(self.memory, self.forge.max_body_chars // 2)
        footer = f"\n\nReviewed at {self.pull.head}."
        room = self.forge.max_body_chars - len(markers) - len(footer)
        return markers + document(self.assessment, room, inline) + footer
