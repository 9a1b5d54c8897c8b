"""What a `fix` run records. `resume` needs nothing else."""

from typing import Literal

from orchestrator.jobs.fix.tasks import Evidence, Task, TaskResult
from policies.frozen import Frozen
from workers.fixing.baseline import Baseline
from workers.fixing.verdict import Rules, Verdict
from workers.protocol.events import Event
from workers.text.wording import counted
from workers.trees.source import Snapshot

Author = Literal["model", "search", "tools"]


class FixSurveyed(Event):
    kind = "fix_surveyed"
    snapshot: Snapshot
    baseline: Baseline
    tasks: tuple[Task, ...] = ()

    def line(self) -> str:
        verdict = self.baseline.verdict
        culprit = self.baseline.culprit
        since = f", since {culprit.origin} ({culprit.path}:{culprit.line})" if culprit else ""
        return f"At the start: {counted(verdict.failure_count, 'failure')}{since}"


class Attempt(Frozen):
    agent: str
    author: Author = "model"
    """`tools` are a linter's or a formatter's own fixes."""
    summary: str
    """What the worker says that it did."""
    files: tuple[str, ...] = ()
    discarded: tuple[str, ...] = ()
    """Protected files that it changed, to no effect."""
    kept: bool = False
    why: str
    excerpt: str = ""
    """The start of its diff."""
    blocked: str = ""
    """Why no change to the code can help, as its worker or the installer says."""
    unfinished: str = ""
    """What its worker says is left of the goal."""
    disputed: str = ""
    """Why its worker holds the goal's test to be wrong."""


class Advance(Frozen):
    """Where a round that was kept leaves the run."""

    tree: str
    commit: str | None
    uncommitted: str = ""
    """Why git could not take this round, which leaves `commit` an earlier one."""
    verdict: Verdict
    repairs: bool
    """False if it only got past an error."""


class Round(Frozen):
    number: int
    failures: int
    """How many are left after it."""
    attempts: tuple[Attempt, ...]


class LaneEvent(Event):
    lane: int = 0
    """0 is the branch itself. A task of a list is worked on apart, in the lane of its number."""

    @property
    def label(self) -> str:
        return f"Task {self.lane}: " if self.lane else ""


class RoundFinished(LaneEvent):
    kind = "fix_round"
    round: Round
    advance: Advance | None = None
    tried: tuple[str, ...] = ()
    """Keys of the changes and function versions that were judged, so that none is judged twice."""
    flaky: tuple[str, ...] = ()
    tidied: bool = False
    """Whether it was the tools' own fixes that were tried."""

    def line(self) -> str:
        attempts, left = self.round.attempts, counted(self.round.failures, "failure")
        last = next((one for one in attempts if one.kept), attempts[-1])
        fate = "kept" if last.kept else "dropped"
        return f"{self.label}Round {self.round.number}: {fate} ({last.why}); {left} left"


class WholeSuiteRun(LaneEvent):
    """The verdict on work that was kept after a part of the suite only."""

    kind = "fix_whole_suite"
    verdict: Verdict

    def line(self) -> str:
        return f"By the whole suite: {counted(self.verdict.failure_count, 'failure')}"


class LaneOpened(LaneEvent):
    """The lane starts, or starts again, from the branch as it is now."""

    kind = "fix_lane"
    defers: bool = False
    """Whether it leaves the confirming of a green to its merge, which other lanes may share."""


class PartsPlanned(LaneEvent):
    kind = "fix_parts"
    parts: tuple[str, ...]

    def line(self) -> str | None:
        return f"{self.label}The goal has {len(self.parts)} parts" if self.parts[1:] else None


class Checkpoint(Frozen):
    tree: str
    rules: Rules
    verdict: Verdict


class EvidenceNoted(LaneEvent):
    kind = "fix_evidence"
    evidence: Evidence
    start: Checkpoint | None = None
    """Where the work on this part begins: with its test, if it has one."""

    def line(self) -> str:
        found = self.evidence
        if found.goal or found.remaining:
            return f"{self.label}{found.goal or 'Not yet'}: {found.remaining or found.part}"[:200]
        frozen = f"{counted(len(found.tests), 'new test')} must pass" if found.tests else ""
        return self.label + (frozen or f"No test: {found.opinion}")


class TaskEnded(Event):
    kind = "fix_task"
    number: int
    result: TaskResult
    advance: Advance | None = None
    rules: Rules | None = None

    def line(self) -> str:
        return f"Task {self.number}: {self.result.goal} ({self.result.grounds})"[:300]


FIX_EVENTS = (RoundFinished, WholeSuiteRun, LaneOpened, PartsPlanned, EvidenceNoted, TaskEnded)
