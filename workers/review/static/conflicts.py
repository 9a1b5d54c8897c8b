"""The markers of a merge that nobody finished."""

import re
import shlex
from collections.abc import Iterator

from workers.checks.protection import is_test_file
from workers.index.definitions import parse
from workers.index.languages import language_of
from workers.review.evidence import Observation, Proof
from workers.review.static.comparison import Edit

_MARKER = r"^(<{7}|>{7}) "
# With these words the markers are a format for edits, as prompts spell it out.
_LABELLED = re.compile(rf"{_MARKER}(?!SEARCH|REPLACE|ORIGINAL|UPDATED)\S")
_FENCE = re.compile(r"^ {0,3}(```|~~~|-{4}$|\.{4}$|</?pre\b)", re.MULTILINE)
_QUOTING = (".patch", ".diff", ".rej", ".snap", ".golden", ".out")
_PROSE = (".md", ".mdx", ".markdown", ".adoc", ".txt", ".html")


def conflict_markers(edit: Edit) -> Iterator[Observation]:
    marked = {number: text for number, text in edit.added.items() if _LABELLED.match(text)}
    if marked and _are_left_over(edit, marked):
        yield Observation(
            path=edit.path,
            line=min(marked),
            severity="high",
            title="Conflict markers are left in the file",
            body="A merge was not finished here. Keep what is meant, and remove the markers.",
            evidence="static",
            proof=Proof(command=shlex.join(["grep", "-nE", _MARKER, "--", edit.path])),
        )


def _are_left_over(edit: Edit, marked: dict[int, str]) -> bool:
    """Tests and manuals of tools that merge hold markers on purpose."""
    if edit.path.endswith(_QUOTING) or re.search(_MARKER, edit.before or "", re.MULTILINE):
        return False
    if edit.after is not None and (language := language_of(edit.path)):
        root = parse(language, edit.after.encode(errors="replace"))
        nodes = (root.descendant_for_point_range((at - 1, 0), (at - 1, 1)) for at in marked)
        return any(one and not re.search("string|comment|heredoc|text", one.type) for one in nodes)
    if is_test_file(edit.path) or {text[0] for text in marked.values()} != {"<", ">"}:
        return False
    if not edit.path.endswith(_PROSE):
        return True
    above = "\n".join((edit.after or "").split("\n")[: min(marked) - 1])
    return edit.after is not None and len(_FENCE.findall(above)) % 2 == 0
