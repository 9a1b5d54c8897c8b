"""GitLab's Code Quality report."""

from orchestrator.displays.safe_text import one_line
from orchestrator.jobs.review.excerpts import short_hash
from orchestrator.jobs.review.findings import Assessment
from orchestrator.jobs.review.formats.escaping import as_json
from orchestrator.jobs.review.formats.proofs import explanation, notes

_SEVERITIES = {"low": "minor", "medium": "major", "high": "critical", "critical": "blocker"}


def code_quality(assessment: Assessment) -> str:
    found = [
        {
            "description": one_line(f"{finding.title}{notes(finding)}: {explanation(finding)}"),
            "check_name": "ganger/review",
            "fingerprint": finding.fingerprint,
            "severity": _SEVERITIES[finding.severity],
            "location": {"path": finding.path, "lines": {"begin": finding.head_line}},
        }
        for finding in assessment.findings
    ]
    # Without these, an incomplete review would look clean in the merge request.
    unread = [
        {
            "description": one_line(f"Not reviewed: {omission.why}"),
            "check_name": "ganger/unreviewed",
            "fingerprint": short_hash(omission.path, omission.why),
            "severity": "info",
            "location": {"path": omission.path, "lines": {"begin": 1}},
        }
        for omission in assessment.unreviewed
    ]
    return as_json(found + unread)
