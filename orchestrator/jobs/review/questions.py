"""Narrow questions for a small model, each about one thing that code has found."""

import re
from collections.abc import Iterator
from itertools import chain, islice
from textwrap import dedent
from typing import NamedTuple

from orchestrator.jobs.review.excerpts import Excerpt, heading, show
from orchestrator.jobs.review.findings import Finding
from orchestrator.jobs.review.neighbours import Neighbour, render_neighbours
from orchestrator.jobs.review.planning import Part
from policies.options.review import Severity
from workers.diffs.model import Line
from workers.index.priors import SOURCE, prior
from workers.review.choosing import ChooseVersion
from workers.review.claims import Claim
from workers.review.evidence import DIFFERS
from workers.review.notebook import Shown

MAX_QUESTIONS = 4

_NEAR = 6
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
) -> list[Question | ChooseVersion]:
    """The most pointed first. What code has proven is not asked about."""
    proven = {(one.path, one.line) for one in observed if one.severity != "low"}
    open_ = [one for one in near if (one.path, one.line) not in proven]
    source = [one for one in part if prior(one.file.path, frozenset()) == SOURCE]
    asked = chain[Question | ChooseVersion](
        (_about_a_use(one) for one in open_ if one.tie == "stale"),
        (one for excerpt in part for one in _about_differences(excerpt, observed)),
        (_about_a_use(one) for one in open_ if one.tie == "caller" and _breaks_contract(one)),
        (one for excerpt in source for one in _about_guards(excerpt)),
    )
    return list(islice((one for one in asked if _size(one) <= room), MAX_QUESTIONS))


def _size(one: Question | ChooseVersion) -> int:
    return len(one.text if isinstance(one, Question) else one.task + one.old + one.new)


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


def _about_differences(excerpt: Excerpt, observed: list[Finding]) -> Iterator[ChooseVersion]:
    for one in observed:
        proof = one.proof
        if not (proof and one.title.endswith(DIFFERS) and excerpt.holds(one)):
            continue
        if lines := _around(excerpt, one.head_line):
            call = one.body.partition("\n")[0]
            yield ChooseVersion(
                task=call,
                old=_version(lines, "+", proof.base_output),
                new=_version(lines, "-", proof.head_output),
                claim=Claim(
                    path=one.path,
                    line=one.line,
                    quote=one.quote,
                    severity="high" if proof.unannounced else "medium",
                    title="The old result looks right, and the new one wrong",
                    body=f"{call}\n\nA model saw both versions and their results, but not which "
                    "is the new one. In either order, it chose the old one as correct.",
                ),
            )


def _around(excerpt: Excerpt, at: int) -> list[Line]:
    """What changed in the function at this line, with its first lines and a little context."""
    own = next((one for one in excerpt.touched if one.first <= at <= one.last + 1), None)
    lines = [x for x in excerpt.lines if not own or own.first <= x.new <= own.last + 1]
    lines = [line for line in lines if line.text.strip()]
    changed = [n for n, line in enumerate(lines) if line.sign != " "]
    return [line for n, line in enumerate(lines) if any(n < 2 or abs(n - c) <= 2 for c in changed)]


def _version(lines: list[Line], without: str, output: str) -> str:
    code = dedent("\n".join(line.text for line in lines if line.sign != without))
    return f"```\n{code}\n```\nThe call {output}"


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
