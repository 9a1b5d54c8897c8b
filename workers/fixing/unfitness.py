"""Why a new version of a function is no repair, whatever the tests say of it."""

from workers.checks.protection import Protection
from workers.fixing.edits.bypassing import bypass
from workers.fixing.edits.function import Function
from workers.fixing.scrutiny import Change, objection


def unfitness(change: Change, first: int, protection: Protection) -> str:
    """`first` is the function's first line. Empty if nothing speaks against the change."""
    if why := objection(change, protection):
        return why
    old, new = (
        Function.at(change.path, text.encode(errors="replace"), first)
        for text in (change.before, change.after)
    )
    # A model can rewrite a function of a form that `Function` does not know.
    if old is None:
        return ""
    return "it leaves no function there" if new is None else bypass(old, new)
