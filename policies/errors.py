"""Faults that are shown to the user as one line, never as a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class GangerError(Exception):
    """The work could not be completed."""

    exit_code = 3


class UsageError(GangerError):
    """Wrong usage or configuration, found before any work."""

    exit_code = 2


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing when no known word is close."""
    close = get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def missing_extra(extra: str) -> str:
    """What to tell a user who needs an install extra."""
    return (
        f"This needs the {extra!r} extra. In ganger's checkout: pip install '.[{extra}]' with the "
        "Python that runs it, or add it to the extras of your pipx or uv tool install, with --force"
    )
