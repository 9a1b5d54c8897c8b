"""Every check by code, in one examination."""

from workers.review.evidence import Examination
from workers.review.static.comparison import Comparison
from workers.review.static.conflicts import conflict_markers


def examine(comparison: Comparison) -> Examination:
    found = [one for edit in comparison.examined for one in conflict_markers(edit)]
    return Examination(observations=tuple(found), checked=("conflict markers",))
