"""Narrow questions for a small model, each about one thing that code has found."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from orchestrator.jobs.review.excerpts import Excerpt, heading, show
from orchestrator.jobs.review.findings import Finding
from orchestrator.jobs.review.neighbours import Neighbour, render_neighbours
from orchestrator.jobs.review.planning import Part
from policies.limits import cut
from policies.options.review import Severity
from workers.diffs.model import Line
from workers.index.priors import SOURCE, prior
from workers.review.notebook import Shown

MAX_QUESTIONS = 4

_NEAR = 6
_OUTPUT_CHARS = 300
_CONDITION = re.compile(r"\s*(?:if|unless)\b|.*\b(?:return|raise)\b.* (?:if|unless) ")
_WAY_OUT = re.compile(r"\b(?:return|raise|throw|yield|continue|break|panic)\b")
_RESULT = re.compile(r"\b(?:return|raise|throw|yield)\b")


class Question(NamedTuple):
    text: str
    shown: Shown
    """The one line that an answer can quote."""
    ceiling: Severity = "medium"
    """A leading question invites a yes, so few answers may block."""


def questions(
    part: Part, near: list[Neighbour], observed: list[Finding], room: int
) -> list[Question]:
    """The most pointed first. What code has proven is not asked about."""
    proven = {(one.path, one.line) for one in observed if one.severity != "low"}
    open_ = [one for one in near if (one.path, one.line) not in proven]
    source = [one for one in part if prior(one.file.path, frozenset()) == SOURCE]
    asked = chain(
        (_about_a_use(one) for one in open_ if one.tie == "stale"),
        (one for excerpt in part for one in _about_differences(excerpt, observed)),
        (_about_a_use(one) for one in open_ if one.tie == "caller" and _breaks_contract(one)),
        (one for excerpt in source for one in _about_guards(excerpt)),
    )
    return list(islice((one for one in asked if len(one.text) <= room), MAX_QUESTIONS))


def _breaks_contract(user: Neighbour) -> bool:
    """Whether the signature, or what is returned or raised, is not what it was."""
    name = user.name.rpartition(".")[2]
    removed = [line for line in user.excerpt.lines if line.sign == "-"]
    return (
        user.certain
        and prior(user.path, frozenset()) == SOURCE
        and any(
            line.new == one.line or _RESULT.search(line.text)
            for one in user.excerpt.touched
            for line in removed
            if name in (one.name, *one.parents[-1:]) and one.line <= line.new <= one.last
        )
    )


def _about_a_use(user: Neighbour) -> Question:
    code, _ = render_neighbours([user], [], 1 << 30)
    line, stale = user.lines.get(user.line, ""), user.tie == "stale"
    fact = f"The change {'removes' if stale else 'alters'} {user.name}."
    asking = f"Question: {fact} Is line {user.line} of {user.path} still correct?"
    shown = Shown(path=user.path, new=user.lines, old={}, changed=((user.line, line),))
    text = f"{_brief(user.excerpt)}\n{code}\n{asking}"
    return Question(text, shown, "high" if stale else "medium")


def _about_guards(excerpt: Excerpt) -> Iterator[Question]:
    lines = excerpt.lines
    added = [line.text for line in lines if line.sign == "+"]
    removed = [line.text for line in lines if line.sign == "-"]
    if sum(map(_is_condition, added)) >= sum(map(_is_condition, removed)):
        return
    for at, line in enumerate(lines):
        block = [one.text for one in lines[at : at + 3] if one.sign == "-"]
        if line.sign == "-" and _is_condition(line.text) and any(map(_WAY_OUT.search, block)):
            if line.text.strip() in map(str.strip, added):
                continue
            asking = (
                f"Question: The check `{line.text.strip()}` is removed. "
                "Is the code still correct in the case that it caught?"
            )
            yield Question(f"{_brief(excerpt)}\n{asking}", _one_line(excerpt, line))


def _about_differences(excerpt: Excerpt, observed: list[Finding]) -> Iterator[Question]:
    changed = [line for line in excerpt.lines if line.sign != " " and line.text.strip()]
    for one in observed:
        proof = one.proof
        compared = proof and proof.base_output and proof.head_output
        if proof and compared and one.severity == "low" and changed and excerpt.holds(one):
            before, after = (cut(x, _OUTPUT_CHARS) for x in (proof.base_output, proof.head_output))
            asking = (
                f"Question: {one.title}. {cut(one.body, _OUTPUT_CHARS)}\n"
                f"Before: {before}\nAfter: {after}\nIs the new result correct?"
            )
            line = min(changed, key=lambda line: (line.sign == "-", abs(line.new - one.line)))
            yield Question(f"{_brief(excerpt)}\n{asking}", _one_line(excerpt, line))


def _is_condition(text: str) -> bool:
    return bool(_CONDITION.match(text[:300]))


def _brief(excerpt: Excerpt) -> str:
    """Its changed lines, and little around them."""
    lines = excerpt.lines
    changed = [at for at, line in enumerate(lines) if line.sign != " "] or [0]
    kept = lines[max(0, changed[0] - _NEAR) : changed[-1] + _NEAR + 1]
    return heading(excerpt.file) + "".join(map(show, kept))


def _one_line(excerpt: Excerpt, line: Line) -> Shown:
    number = line.old if line.sign == "-" else line.new
    return Shown(
        path=excerpt.file.path,
        new={one.new: one.text for one in excerpt.lines if one.sign != "-"},
        old={one.old: one.text for one in excerpt.lines if one.sign != "+"},
        changed=((number, line.text),),
    )
