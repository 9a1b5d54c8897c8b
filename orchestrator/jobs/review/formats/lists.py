"""What every format for people says beside the findings."""

from orchestrator.jobs.review.findings import Assessment

Rows = list[tuple[str, str]]


def side_lists(assessment: Assessment) -> list[tuple[str, Rows]]:
    """Titled lists of places and reasons, the most important first."""
    lists = {
        "Not reviewed": [(one.path, one.why) for one in assessment.unreviewed],
        "Not placed, since no quoted code was found": [
            (one.path, f"{one.title} ({one.severity}). {one.body}") for one in assessment.unanchored
        ],
        "Refuted by a second reviewer": [
            (one.finding.place, f"{one.finding.title}: {one.why}") for one in assessment.refuted
        ],
        "Skipped": [(one.path, one.why) for one in assessment.skipped],
    }
    return [(title, rows) for title, rows in lists.items() if rows]
