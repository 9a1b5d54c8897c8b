"""Cutting a file into passages: a function, the head of a class, or a stretch of other text."""

from collections.abc import Sequence
from itertools import groupby
from math import ceil
from typing import NamedTuple

from workers.index.definitions import Definition

MAX_PASSAGE_LINES = 50


class Passage(NamedTuple):
    first: int
    last: int
    definition: Definition | None

    def text(self, lines: Sequence[str]) -> str:
        return "\n".join(lines[self.first - 1 : self.last])


def passages(
    lines: Sequence[str], found: Sequence[Definition], longest: int = MAX_PASSAGE_LINES
) -> list[Passage]:
    """Passages in order. Every line that is not blank lies in exactly one."""
    owners: list[Definition | None] = [None] * len(lines)
    for definition in found:
        last = min(definition.last, len(lines))
        owners[definition.first - 1 : last] = [definition] * (last - definition.first + 1)
    cut = []
    for owner, run in groupby(range(1, len(lines) + 1), lambda number: owners[number - 1]):
        filled = [number for number in run if lines[number - 1].strip()]
        if filled:
            size = ceil(len(filled) / ceil(len(filled) / longest))
            pieces = (filled[at : at + size] for at in range(0, len(filled), size))
            cut += [Passage(piece[0], piece[-1], owner) for piece in pieces]
    return cut
