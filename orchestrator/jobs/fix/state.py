"""How far a `fix` run has come: a fold over its events, the same whether live or resumed."""

from collections import deque

from orchestrator.jobs.fix.events import (
    Advance,
    Attempt,
    Checkpoint,
    EvidenceNoted,
    FixSurveyed,
    LaneEvent,
    LaneOpened,
    PartsPlanned,
    RoundFinished,
    TaskEnded,
    WholeSuiteRun,
)
from orchestrator.jobs.fix.tasks import Evidence, TaskResult
from workers.fixing.progress import fingerprint
from workers.protocol.events import Event
from workers.trees.source import Snapshot

_REMEMBERED = 500
_RECALLED_ATTEMPTS = 4


class State:
    """One line of work."""

    def __init__(
        self, snapshot: Snapshot, origin: Checkpoint, lane: int = 0, *, defers: bool = False
    ) -> None:
        self.snapshot, self.origin, self.lane, self.defers = snapshot, origin, lane, defers
        self.commit: str | None = None
        self.commits: list[str] = []
        """All that this run has made, also those that it has replaced."""
        self.uncommitted = ""
        self.rounds = 0
        self.said: list[str] = []
        """What the workers whose changes were kept say that they did."""
        self.parts: tuple[str, ...] = ()
        self.settled: list[Evidence] = []
        self.evidence: Evidence | None = None
        """Of the part that is being worked on."""
        self.part_origin = origin
        self._begin(origin)

    def _begin(self, start: Checkpoint) -> None:
        self.tree, self.rules, self.verdict = start.tree, start.rules, start.verdict
        self.first_tree = start.tree
        """From which workers set out."""
        self.stalled = 0
        """Rounds that were dropped since the last repair."""
        self.visited = deque([fingerprint(self.verdict)], _REMEMBERED)
        self.tried: deque[str] = deque(maxlen=_REMEMBERED)
        self.rejected: deque[Attempt] = deque(maxlen=_RECALLED_ATTEMPTS)
        self.tidied = False
        """Whether the tools' own fixes have been tried on this tree."""
        self.searched = ""
        """What came of the search among small edits on this tree, if there was one."""
        self.blocked: list[str] = []
        """The reasons of the rounds in a row that were blocked."""
        self.remaining = ""
        """What a worker or a reviewer says is left of the goal, whatever the checks say."""
        self.disputed = ""

    @property
    def changed(self) -> bool:
        return self.tree != self.snapshot.tree

    @property
    def checkpoint(self) -> Checkpoint:
        return Checkpoint(tree=self.tree, rules=self.rules, verdict=self.verdict)

    def take(self, event: Event) -> None:
        if isinstance(event, RoundFinished):
            self._take_round(event)
        elif isinstance(event, WholeSuiteRun):
            self.verdict = event.verdict
        elif isinstance(event, PartsPlanned):
            self.parts = event.parts
        elif isinstance(event, EvidenceNoted):
            self._take_evidence(event)

    def _take_evidence(self, event: EvidenceNoted) -> None:
        if event.start:
            self._begin(event.start)
        self.evidence, self.remaining = event.evidence, event.evidence.remaining
        if event.evidence.goal:
            self.settled.append(event.evidence)
            self.evidence, self.part_origin = None, self.checkpoint

    def _take_round(self, event: RoundFinished) -> None:
        attempts, self.rounds = event.round.attempts, event.round.number
        self.tidied = event.tidied or (self.tidied and not event.advance)
        by_model = attempts[0].author == "model" and not event.tidied
        if attempts[0].author == "search":
            self.searched = f"The one edit that it found was dropped: {attempts[0].why}."
        reasons = [one.blocked for one in attempts]
        self.blocked = [*self.blocked, reasons[0]] if all(reasons) and not event.advance else []
        self.disputed = next((one.disputed for one in attempts if one.disputed), "")
        flaky = tuple(dict.fromkeys([*self.verdict.flaky, *event.flaky]))
        if event.advance:
            self._take_advance(event.advance)
            if by_model:
                self.remaining = next((a.unfinished for a in attempts if a.kept), "")
                self.said += (one.summary for one in attempts if one.kept)
        elif by_model:
            self.stalled += 1
            self.tried.extend(event.tried)
            self.rejected.extend(attempts)
        self.verdict = self.verdict.model_copy(update={"flaky": flaky})

    def _take_advance(self, advance: Advance) -> None:
        self.tree, self.commit, self.verdict = advance.tree, advance.commit, advance.verdict
        self.uncommitted = advance.uncommitted
        self.commits += filter(None, [advance.commit])
        self.visited.append(fingerprint(advance.verdict))
        self.searched = ""
        self.tried.clear()
        self.rejected.clear()
        if advance.repairs:
            self.stalled = 0


class Trunk(State):
    """The line that is delivered. It also knows the others."""

    def __init__(self, start: FixSurveyed) -> None:
        first = start.baseline
        origin = Checkpoint(tree=start.snapshot.tree, rules=first.rules, verdict=first.verdict)
        super().__init__(start.snapshot, origin)
        self.test_files, self.tasks = first.test_files, start.tasks
        self.culprit, self.suspects = first.culprit, first.suspects
        self.lanes: dict[int, State] = {}
        self.ended: dict[int, TaskResult] = {}

    def take(self, event: Event) -> None:
        if isinstance(event, LaneOpened):
            self.lanes[event.lane] = State(
                self.snapshot, self.checkpoint, event.lane, defers=event.defers
            )
            self.ended.pop(event.lane, None)
        elif isinstance(event, LaneEvent) and event.lane:
            self.lanes[event.lane].take(event)
        elif isinstance(event, TaskEnded):
            self.ended[event.number] = event.result
            self.lanes.pop(event.number, None)
            self.rules = event.rules or self.rules
            if event.advance:
                self._take_advance(event.advance)
        else:
            super().take(event)
