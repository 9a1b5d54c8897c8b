"""One worker's attempt, and what became of it."""

import re
from dataclasses import dataclass

from orchestrator.displays.safe_text import one_line
from orchestrator.jobs.fix.changes import Proposal
from orchestrator.jobs.fix.events import Attempt, Author
from orchestrator.jobs.fix.referee import Ruling
from workers.fixing.routines import Effort
from workers.protocol.reports import Report

_SUMMARY_CHARS = 200
_UNFINISHED = re.compile(
    r"\bNOT DONE\b|(?i:\b(?:could|did|have|was|can)(?: ?not|n?['’]t) (?:yet |been |able to )*"
    r"(?:finish|complete|implement|get to)\b|\b(?:is|are)(?: still)? not (?:yet )?"
    r"(?:done|implemented|finished)|\bstill to do\b|\bremains? to be done\b|\bunfinished\b)"
)


@dataclass(frozen=True)
class Trial:
    report: Report
    effort: Effort | None
    proposal: Proposal
    ruling: Ruling | None
    """None until it has been judged, unless it is refused outright."""

    @property
    def kept(self) -> bool:
        return bool(self.ruling and self.ruling.step.keeps)

    def attempt(self, author: Author) -> Attempt:
        assert self.ruling
        said = self.report.text or self.report.error or self.report.status
        text = self.report.text
        unfinished = _UNFINISHED.search(text) or self.report.status == "step_limit"
        return Attempt(
            agent=self.report.agent,
            author=author,
            summary=one_line(said, _SUMMARY_CHARS),
            files=self.proposal.files,
            discarded=self.proposal.discarded,
            kept=self.kept,
            why=self.ruling.step.why,
            excerpt="" if self.kept else self.proposal.excerpt,
            blocked="" if self.kept else _after("BLOCKED", text) or self.ruling.blocked,
            unfinished=one_line(said, 2 * _SUMMARY_CHARS) if unfinished else "",
            disputed=_after("WRONG TEST", text),
        )


@dataclass(frozen=True)
class Kept:
    proposal: Proposal
    ruling: Ruling


def winner(trial: Trial) -> Kept | None:
    return Kept(trial.proposal, trial.ruling) if trial.ruling and trial.kept else None


def _after(word: str, text: str) -> str:
    found = re.search(rf"^\W*{word}\b\W*(.+)", text, re.MULTILINE)
    return one_line(found[1], _SUMMARY_CHARS) if found else ""
