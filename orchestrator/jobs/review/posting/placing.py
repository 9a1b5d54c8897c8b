"""Where a finding's thread goes. One that can block needs a thread, or nobody could waive it."""

import re
from collections.abc import Iterable

from orchestrator.forges.forge import InlineComment
from orchestrator.jobs.review.findings import Finding
from orchestrator.jobs.review.formats.escaping import code_span
from orchestrator.jobs.review.formats.markdown import comment, comment_from_afar
from orchestrator.jobs.review.posting.markers import finding_marker
from workers.diffs.model import FileDiff, Line

_WORD = re.compile(r"\w{3,}")


def on_its_lines(one: Finding, files: Iterable[FileDiff], suggestion: str) -> InlineComment | None:
    """None if the diff does not show them. `suggestion` is the forge's name for such a block."""
    file = next((file for file in files if file.path == one.path), None)
    if file is None or not file.shows(one.side, one.line, one.end_line):
        return None
    lacking = "+" if one.side == "old" else "-"
    last = next(
        line
        for line in file.lines()
        if line.sign != lacking and getattr(line, one.side) == one.end_line
    )
    body = finding_marker(one) + comment(one, suggestion.format(one.end_line - one.line))
    return InlineComment(
        file.path, file.old_path, body, last, one.side, one.line, code_span(one.place)
    )


def beside_its_cause(one: Finding, files: list[FileDiff]) -> InlineComment:
    """On the changed line that shares most with it, or on a file if no line changes."""
    said = set(_WORD.findall(f"{one.title} {one.body}"))
    quoted = set(_WORD.findall(one.quote))

    def kinship(file: FileDiff, text: str) -> tuple[int, bool]:
        words = set(_WORD.findall(text))
        return 2 * len(words & quoted) + len(words & said), file.path == one.path

    body = finding_marker(one) + comment_from_afar(one)
    changed: list[tuple[FileDiff, Line]] = [
        (file, line) for file in files for line in file.lines() if line.sign != " "
    ]
    if not changed:
        file = max(files, key=lambda file: kinship(file, file.old_path))
        return InlineComment(file.path, file.old_path, body)
    file, line = max(
        changed, key=lambda pair: (*kinship(pair[0], pair[1].text), pair[1].sign == "+")
    )
    if line.sign == "+":
        return InlineComment(file.path, file.old_path, body, line, "new", line.new)
    return InlineComment(file.path, file.old_path, body, line, "old", line.old)
