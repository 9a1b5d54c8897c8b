"""What earlier runs left on a pull request. Only what the token's own account wrote counts."""

from collections.abc import Callable
from dataclasses import dataclass, field

from orchestrator.forges.forge import Forge, ForgeError
from orchestrator.jobs.review.findings import Finding
from orchestrator.jobs.review.memory import Memory
from orchestrator.jobs.review.posting.markers import Thread, read_memory, read_thread
from policies.options.review import Threshold
from workers.review.claims import rank


@dataclass
class Earlier:
    fail_on: Threshold = "high"
    summary_id: int | str | None = None
    summary: str = ""
    memory: Memory = field(default_factory=Memory)
    open: list[Thread] = field(default_factory=list)
    resolved: list[Thread] = field(default_factory=list)

    def has_comment(self, finding: Finding) -> bool:
        return self._is_among(finding, [*self.open, *self.resolved])

    def settle(self, finding: Finding) -> Finding:
        return finding.model_copy(update={"resolved": self._is_among(finding, self.resolved)})

    def _is_among(self, finding: Finding, threads: list[Thread]) -> bool:
        """A passing remark does not stand for a blocking problem on its line."""
        bar = rank(self.fail_on)
        known = {
            mark
            for thread in threads
            if rank(thread.severity) >= bar or rank(finding.severity) < bar
            for mark in thread.marks
        }
        if finding.subjects:
            return known.issuperset(finding.subjects)
        return not known.isdisjoint(finding.marks)


async def read_earlier(
    forge: Forge, number: int, fail_on: Threshold, say: Callable[[str], None]
) -> Earlier:
    earlier, (summaries, comments) = Earlier(fail_on), await forge.own_posts(number)
    for one in summaries:
        if (memory := read_memory(one.body)) is not None:
            earlier.summary_id, earlier.summary, earlier.memory = one.id, one.body, memory
    threads = [(one.id, thread) for one in comments if (thread := read_thread(one.body))]
    settled: set[str] = set()
    try:
        settled = await forge.settled_comments(number) if threads else settled
    except ForgeError as error:
        say(f"Cannot tell which threads are resolved, so every finding counts. {error}")
    for comment_id, thread in threads:
        (earlier.resolved if comment_id in settled else earlier.open).append(thread)
    return earlier
