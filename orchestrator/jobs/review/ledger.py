"""What is known of a review so far. Whatever it has not been told was read counts as unread."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from orchestrator.jobs.review.anchoring import Anchors, combine, merge
from orchestrator.jobs.review.excerpts import Excerpt
from orchestrator.jobs.review.findings import Assessment, Finding, Omission, Refuted
from orchestrator.jobs.review.memory import Memory
from orchestrator.jobs.review.planning import Plan
from orchestrator.jobs.review.posting.earlier import Earlier
from orchestrator.jobs.review.summary import Summary
from policies.options.review import Gate, Threshold
from workers.protocol.reports import Report
from workers.review.claims import Claim, rank
from workers.review.evidence import Examination, Proof


@dataclass
class Ledger:
    plan: Plan
    changed_files: int
    fail_on: Threshold
    gate: Gate = "all"
    summary: Summary = field(default_factory=Summary)
    earlier: Earlier = field(default_factory=Earlier)
    pending: dict[Excerpt, str | None] | None = None
    """The excerpts that no reviewer has finished, each with the reason once there is one."""
    findings: list[Finding] = field(default_factory=list)
    observed: list[Finding] = field(default_factory=list)
    """What code has found."""
    proofs: dict[str, Proof] = field(default_factory=dict)
    """The reproductions of models' findings, by fingerprint."""
    owed: dict[str, str | None] = field(default_factory=dict)
    """The evidence that was asked for and is not there, each with the reason once there is one."""
    unanchored: list[Claim] = field(default_factory=list)
    refuted: list[Refuted] = field(default_factory=list)
    memory: Memory | None = None
    """What a later run may reuse. None until it is known what still holds of the earlier one."""
    failure: Report | None = None
    """The report of the first reviewer that did not finish."""

    def observe(self, examination: Examination, anchors: Anchors) -> None:
        """Enter what code has found, and what it did and did not check."""
        self.observed += map(anchors.place, examination.observations)
        self.summary.checked += examination.checked
        self.summary.unchecked += examination.unchecked

    def close(self, excerpts: Iterable[Excerpt], why_unread: str | None = None) -> None:
        assert self.pending is not None
        for excerpt in excerpts:
            if why_unread is None:
                del self.pending[excerpt]
            else:
                self.pending[excerpt] = why_unread

    def is_serious(self, claim: Claim) -> bool:
        """Whether it would block, if it could be placed."""
        return self.gate == "all" and rank(claim.severity) >= rank(self.fail_on)

    def standing(self) -> list[Finding]:
        """Every finding so far, gravest first."""
        claimed = (
            one.model_copy(update={"evidence": "executed", "proof": proof})
            if (proof := self.proofs.get(one.fingerprint))
            else one
            for one in merge(self.findings)
        )
        return [*map(self.earlier.settle, combine(self.observed, claimed))]

    def assessment(self, stopped: str | None = None) -> Assessment:
        unread = (
            [(file.path, None) for file in self.plan.readable]
            if self.pending is None
            else [(excerpt.file.path, why) for excerpt, why in self.pending.items()]
        )
        omissions = [
            Omission(path=path, why=why or stopped or "not reached") for path, why in unread
        ]
        omissions += [
            Omission(path=".", why=f"{what}: {why or stopped or 'not reached'}")
            for what, why in self.owed.items()
        ]
        omissions += [
            Omission(path=one.path, why=f"a {one.severity} finding has no place: {one.title}")
            for one in filter(self.is_serious, self.unanchored)
            if one.path not in dict(unread)
        ]
        unreviewed = tuple(dict.fromkeys([*omissions, *self.plan.unreviewed]))
        return Assessment(
            gate=self.gate,
            summary=self.summary.text(unreviewed, self.plan.skipped),
            fail_on=self.fail_on,
            changed_files=self.changed_files,
            findings=tuple(self.standing()),
            unanchored=tuple(dict.fromkeys(self.unanchored)),
            refuted=tuple(self.refuted),
            unreviewed=unreviewed,
            skipped=tuple(self.plan.skipped),
        )
