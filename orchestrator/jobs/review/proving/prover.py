"""What `--prove` adds to a review: code's own evidence, and then a test of the models'."""

from contextlib import AsyncExitStack
from dataclasses import dataclass, field

from orchestrator.crew.assignment import Assignment
from orchestrator.current_run import Run
from orchestrator.jobs.review.anchoring import Anchors
from orchestrator.jobs.review.excerpts import short_hash
from orchestrator.jobs.review.findings import Finding
from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.checkout import source_for
from orchestrator.jobs.review.ledger import Ledger
from orchestrator.jobs.review.proving.briefs import brief
from orchestrator.jobs.review.proving.trees import open_pair
from policies.capabilities import Capability
from policies.errors import GangerError
from policies.roles import EXPLORER, VERIFIER
from workers.checks.detection import named_checks
from workers.diffs.model import FileDiff
from workers.processes.threads import in_thread
from workers.protocol.events import Event, Notice
from workers.review.claims import rank
from workers.review.evidence import Examination, Proof, Reproduction
from workers.review.proving.checks import Suite
from workers.review.proving.examining import examine
from workers.review.proving.pair import Pair, Spot
from workers.review.proving.reproducing import Reproducer
from workers.review.proving.verifier import INSTRUCTIONS
from workers.sandbox.choice import choose_backend
from workers.text.wording import counted

OWED = "--prove"
TRIES = 3
TRIES_WHEN_GUIDED = 2

_REPRODUCTIONS = "reproducing the findings"
# With no shell, it cannot be led to run anything but what code runs for it.
_ROLE = VERIFIER.model_copy(
    update={
        "instructions": INSTRUCTIONS,
        "tools": (VERIFIER.tools & EXPLORER.tools) - {"read_project_instructions", "recall"},
        "lean": EXPLORER.lean,
        "families": frozenset(),
        "needs": frozenset(),
        "cpus": EXPLORER.cpus,
        "memory_mib": EXPLORER.memory_mib,
    }
)


class VersionsCompared(Event):
    kind = "versions_compared"
    examination: Examination
    suites: tuple[Suite, ...]


class FindingTried(Event):
    kind = "finding_tried"
    fingerprint: str
    proof: Proof | None
    reproduction: Reproduction | None = None


@dataclass
class Prover:
    """Its trees last until `stack` closes."""

    run: Run
    change: Change
    files: list[FileDiff]
    ledger: Ledger
    stack: AsyncExitStack
    _pair: Pair | None = None
    _suites: list[Suite] = field(default_factory=list)

    async def compare(self, anchors: Anchors) -> None:
        run, ledger, settings = self.run, self.ledger, self.run.settings
        if not choose_backend(settings.tool_options).confines:
            warning = "With --no-sandbox, the change's code has your files and your network."
            run.emit(Notice(text=warning))
        named_checks(commands := settings.review.checks or settings.checks.commands)
        for event in run.journal.events(run.id, VersionsCompared):
            ledger.observe(event.examination, anchors)
            self._suites = list(event.suites)
            del ledger.owed[OWED]
            return
        run.emit(Notice(text="Running the base and the change."))
        try:
            notes, self._suites = await examine(await self._open(), commands)
        except GangerError as error:
            ledger.owed[OWED] = f"The base and the head cannot be run: {error}"
            return
        ledger.observe(notes.examination(), anchors)
        if notes.lacking:
            ledger.owed[OWED] = "; ".join(dict.fromkeys(notes.lacking))
        else:
            del ledger.owed[OWED]
            run.emit(VersionsCompared(examination=notes.examination(), suites=tuple(self._suites)))

    async def reproduce(self) -> None:
        """Try each finding of a model that is serious, or that could block once it is proven."""
        ledger, least = self.ledger, min(rank("high"), rank(self.ledger.fail_on))
        findings = [
            one
            for one in ledger.standing()
            if not (one.proven or one.resolved) and rank(one.severity) >= least
        ]
        if not findings or (OWED in ledger.owed and not self._suites):
            return
        ledger.owed[_REPRODUCTIONS] = None
        events = self.run.journal.events(self.run.id, FindingTried)
        tried = {one.fingerprint: one for one in events}
        try:
            for finding in findings:
                if (key := finding.fingerprint) not in tried:
                    proof, written = await self._try(finding)
                    tried[key] = FindingTried(fingerprint=key, proof=proof, reproduction=written)
                    self.run.emit(tried[key])
                self._enter(tried[key])
        except GangerError as error:
            ledger.owed[_REPRODUCTIONS] = str(error)
            return
        del ledger.owed[_REPRODUCTIONS]
        proven = sum(one.fingerprint in ledger.proofs for one in findings)
        serious = counted(len(findings), "serious finding")
        ledger.summary.checked.append(f"a reproduction was sought for {serious}, and {proven} held")

    def _enter(self, tried: FindingTried) -> None:
        ledger = self.ledger
        if tried.proof:
            ledger.proofs[tried.fingerprint] = tried.proof
        if tried.reproduction and ledger.memory:
            kept = ledger.memory.reproductions | {tried.fingerprint: tried.reproduction}
            ledger.memory = ledger.memory.model_copy(update={"reproductions": kept})

    async def _try(self, finding: Finding) -> tuple[Proof | None, Reproduction | None]:
        run, reproducer = self.run, Reproducer(await self._open(), self._suites)
        profile = await run.gate.profile(_ROLE)
        shown = (one.proof for one in self.ledger.observed if one.overlaps(finding))
        # A small model seldom writes a reproduction that runs, and code already has one.
        if profile.guided and (known := [one for one in shown if one and one.unannounced]):
            return known[0], None
        source = await in_thread(lambda: source_for(self.change, run.settings))
        spot, complaint = Spot(finding.path, finding.line, finding.side), ""
        # Otherwise a rerun would pass whenever the model wrote a worse one.
        earlier = self.ledger.earlier.memory.reproductions.get(finding.fingerprint)
        # New code may have been mended in another way than its reproduction expects.
        subject = short_hash(code) if (code := reproducer.new_code(spot)) else ""
        fits = earlier and earlier.written_for == subject
        if earlier and fits and isinstance(ruling := await reproducer.judge(spot, earlier), Proof):
            return ruling, earlier
        for _ in range(TRIES_WHEN_GUIDED if profile.guided else TRIES):
            routine = brief(reproducer, finding, complaint, profile.window)
            if routine is None:
                break
            task, grants = f"Reproduce {finding.place}", frozenset({Capability.READ})
            report = await run.crew.run(Assignment(_ROLE, routine, task, source, grants))
            written = routine.result_of(report)
            if written is None:
                raise GangerError(report.error or f"{report.agent} {report.status}.")
            if not written.code.strip():
                break
            if isinstance(ruling := await reproducer.judge(spot, written), Proof):
                return ruling, written.model_copy(update={"written_for": subject})
            run.emit(Notice(text=f"{report.agent}: no proof. {ruling.splitlines()[0].rstrip(':')}"))
            complaint = f"```\n{written.code}\n```\n{ruling}"
        return None, None

    async def _open(self) -> Pair:
        if self._pair is None:
            opening = open_pair(self.run, self.change, self.files)
            self._pair = await self.stack.enter_async_context(opening)
        return self._pair
