"""The hunk that broke a test which once passed."""

from collections import Counter
from itertools import pairwise

from policies.frozen import Frozen
from workers.runners.results import Place


class Culprit(Frozen):
    test: str
    commit: str | None
    """None for uncommitted work."""
    subject: str = ""
    passed_at: str
    """The commit before it."""
    path: str
    line: int
    last_line: int
    """Both are of the file as it is now."""
    hunk: str

    @property
    def places(self) -> list[Place]:
        return [Place(path=self.path, line=n) for n in range(self.line, self.last_line + 1)]

    @property
    def origin(self) -> str:
        return f'commit {self.commit[:8]} "{self.subject}"' if self.commit else "uncommitted work"

    def told(self) -> str:
        return (
            f"{self.test} passed before this change to {self.path}, in {self.origin}:\n{self.hunk}"
        )


def taken_back(older: str, start: str, end: str) -> list[str]:
    """The lines that were added, removed or moved from `older` to `start`, and no longer are."""
    texts = [list(filter(None, map(str.rstrip, one.split("\n")))) for one in (older, start, end)]
    old, then, now = map(Counter, texts)
    lines = [*(then - old) & (then - now), *(old - then) & (now - then)]
    # A line that was only moved shows by its neighbour.
    once, first, last = (Counter(pairwise(one)) for one in texts)
    return [one.strip() for one in lines or (line for _, line in (once - first) & (last - first))]
