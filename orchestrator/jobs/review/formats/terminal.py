"""Findings with code frames, for a person."""

from rich.text import Text

from orchestrator.displays.safe_text import one_line, printable
from orchestrator.jobs.review.findings import Assessment, Finding
from orchestrator.jobs.review.formats.lists import side_lists
from orchestrator.jobs.review.formats.proofs import exhibits, notes

_STYLES = {"low": "cyan", "medium": "yellow", "high": "red", "critical": "bold red"}
_FRAME_CHARS = 200


def terminal(assessment: Assessment) -> Text:
    text = Text()
    for finding in assessment.findings:
        text += _finding(finding)
    for title, rows in side_lists(assessment):
        text.append(f"{title}\n", "bold")
        text.append("".join(f"  - {one_line(f'{place}: {why}')}\n" for place, why in rows) + "\n")
    text.append(_indented(assessment.summary, ""))
    return text.append(assessment.headline(), "bold")


def _finding(finding: Finding) -> Text:
    text = Text()
    text.append(finding.severity, _STYLES[finding.severity])
    text.append(f" {one_line(finding.place)} ")
    text.append(one_line(finding.title), "bold")
    text.append(notes(finding) + "\n")
    text.append(_indented(frame(finding), ""), "dim")
    text.append(_indented(finding.body, "  "))
    for label, shown in exhibits(finding):
        # A script or a patch that is copied with a margin does not run.
        is_script = finding.proof and shown == finding.proof.command.strip("\n") and "\n" in shown
        text.append(f"  {label}:\n{_indented(shown, '' if is_script else '    ')}")
    if finding.suggestion:
        text.append("  Suggestion:\n" + _indented(finding.suggestion, "  + "), "green")
    return text.append("\n")


def frame(finding: Finding) -> str:
    width = len(str(finding.end_line + 9))
    return "\n".join(
        f"{'>' if finding.line <= number <= finding.end_line else ' '} {number:>{width}} | "
        f"{printable(code[:_FRAME_CHARS])}".rstrip()
        for number, code in finding.frame
    )


def _indented(text: str, margin: str) -> str:
    return "".join(f"{margin}{line}\n" for line in printable(text).splitlines())
