"""The few lines of a long function that a model is asked to write anew."""

from collections.abc import Mapping
from typing import NamedTuple

from tree_sitter import Node

from workers.fixing.edits.function import Function, is_docstring, statement_rows
from workers.fixing.suspects import Excerpt

_MAX_LINES = 7
_MAX_GAPS = 3


class Gap(NamedTuple):
    """A function's lines, parted."""

    above: tuple[str, ...]
    old: tuple[str, ...]
    below: tuple[str, ...]


def gaps_in(suspect: Excerpt, text: str, weights: Mapping[int, float]) -> list[Gap]:
    """Whole statements around the weightiest lines of the file's `text`, the likeliest first."""
    function = Function.at(suspect.path, text.encode(errors="replace"), suspect.definition.first)
    statements = [one for block in function.blocks for one in block] if function else []
    spans: list[range] = []
    for line in sorted(weights, key=lambda line: (-weights[line], line)):
        around = [one for one in statements if line in _rows(one) and not is_docstring(one)]
        if around and not any(line in span for span in spans) and len(spans) < _MAX_GAPS:
            # The condition that leads to a line may be what is wrong with it.
            whole = next((one for one in around if len(_rows(one)) <= _MAX_LINES), None)
            spans.append(_with_its_like(whole, weights) if whole else statement_rows(around[-1]))
    lines, first = tuple(suspect.text.split("\n")), suspect.definition.first
    parts = ((span.start - first, span.stop - first) for span in spans if span.start > first)
    return [Gap(lines[:start], lines[start:end], lines[end:]) for start, end in parts]


def _rows(node: Node) -> range:
    return range(node.start_point[0] + 1, node.end_point[0] + 2)


def _with_its_like(statement: Node, weights: Mapping[int, float]) -> range:
    """And those after it that are as suspect, while they are few."""
    rows, following = _rows(statement), statement.next_named_sibling
    best = max(weights.get(line, 0) for line in rows)
    while following and _rows(following).stop - rows.start <= _MAX_LINES:
        if max(weights.get(line, 0) for line in _rows(following)) < best:
            break
        rows, following = range(rows.start, _rows(following).stop), following.next_named_sibling
    return rows
