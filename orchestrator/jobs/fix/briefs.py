"""What a fresh worker is told."""

from orchestrator.jobs.fix.events import Attempt
from orchestrator.jobs.fix.state import State
from workers.fixing.culprit import Culprit
from workers.fixing.verdict import Verdict, is_blocked
from workers.runners.results import CheckResult, Item, Place

_ANGLES = (
    "",
    "Read the failing test first, then follow the calls that it makes.",
    "Take another approach: the cause may lie in code that the failing function relies on.",
    "Repair just one of the failures, with the smallest change that you can find.",
    "Patching has not worked. Write the faulty function anew from its documentation.",
)
_LARGE_BACKLOG = 20
_ITEMS_EACH = 35
_MAX_SHARES = 8


def share_backlog(state: State, todo: Verdict, hands: int) -> list[Verdict]:
    """A large backlog of errors, as one verdict for each worker. No two have the same file."""
    result = next((one for one in todo.results if not one.passed and one.items), None)
    if result is None or len(result.items) < _LARGE_BACKLOG or is_blocked(result):
        return []
    by_file: dict[str, list[Item]] = {}
    for item in result.items:
        if not state.rules.protection.covers(item.path):
            by_file.setdefault(item.path, []).append(item)
    files = list(by_file.values())
    # After a round that was dropped, other files come first.
    turn = state.stalled * hands % max(len(files), 1)
    shares: list[list[Item]] = [[] for _ in range(min(hands, _MAX_SHARES))]
    for items in (*files[turn:], *files[:turn]):
        least = min(shares, key=len)
        least += items[: _ITEMS_EACH - len(least)]
    return [_with_only(todo, result, share) for share in shares if share]


def _with_only(todo: Verdict, result: CheckResult, items: list[Item]) -> Verdict:
    places = tuple(Place(path=one.path, line=one.line) for one in items)
    own = {"items": tuple(items), "errors": tuple(map(str, items)), "places": places}
    others = (one.model_copy(update={"tolerated": tuple(one.red)}) for one in todo.results)
    return Verdict(
        results=tuple(
            result.model_copy(update=own) if one.check == result.check else one for one in others
        )
    )


def write_brief(
    state: State, todo: Verdict, goal: str, turn: int, handover: str, culprit: Culprit | None
) -> str:
    if todo.green:
        parts = [f"Goal: {goal}", "The checks pass now, and must still pass afterwards."]
    else:
        parts = [
            "Make the failing checks pass by correcting the code.",
            goal and f"Goal: {goal}",
            todo.summary(),
        ]
    if culprit and any(culprit.test in one.open for one in todo.results):
        parts.append(f"{culprit.told()}\nKeep what that change was meant to do, if you can.")
    parts.append(goal and state.remaining and f"What is left of it: {state.remaining}")
    parts.append(
        handover and f"The last worker ran out of steps. Its edits stand. It said: {handover}"
    )
    lifted = ", ".join(state.rules.protection.lifted)
    terms = [
        "You may add tests. Those that exist, their data and the checks' settings are protected"
        + (f", except in {lifted}." if lifted else "."),
        "If no change to the code can help, reply BLOCKED: and why.",
        goal and "If you leave a part of the goal, reply NOT DONE: and which.",
    ]
    if state.evidence and state.evidence.tests and not state.evidence.replaced_diff:
        terms.append("If the new test contradicts the goal, reply WRONG TEST: and why.")
    parts.append(" ".join(filter(None, terms)))
    if tried := "\n".join(map(_recall, state.rejected)):
        parts.append(f"Already tried, and undone:\n{tried}")
    parts.append(_ANGLES[turn and (turn - 1) % (len(_ANGLES) - 1) + 1])
    return "\n\n".join(filter(None, parts))


def _recall(attempt: Attempt) -> str:
    return f"- {attempt.summary} ({attempt.why})\n{attempt.excerpt}".rstrip()
