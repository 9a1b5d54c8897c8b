from orchestrator.jobs.review.anchoring import Anchors
from orchestrator.jobs.review.posting.earlier import Earlier
from orchestrator.jobs.review.posting.markers import finding_marker, read_thread
from tests.support.diffs import claim
from workers.review.evidence import Observation

ANCHORS = Anchors([], lambda file: ["a = 1", "b = 2"])


def breaks(*tests, line=1, severity="high"):
    said = {"title": f"Breaks {len(tests)} tests", "body": "", "severity": severity}
    return ANCHORS.place(
        Observation(path="a.py", line=line, evidence="executed", subjects=tests, **said)
    )


def threads(*findings):
    return [read_thread(finding_marker(one)) for one in findings]


def test_a_waiver_is_for_its_tests_wherever_the_blame_falls_and_for_no_other():
    earlier = Earlier(resolved=threads(breaks("x", "y"), breaks("z", severity="low")))

    later = [breaks("y", line=2), breaks("x", "w"), breaks("z")]

    assert [earlier.settle(one).resolved for one in later] == [True, False, False]
    assert [earlier.has_comment(one) for one in later] == [True, False, False]


def test_a_waiver_of_very_many_tests_fits_a_comment_and_covers_no_more():
    many = [f"test_{number:04}" for number in range(5000)]
    earlier = Earlier(resolved=threads(breaks(*many)))

    assert len(finding_marker(breaks(*many))) < 7000
    assert earlier.settle(breaks(*many, line=2)).resolved
    assert not earlier.settle(breaks(*many, "test_more")).resolved


def test_an_open_remark_does_not_take_the_place_of_a_blocking_findings_thread():
    remark, bug = (ANCHORS.anchor(claim("a = 1", 1, severity=one)) for one in ("low", "high"))

    assert not Earlier(open=threads(remark)).has_comment(bug)
    assert Earlier(open=threads(bug)).has_comment(remark)
