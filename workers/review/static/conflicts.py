"""The markers of a merge that nobody finished."""

import re
import shlex
from collections.abc import Iterator

from workers.checks.protection import is_test_file
from workers.index.definitions import parse
from workers.index.languages import language_of
from workers.review.evidence import Observation, Proof
from workers.review.static.comparison import Edit
from workers.review.static.samples import is_fixture

_MARKER = r"^(<{7}|>{7}) "
# With these words the markers are a format for edits, as prompts spell it out.
_LABELLED = re.compile(rf"{_MARKER}(?!SEARCH|REPLACE|ORIGINAL|UPDATED)\S")
_QUOTING = (".patch", ".diff", ".rej", ".snap", ".golden", ".out")
_MARKDOWN = (".md", ".mdx", ".markdown", ".qmd", ".Rmd", ".txt")
_PROSE = (*_MARKDOWN, ".adoc", ".asciidoc", ".html", ".org", ".tex")
_ANYWHERE = (
    r"<(?P<tag>pre|code|textarea)\b.*?</(?P=tag)>",
    r"\{%-? *(?P<liquid>highlight|raw|code\w*)\b.*?end(?P=liquid)",
    r"\{\{< *(?P<hugo>highlight|code)\b.*?/(?P=hugo)",
    r"^ *(?i:#\+begin_.*?#\+end_)",
    r"\\begin\{(?P<tex>(?i:\w*verbatim|lstlisting|minted))\}.*?\\end\{(?P=tex)\}",
    r"""(?<!<)<<[-~]? ?['"\\]?(?P<here>[A-Za-z_]\w*)\b.*?^\s*(?P=here)$""",
    r"""(?P<quotes>"{3}|'{3}).*?(?P=quotes)""",
)
_BLOCKS = {
    (".adoc", ".asciidoc"): r"^(?P<rule>-{4,}|\.{4,}|`{3})\w*$.*?^(?P=rule)$",
    (".vue", ".svelte", ".astro", ".html", ".mdx"): r"`.*?`",
}


def conflict_markers(edit: Edit) -> Iterator[Observation]:
    if (edit.skipped and not edit.is_lockfile) or is_fixture(edit.path):
        return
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
    if edit.after is None:
        return not edit.path.endswith(_PROSE)
    return not _is_shown(edit.path, edit.after, min(marked))


def _is_shown(path: str, text: str, line: int) -> bool:
    """Whether a line lies in a listing or a long string, in a file that no grammar here parses."""
    if path.endswith(_MARKDOWN):
        from markdown_it import MarkdownIt

        fences = (one.map for one in MarkdownIt().parse(text) if one.type == "fence")
        if any(one and one[0] < line <= one[1] for one in fences):
            return True
    blocks = (block for suffixes, block in _BLOCKS.items() if path.endswith(suffixes))
    start = sum(len(one) + 1 for one in text.split("\n")[: line - 1])
    spans = re.finditer("|".join([*_ANYWHERE, *blocks]), text, re.MULTILINE | re.DOTALL)
    return any(one.start() < start < one.end() for one in spans)
