"""What a review comes to."""

from typing import Literal

from pydantic import Field

from policies.frozen import Frozen
from policies.options.review import Gate, Severity, Threshold
from workers.review.claims import Claim, rank
from workers.review.evidence import Evidence, Proof
from workers.text.wording import counted


class Omission(Frozen):
    path: str
    why: str


class Finding(Frozen):
    """A claim whose quote was found, or what code has observed, on `line` to `end_line`."""

    path: str
    line: int
    end_line: int
    side: Literal["new", "old"] = "new"
    """`old` is for removed code, which is numbered as in the base."""
    severity: Severity
    title: str
    body: str
    quote: str
    """Those lines, whole and as the file has them."""
    suggestion: str = ""
    """What to put in their place."""
    head_line: int
    """Where to point in the changed file: `line`, or where the removed code stood."""
    in_diff: bool
    fingerprint: str
    resolved: bool = False
    """A maintainer resolved its thread."""
    marks: tuple[str, ...] = Field(default=(), exclude=True)
    """A fingerprint for each of its lines."""
    subjects: tuple[str, ...] = Field(default=(), exclude=True)
    """A fingerprint for each of an observation's subjects. Threads must answer for them all."""
    frame: tuple[tuple[int, str], ...] = ()
    """Its lines and their neighbours, numbered."""
    evidence: Evidence = "model"
    proof: Proof | None = None

    @property
    def proven(self) -> bool:
        return self.evidence != "model"

    @property
    def place(self) -> str:
        return f"{self.path}:{self.line}{' (removed)' if self.side == 'old' else ''}"

    def overlaps(self, other: "Finding") -> bool:
        alongside = (self.path, self.side) == (other.path, other.side)
        return alongside and self.line <= other.end_line and other.line <= self.end_line


class Refuted(Frozen):
    finding: Finding
    why: str


class Assessment(Frozen):
    fail_on: Threshold = "high"
    gate: Gate = "all"
    summary: str = ""
    """Plain text: a line each for the change, what was checked and how, and what was not."""
    changed_files: int = 0
    findings: tuple[Finding, ...] = ()
    unanchored: tuple[Claim, ...] = ()
    refuted: tuple[Refuted, ...] = ()
    unreviewed: tuple[Omission, ...] = ()
    skipped: tuple[Omission, ...] = ()

    def blocks(self, finding: Finding) -> bool:
        counts = not finding.resolved and (finding.proven or self.gate == "all")
        return counts and rank(finding.severity) >= rank(self.fail_on)

    def blocking(self) -> int:
        return sum(map(self.blocks, self.findings))

    def headline(self) -> str:
        if not self.changed_files and not self.unreviewed:
            return "Nothing to review: the diff is empty."
        unread = len({one.path for one in self.unreviewed})
        found = counted(len(self.findings), "finding") if self.findings else "No findings"
        if self.findings and self.fail_on != "never":
            proven = "proven, and " * (self.gate == "proven")
            found += f", {self.blocking()} blocking ({proven}{self.fail_on} or above),"
        if {one.path for one in self.unreviewed} == {"."}:
            return f"Incomplete: the change is not fully reviewed. {found} so far."
        if unread:
            return f"Incomplete: {counted(unread, 'file')} not fully reviewed. {found} in the rest."
        return f"{found} in {counted(self.changed_files - len(self.skipped), 'reviewed file')}."
