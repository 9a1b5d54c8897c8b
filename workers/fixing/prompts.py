"""Short prompts that ask a small model for one function, or for a few lines of one.

The code comes first, so that every request about a function starts alike and is cached.
"""

import ast
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from policies.limits import CHARS_PER_TOKEN
from workers.fixing.gaps import Gap
from workers.fixing.replacement import Parts, comment_mark, current, margin_of
from workers.fixing.suspects import Excerpt, abridged
from workers.runners.results import Failure
from workers.toolchains.python.census import parse_python

MAX_EVIDENCE_LINES = 6
MAX_EVIDENCE_CHARS = 200
MAX_REPEATED_DOCSTRING = 800
MAX_AFRESH_LINES = 30

_SPARE_TOKENS = 120
_STOPS = ("```\n\n", "\nprint(", "\n\ndef ", "\n\n#")
_CHARS_ABOVE, _CHARS_BELOW, _HEAD_CHARS = 550, 300, 350

_LANGUAGES = {".py": "python", ".js": "javascript", ".ts": "typescript", ".rs": "rust"}
_FRAME = re.compile(
    r'\s*(\S+:\d+:? in |File "|at |Traceback |Thread |location: |\S+ \(\S+:\d+:\d+\)$)'
)
_IDLE = re.compile(r"E *($|Omitting |Use -v|Full diff|Differing items|\.\.\.Full)")
_COMPARISON = re.compile(r"E +(?:AssertionError: )?assert (.+?) (?:==|is) (.+)")
_TRUTH = re.compile(r"E +(?:AssertionError: )?assert (?:not )?(True|False)")
_ORIGIN = re.compile(r"E +\+ +where (.+?) = (.+)")


@dataclass(frozen=True)
class Prompt:
    text: str
    opening: str
    """How the reply starts, which spares the model a preamble and a copy of the docstring."""
    stops: tuple[str, ...]
    reply_tokens: int


def can_start_afresh(suspect: Excerpt) -> bool:
    parts = _parts(suspect)
    # A docstring does not tell all that a long function does.
    return bool(parts and parts.docstring and parts.body.count("\n") <= MAX_AFRESH_LINES)


def ask_for_function(suspect: Excerpt, failure: Failure, more: str, *, afresh: bool) -> Prompt:
    """With `afresh` the old body is withheld."""
    fence, parts = _fence(suspect), _parts(suspect)
    if parts is None:
        code, opening = current(suspect).function + "\n", fence
    else:
        code = parts.header + parts.docstring + ("" if afresh else parts.body)
        short = len(parts.docstring) <= MAX_REPEATED_DOCSTRING
        opening = fence + parts.header + (parts.docstring if short else "")
    if afresh:
        example = _expectation(failure, suspect.definition.name)
        task = f"Write the body of this function.{f' For example, {example}' if example else ''}"
    else:
        task = f"This function has a bug:\n{_seen(suspect, failure)}\n"
        task += "Reply with the corrected function."
    # A line end and the indentation after it are one token, so an opening must not split them.
    text, tokens = f"{fence}{code}```\n{task}\n{more}", len(suspect.text) // CHARS_PER_TOKEN
    return Prompt(text.rstrip(), opening.rstrip(), _STOPS, tokens + _SPARE_TOKENS)


