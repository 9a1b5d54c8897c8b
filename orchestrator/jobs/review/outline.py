"""The whole change, for a reviewer who is shown a part of it."""

from collections import Counter
from collections.abc import Iterable

from orchestrator.jobs.review.excerpts import Excerpt
from workers.diffs.model import FileDiff, Hunk
from workers.diffs.writing import git_patch
from workers.text.wording import capped, shortened, spelt

_ROW_CHARS = 200


def outline(files: list[FileDiff], excerpts: Iterable[Excerpt], room: int) -> str:
    """A line for each file, with the definitions that change in it."""
    names: dict[str, dict[str, None]] = {}
    for excerpt in excerpts:
        own = names.setdefault(excerpt.file.path, {})
        own.update(dict.fromkeys(one.qualified for one in excerpt.touched))
    rows = []
    # No row is shorter than this.
    for file in files[: room // len("a +0 -0")]:
        signs = Counter(line.sign for line in file.lines())
        fate = f" ({file.fate})" * (file.status != "modified")
        touched = f": {', '.join(names[file.path])}" if names.get(file.path) else ""
        row = f"{file.path}{fate} +{signs['+']} -{signs['-']}{touched}"
        rows.append(shortened(spelt(row), _ROW_CHARS))
    return "The whole change:\n" + capped(rows, room, "the rest is left out", len(files))[0]


def patch(file: FileDiff) -> str:
    status = "removed" if file.status == "deleted" else file.status
    return git_patch(file.old_path, file.path, status, "".join(map(_hunk, file.hunks)))


def _hunk(lines: Hunk) -> str:
    old, new = (sum(line.sign != lacking for line in lines) for lacking in "+-")
    # An empty side is numbered by the line above it.
    header = f"@@ -{lines[0].old - (not old)},{old} +{lines[0].new - (not new)},{new} @@\n"
    return header + "".join([f"{line.sign}{line.text}\n" for line in lines])
