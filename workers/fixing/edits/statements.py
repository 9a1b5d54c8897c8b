"""Edits to whole statements: moving one, guarding one, and returning what was dropped."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tree_sitter import Node

from workers.fixing.edits.flow import leaves, links, misplaced
from workers.fixing.edits.function import (
    Edit,
    Function,
    is_docstring,
    is_use,
    parts,
    statement_rows,
    text_of,
    walk,
)

_MAX_DISTANCE = 8
_GUARDS = {
    ".py": ("if {} is not None:", ""),
    ".go": ("if {} != nil {{", "}"),
    **dict.fromkeys((".js", ".mjs", ".cjs", ".ts", ".java", ".cs"), ("if ({} != null) {{", "}")),
}


class _Lines(NamedTuple):
    """A statement's whole lines, with the comments above it."""

    start: int
    end: int
    text: str
    margin: str

    def at(self, margin: str) -> str:
        lines = self.text.splitlines(keepends=True)
        return "".join(
            margin + one.removeprefix(self.margin) if one.strip() else one for one in lines
        )


def statement_edits(function: Function) -> Iterator[Edit]:
    astray = set(misplaced(function))
    for block in function.blocks:
        if lines := _lines(function, block):
            if astray.intersection(block):
                yield from _in_order_of_need(function, block, lines)
            yield from _moves(function, block, lines)
            yield from _between_blocks(function, block, lines)
            yield from _guards(function, block, lines)
            yield from _returns(function, block, lines)


def _lines(function: Function, block: Sequence[Node]) -> list[_Lines] | None:
    """None where statements share a line."""
    source, found = function.source, list[_Lines]()
    for statement in block:
        start = statement.start_byte - statement.start_point[1]
        end = source.find(b"\n", statement.end_byte - 1) + 1 or len(source)
        margin = source[start : statement.start_byte].decode()
        if margin.strip() or (found and start < found[-1].end):
            return None
        floor = found[-1].end if found else 0
        while start > floor:
            above = source.rfind(b"\n", 0, start - 1) + 1
            if not source[above:start].lstrip().startswith((b"# ", b"//")):
                break
            start = above
        text = source[start:end].decode()
        ending = "" if text.endswith("\n") else "\r\n" if b"\r\n" in source else "\n"
        found.append(_Lines(start, end, text + ending, margin))
    return found


def _arranged(function: Function, lines: list[_Lines], order: Sequence[int], odds: float) -> Edit:
    """The blank lines between statements stay where they are."""
    gaps = [function.source[a.end : b.start].decode() for a, b in pairwise(lines)]
    text = "".join(lines[n].text + gap for n, gap in zip(order, [*gaps, ""], strict=True))
    if not function.source[: lines[-1].end].endswith(b"\n"):
        text = text.rstrip("\r\n")
    return Edit("move a statement", odds, lines[0].start, lines[-1].end, text, None)


def _moves(function: Function, block: list[Node], lines: list[_Lines]) -> Iterator[Edit]:
    movable = [n for n, one in enumerate(block) if not is_docstring(one)]
    must = list(links(function, block))
    for old in movable:
        for new in (one for one in movable if 0 < abs(one - old) <= _MAX_DISTANCE):
            order = list(range(len(block)))
            order.insert(new, order.pop(old))
            if all(order.index(a) > order.index(b) for a, b in must if a > b):
                yield _arranged(function, lines, order, 0.2 / abs(new - old) ** 0.5)


def _in_order_of_need(function: Function, block: list[Node], lines: list[_Lines]) -> Iterator[Edit]:
    """Where statements are certainly misplaced, move all of those at once."""
    before: dict[int, set[int]] = {number: set() for number in range(len(block))}
    for reader, setter in links(function, block):
        before[reader].add(setter)

    seen: set[int] = set()

    def with_its_needs(number: int) -> list[int]:
        if number in seen:
            return []
        seen.add(number)
        return [n for one in sorted(before[number]) for n in with_its_needs(one)] + [number]

    ranked = sorted(before, key=lambda n: (not is_docstring(block[n]), leaves(block[n])))
    raised = [n for one in ranked for n in with_its_needs(one)]
    lowered: list[int] = []
    while left := [one for one in ranked if one not in lowered]:
        lowered.append(next((one for one in left if before[one] <= set(lowered)), left[0]))
    for order in (raised, lowered):
        yield _arranged(function, lines, order, 2)


def _between_blocks(function: Function, block: list[Node], lines: list[_Lines]) -> Iterator[Edit]:
    """A statement leaves the end of a branch or a loop, or joins it."""
    for number, statement in enumerate(block):
        inner = (one for one in function.blocks if _ends(function, statement, one[-1]))
        within = _lines(function, next(inner, []))
        if not within or any(quote in within[-1].text for quote in ('"""', "`")):
            continue
        last, own = within[-1], lines[number]
        closing = function.source[last.end : own.end].decode()
        if len(within) > 1:
            text = closing + last.at(own.margin)
            yield Edit("move a statement", 0.08, last.start, own.end, text, None)
        if (after := lines[number + 1 : number + 2]) and '"""' not in after[0].text:
            text = after[0].at(last.margin) + closing
            yield Edit("move a statement", 0.08, last.end, after[0].end, text, None)


def _ends(function: Function, outer: Node, inner: Node) -> bool:
    rest = function.source[inner.end_byte : outer.end_byte]
    return outer.start_byte < inner.start_byte < outer.end_byte and not rest.strip(b"}; \t\r\n")


def _guards(function: Function, block: list[Node], lines: list[_Lines]) -> Iterator[Edit]:
    opening, closing = _GUARDS.get("." + function.path.rpartition(".")[2], ("", ""))
    for statement, own in zip(block, lines, strict=True):
        if not opening or statement.type != "expression_statement" or '"""' in own.text:
            continue
        end = "\r\n" if own.text.endswith("\r\n") else "\n"
        deeper = own.margin + ("\t" if "\t" in own.margin else "    ")
        names = {text_of(one) for one in walk(statement) if is_use(one)} - {"self"}
        for name in sorted(names.intersection(function.variables)):
            text = f"{own.margin}{opening.format(name)}{end}{own.at(deeper)}"
            text += f"{own.margin}{closing}{end}" * bool(closing)
            yield Edit("check for null", 0.02, own.start, own.end, text, statement_rows(statement))


def _returns(function: Function, block: list[Node], lines: list[_Lines]) -> Iterator[Edit]:
    last, own = block[-1], lines[-1]
    if leaves(last) or not function.path.endswith((".py", "js", ".ts")):
        return
    if last.type == "expression_statement" and "call" in parts(last)[0].type:
        yield function.replacing(last, f"return {text_of(last)}", "return the result", 0.05)
    if last.parent == function.body and function.source[: own.end].endswith(b"\n"):
        end = "\r\n" if own.text.endswith("\r\n") else "\n"
        for name in function.variables:
            text, odds = f"{own.margin}return {name}{end}", 0.2 / len(function.variables)
            yield Edit("return the result", odds, own.end, own.end, text, None)
