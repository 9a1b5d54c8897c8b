"""A review in three lines: what the change does, what was checked and how, and what was not."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from orchestrator.jobs.review.findings import Omission
from workers.diffs.model import FileDiff
from workers.text.wording import counted, shortened

_TITLE_CHARS = 200
_NAMED = 6


@dataclass
class Summary:
    change: str = ""
    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)

    def text(self, unreviewed: Sequence[Omission], skipped: Sequence[Omission]) -> str:
        if not self.change:
            return ""
        unread = len({one.path for one in unreviewed} - {"."})
        missed = [one.why for one in unreviewed if one.path == "."]
        missed += [counted(unread, "unreviewed file")] * bool(unread)
        missed += [counted(len(skipped), "skipped file")] * bool(skipped)
        rows = {
            "Change": [self.change],
            "Checked": self.checked or ["nothing"],
            "Not checked": [*missed, *self.unchecked],
        }
        return "\n".join(
            f"{label}: {'; '.join(' '.join(one.split()).rstrip('.') for one in phrases)}."
            for label, phrases in rows.items()
            if phrases
        )


def describe(title: str, files: Sequence[FileDiff], names: Sequence[str] = ()) -> str:
    """What the change does, in its author's words and by count. `names` are what it touches."""
    if not files:
        return ""
    signs = Counter(line.sign for file in files for line in file.lines())
    size = f"{counted(len(files), 'file')}, +{signs['+']} -{signs['-']}"
    places = list(dict.fromkeys(names or [file.path for file in files]))
    more = f" and {len(places) - _NAMED} more" * (len(places) > _NAMED)
    quoted = f'"{shortened(title, _TITLE_CHARS)}": ' * bool(title)
    return f"{quoted}{size}, in {', '.join(places[:_NAMED])}{more}"
