import pytest

from workers.review.verdicts import complains, refutation


@pytest.mark.parametrize(
    "answer",
    [
        "Do not merge: totals are wrong.",
        "This shouldn't be merged.",
        "It is not safe to merge, though the style is fine.",
        "Fix the lock before merging.",
        "Verdict: reject",
        "Requesting changes.",
        "The change introduces an SQL injection.",
        "No style remarks, but it breaks empty carts.",
    ],
)
def test_an_objection_is_heard(answer):
    assert complains(answer)


@pytest.mark.parametrize(
    "answer",
    [
        "Reviewed.",
        "A small bug fix, with a regression test.",
        "No bugs found. Safe to merge.",
        "I see no reason not to merge.",
        "It fixes the crash on empty carts.",
        "The old code was wrong. This looks good.",
        "Nothing here breaks a caller, and I don't see a regression.",
        "No changes requested.",
        "The merge function doesn't merge duplicates, as intended. No problems.",
    ],
)
def test_approval_is_no_objection(answer):
    assert not complains(answer)


@pytest.mark.parametrize(
    ("answer", "why"),
    [
        ("REFUTED: one item.", "one item."),
        (
            "Let me look at the callers.\nEach passes one item.\n\n**REFUTED**: one item.",
            "one item.",
        ),
        ("At first I would say CONFIRMED. But no caller can. Verdict: refuted. One.", "One."),
        (
            "Carts hold one item, so the claim is refuted.",
            "Carts hold one item, so the claim is refuted.",
        ),
        ("Carts do not hold two.\nREFUTED", "Carts do not hold two."),
        ("It cannot be refuted.", None),
        ("The claim is not REFUTED.", None),
        ("Refuted? No.", None),
        ("I would answer REFUTED if carts held one item.", None),
        ("REFUTED: one item. Wait, no. Confirmed.", None),
        ("CONFIRMED", None),
    ],
)
def test_the_last_ruling_counts(answer, why):
    assert refutation(answer) == why
