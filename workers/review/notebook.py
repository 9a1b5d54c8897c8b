"""What one reviewer was shown, and what it has reported."""

import posixpath
from contextlib import suppress
from itertools import islice

from policies.errors import GangerError
from policies.frozen import Frozen
from workers.diffs.parsing import parse_diff
from workers.files.lines import numbered_lines
from workers.review.claims import Claim
from workers.review.quotes import find_quote, readings
from workers.toolkit.context import ToolContext

MAX_CLAIMS = 50
_MAX_SEARCHED_LINES = 200_000


class Shown(Frozen):
    """A stretch of a diff. It may hold code that the reviewer's tree does not."""

    path: str
    new: dict[int, str]
    old: dict[int, str]
    changed: tuple[tuple[int, str], ...]
    """The lines that were added, or removed with nothing in their place."""

    def holds(self, quote: str) -> bool:
        return any(
            find_quote(side, one) for one in readings(quote) for side in (self.new, self.old)
        )


class Notebook:
    def __init__(self, context: ToolContext) -> None:
        self._context = context
        self.shown: tuple[Shown, ...] = ()
        self.patches: dict[str, str] | None = None
        """The change under review by file, if there is one."""
        self.claims: list[Claim] = []

    def patches_below(self, path: str) -> dict[str, str]:
        folder = f"{posixpath.normpath(path)}/".removeprefix("./")
        patches = (self.patches or {}).items()
        return {name: patch for name, patch in patches if f"{name}/".startswith(folder)}

    def place(self, claim: Claim) -> Claim | None:
        """The claim with its path and line put right, if its quote exists."""
        path, in_file = claim.path, {}
        with suppress(GangerError, OSError):
            real = self._context.resolve(path)
            path = self._context.relative(real)
            in_file = dict(islice(numbered_lines(real), _MAX_SEARCHED_LINES))
        shown = [one for one in self.shown if one.path == path]
        sides = [in_file, *(one.new for one in shown), *(one.old for one in shown)]
        if patch := (self.patches or {}).get(path):
            sides += [
                side for one in parse_diff(patch) for side in (one.new_side(), one.old_side())
            ]
        for quote in readings(claim.quote):
            if places := [place for side in sides for place in find_quote(side, quote)]:
                if self.shown:
                    # The job has the whole diff, and so the better guess between twins.
                    return claim.model_copy(update={"path": path})
                line = min((place[0] for place in places), key=lambda at: abs(at - claim.line))
                return claim.model_copy(update={"path": path, "line": line})
        return None
