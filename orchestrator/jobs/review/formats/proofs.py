"""What a finding rests on, as every format says it."""

from orchestrator.jobs.review.findings import Finding
from policies.limits import cut

_MAX_CHARS = 2_000
_GROUNDS = {"model": "", "static": "found by code", "executed": "shown by running it"}


def notes(finding: Finding) -> str:
    """What follows a title. It is empty for a model's open finding."""
    words = filter(None, (_GROUNDS[finding.evidence], "resolved" * finding.resolved))
    return "".join(f" ({one})" for one in words)


def exhibits(finding: Finding) -> list[tuple[str, str]]:
    """The proof as labelled pieces of code and output. What is to be run is never cut."""
    if (proof := finding.proof) is None:
        return []
    pieces = {
        "To reproduce": proof.command,
        "Test": "" if proof.test in proof.command else proof.test,
        "Before the change": cut(proof.base_output, _MAX_CHARS),
        "After the change": cut(proof.head_output, _MAX_CHARS),
    }
    return [(label, text.strip("\n")) for label, text in pieces.items() if text.strip()]


def explanation(finding: Finding) -> str:
    """The body and the command, for the formats that hold plain text alone."""
    command = finding.proof.command if finding.proof else ""
    return "\n\n".join(filter(None, (finding.body, command and f"To reproduce: {command}")))
