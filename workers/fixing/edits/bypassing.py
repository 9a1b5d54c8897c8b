"""Telling a repair from a change that only takes behaviour away."""

import re
from collections import Counter

from workers.fixing.edits.flow import unreachable
from workers.fixing.edits.function import Function, field_of, is_docstring, parts, text_of

_TOKEN = re.compile(r"\w+|[^\w\s]+")
_CONSTANT = re.compile(r"\(?(True|False|true|false|None|null|\d+)\)?")
_TESTS = re.compile(r"[<>]=?|[=!]==?|and|or|&&|\|\||is( not)?|(not )?in")
_IDLE = re.compile(r"pass|\.\.\.|continue|return( None| null| nil)?;?")


def bypass(old: Function, new: Function) -> str:
    """How `new` gets round what `old` does, if it does."""
    if len(list(unreachable(new))) > len(list(unreachable(old))):
        return "it makes code unreachable"
    if _constant_conditions(new) > _constant_conditions(old):
        return "it makes a condition constant"
    if _swallowing(new) > _swallowing(old):
        return "it swallows an error"
    before, after = _statements(old), _statements(new)
    if before - after and all(map(_IDLE.fullmatch, after - before)):
        return "it only deletes code"
    return ""


def size(old: bytes, new: bytes) -> int:
    """The tokens that a change adds and removes. One that only moves them counts as two."""
    before, after = (Counter(_TOKEN.findall(one.decode())) for one in (old, new))
    return (before - after).total() + (after - before).total() or 2


def _statements(function: Function) -> Counter[str]:
    """A compound statement is known by its lines, since those inside it may be all that changes."""
    body = (one for one in parts(function.body) if not is_docstring(one))
    lines = (line.strip() for one in body for line in text_of(one).splitlines())
    return Counter(line for line in lines if line and not line.startswith(("#", "//")))


def _constant_conditions(function: Function) -> int:
    asked = (one for one in function.nodes if one.parent and "while" not in one.parent.type)
    texts = (text_of(one) for one in asked if one.is_named and field_of(one) == "condition")
    operations = (
        parts(one)
        for one in function.nodes
        if "for" not in one.type and any(_TESTS.fullmatch(c.type) for c in one.children)
    )
    sides = ([text_of(side) for side in one] for one in operations if len(one) == 2)
    compared = (a == b or all(map(_CONSTANT.fullmatch, (a, b))) for a, b in sides)
    return sum(bool(_CONSTANT.fullmatch(one)) for one in texts) + sum(compared)


def _swallowing(function: Function) -> int:
    handlers = (one for one in function.nodes if one.type in ("except_clause", "catch_clause"))
    return sum(all(_IDLE.fullmatch(text_of(s)) for s in parts(parts(one)[-1])) for one in handlers)