def ask_for_lines(
    suspect: Excerpt, gap: Gap, failure: Failure, more: str, *, afresh: bool
) -> Prompt:
    """The reply opens with a comment, so that code comes next, and stops at the line below."""
    fence, margin = _fence(suspect), margin_of(gap.old[0])
    remark = comment_mark(suspect.path)
    above = abridged("\n".join(gap.above)).split("\n")
    head = _within(above, _HEAD_CHARS)
    near = _within(above[len(head) :][::-1], _CHARS_ABOVE)[::-1]
    cut = [f"{margin}{remark} ..."] * (len(head) + len(near) < len(above))
    shown = [*head, *cut, *near, f"{margin}{remark} MISSING", *_within(gap.below, _CHARS_BELOW)]
    old = "\n".join(gap.old)
    parts = [
        fence + "\n".join(shown) + "\n```",
        f"It must pass this test, which now fails: {failure.test.rpartition('::')[2]}",
        _seen(suspect, failure),
        "" if afresh else f"These lines stood at MISSING, and have a bug:\n{fence}{old}\n```",
        "Write the right code for MISSING.",
        more,
    ]
    opening = f"{fence}{margin}{remark} Here is the code that was MISSING."
    below = next((f"\n{line}" for line in gap.below if line.strip() and line not in gap.old), "")
    stops = ("\n```\n", *[below] * (len(below.strip()) > 2))
    tokens = 2 * len(old) // CHARS_PER_TOKEN + _SPARE_TOKENS // 3
    return Prompt("\n".join(filter(None, parts)), opening, stops, tokens)


def _within(lines: Sequence[str], chars: int) -> list[str]:
    sizes = accumulate(len(line.strip()) + 1 for line in lines)
    return [line for line, size in zip(lines, sizes, strict=True) if size <= chars]


def _fence(suspect: Excerpt) -> str:
    suffix = posixpath.splitext(suspect.path)[1]
    return f"```{_LANGUAGES.get(suffix, suffix[1:])}\n"


def _seen(suspect: Excerpt, failure: Failure) -> str:
    values = failure.values.get(suspect.place, "")[:MAX_EVIDENCE_CHARS]
    return _evidence(failure) + f"\nThe function ended with {values}" * bool(values)


def _parts(suspect: Excerpt) -> Parts | None:
    return Parts.of(suspect.text) if suspect.path.endswith(".py") else None


def _values(failure: Failure) -> tuple[str, str, str] | None:
    """The call, what it gave and what it should have, where pytest spelt all three out."""
    comparison, origin, truth = (
        next(filter(None, map(pattern.fullmatch, failure.lines)), None)
        for pattern in (_COMPARISON, _ORIGIN, _TRUTH)
    )
    if truth and origin and origin[1] == truth[1]:
        return origin[2], truth[1], str(truth[1] == "False")
    if comparison is None:
        return None
    whole = origin and "..." not in comparison[2] + origin[2]
    if origin and whole and origin[1] in comparison.groups():
        return origin[2], origin[1], comparison[2] if origin[1] == comparison[1] else comparison[1]
    # pytest abbreviates long values, and the test's own line may have them whole.
    for line in failure.lines:
        module = parse_python(line.strip()) if line.lstrip().startswith("assert") else None
        match module and module.body[0]:
            case ast.Assert(test=ast.Compare(ast.Call() as call, [ast.Eq()], [expected])):
                return ast.unparse(call), comparison[1], ast.unparse(expected)
    return None


def _expectation(failure: Failure, name: str) -> str:
    values = _values(failure)
    if values and re.match(rf"[\w.]*\b{re.escape(name)}\(", values[0]):
        return f"{values[0][:MAX_EVIDENCE_CHARS]} must return {values[2][:MAX_EVIDENCE_CHARS]}."
    claims = (
        line.strip()
        for line in failure.lines
        if re.match(rf" +assert .*\b{re.escape(name)}\(", line)
    )
    return next((f"this must hold: {claim[:MAX_EVIDENCE_CHARS]}" for claim in claims), "")


def _evidence(failure: Failure) -> str:
    if values := _values(failure):
        call, actual, expected = (one[:MAX_EVIDENCE_CHARS] for one in values)
        return f"{call} returns {actual}, but must return {expected}."
    lines = [line for line in failure.lines if not (_FRAME.match(line) or _IDLE.match(line))]
    first = next((n for n, line in enumerate(lines) if line.startswith("E ")), 0)
    shown = lines[max(first - 2, 0) :][:MAX_EVIDENCE_LINES]
    cut = [line.removeprefix("E ").strip()[:MAX_EVIDENCE_CHARS] for line in shown]
    return "\n".join(_within(cut, 3 * MAX_EVIDENCE_CHARS + 3))
