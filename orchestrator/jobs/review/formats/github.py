"""Annotations and the step summary of a GitHub Actions job."""

import os
from pathlib import Path

from orchestrator.displays.safe_text import one_line, printable
from orchestrator.jobs.review.findings import Assessment
from orchestrator.jobs.review.formats.markdown import document
from orchestrator.jobs.review.formats.proofs import explanation, notes

# GitHub drops a summary of more than 1 MiB, and a character can take four bytes.
_SUMMARY_CHARS = 250_000


def annotations(assessment: Assessment) -> str:
    """Gravest first, since a step shows only ten of each level."""
    lines = []
    for finding in assessment.findings:
        level = (
            "error" if assessment.blocks(finding) else "notice" if finding.resolved else "warning"
        )
        last = finding.end_line if finding.side == "new" else finding.head_line
        title = f"{finding.severity}: {one_line(finding.title)}{notes(finding)}"
        where = {"file": finding.path, "line": finding.head_line, "endLine": last, "title": title}
        lines.append(_command(level, explanation(finding) or finding.title, where))
    for omission in assessment.unreviewed:
        where = {"file": omission.path, "title": "Not reviewed"}
        lines.append(_command("warning", omission.why, where))
    return "\n".join([*lines, assessment.headline()])


def write_step_summary(assessment: Assessment) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8") as summary:
            summary.write(document(assessment, _SUMMARY_CHARS) + "\n")


def _command(level: str, message: str, properties: dict[str, object]) -> str:
    pairs = (
        f"{name}={_escape(str(value)).replace(':', '%3A').replace(',', '%2C')}"
        for name, value in properties.items()
    )
    return f"::{level} {','.join(pairs)}::{_escape(message)}"


def _escape(text: str) -> str:
    return printable(text).replace("%", "%25").replace("\n", "%0A")
