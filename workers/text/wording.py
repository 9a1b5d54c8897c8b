"""How paths, sizes and long lists are put to a model."""

import re
from collections.abc import Iterable, Sequence

from workers.text.decoding import well_formed

FOOTER_CHARS = 120
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def spelt(path: str) -> str:
    """A file name on one line, whatever bytes it has. The file tools accept this form back."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], well_formed(path))


def size_in_words(size: float) -> str:
    for unit in ("B", "KB", "MB"):
        if size < 1000:
            return f"{size:.0f} {unit}" if unit == "B" or size >= 10 else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def fitting(rows: Iterable[str], limit: int) -> list[str]:
    """The first rows that fit in `limit` characters with room left for a footer."""
    kept, room = [], limit - FOOTER_CHARS
    for row in rows:
        room -= len(row) + 1
        if room < 0:
            break
        kept.append(row)
    return kept


def capped(rows: Sequence[str], limit: int, rest: str, total: int | None = None) -> tuple[str, int]:
    """The rows that fit, with how to get the `rest` of `total`, and how many those are."""
    kept = fitting(rows, limit)
    total = len(rows) if total is None else total
    footer = [f"[{len(kept):,} of {total:,} shown; {rest}]"] if len(kept) < total else []
    return "\n".join(kept + footer), len(kept)


def shortened(line: str, width: int, mark: str = "…") -> str:
    return line if len(line) <= width else line[:width] + mark


def as_code(text: str) -> str:
    """A Markdown code span of one line, whatever backticks the text has."""
    text = re.sub(r"\s*\n\s*", " ", text)
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    gap = " " * ("`" in text)
    return f"{fence}{gap}{text}{gap}{fence}"
