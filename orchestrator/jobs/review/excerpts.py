"""A file's hunks as a reviewer sees them: numbered, and widened to the functions around them."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from orchestrator.jobs.review.findings import Finding
from workers.diffs.model import SYMLINK_MODE, FileDiff, Hunk, Line
from workers.index.definitions import Definition, definitions, enclosing

_REACH = 40
_CONTEXT_CHARS = 300


@dataclass(frozen=True, eq=False)
class Excerpt:
    """A stretch of one file. It has no lines where the file is deleted or only renamed."""

    file: FileDiff
    lines: Hunk
    signature: Line | None = None
    """The first line of the enclosing function, where that lies above the stretch."""
    touched: tuple[Definition, ...] = ()
    """The definitions that it changes."""

    @property
    def start(self) -> int:
        return self.lines[0].new if self.lines else 0

    @cached_property
    def text(self) -> str:
        lead = f"{show(self.signature)}...\n" if self.signature else ""
        return lead + "".join(map(show, self.lines))

    def digest(self, salt: str) -> str:
        """The same for as long as the code is, wherever in the file it moves."""
        code = "\n".join(line.sign + line.text for line in self.lines)
        return short_hash(salt, heading(self.file), code)

    def holds(self, finding: Finding) -> bool:
        numbers = (getattr(line, finding.side) for line in self.lines)
        return finding.path == self.file.path and finding.line in numbers


def short_hash(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:20]


def heading(file: FileDiff) -> str:
    notes = [] if file.status == "modified" else [file.fate]
    if file.old_mode and file.new_mode and file.old_mode != file.new_mode:
        notes.append(f"mode {file.old_mode} to {file.new_mode}")
    if file.new_mode == SYMLINK_MODE:
        notes.append("symbolic link")
    title = f"File: {file.path}" + (f" ({', '.join(notes)})" if notes else "")
    return title.replace("\n", "\\n") + "\n"


def show(line: Line) -> str:
    if line.sign == "-":
        return f"-{line.text}\n"
    if line.sign == " " and len(line.text) > _CONTEXT_CHARS:
        return f"{line.new}  {line.text[:_CONTEXT_CHARS]}…\n"
    return f"{line.new} {line.sign}{line.text}\n"


def excerpts(file: FileDiff, source: list[str] | None, limit: int) -> Iterator[Excerpt]:
    """Excerpts of at most `limit` characters. Only one with a single long line is larger."""
    if not file.hunks or file.status == "deleted":
        yield Excerpt(file, [])
        return
    found = definitions(file.path, _changed_blocks(file, source)) if source else []
    for stretch in _widen(file.hunks, source, found) if source else file.hunks:
        for lines in _slices(stretch, limit):
            changed = next((line for line in lines if line.sign != " "), None)
            if changed is None:
                continue
            around, touched = enclosing(found, changed.new), touched_by(lines, found, "+")
            if source and around and around.line < lines[0].new:
                signature = Line(" ", 0, around.line, source[around.line - 1])
                signed = Excerpt(file, lines, signature, touched)
                if len(signed.text) <= limit:
                    yield signed
                    continue
            yield Excerpt(file, lines, touched=touched)


def touched_by(lines: Hunk, found: list[Definition], sign: str) -> tuple[Definition, ...]:
    """Of one side's definitions, those that are changed. `sign` names the side."""
    touched: dict[Definition, None] = {}
    for kind, run in groupby(lines, lambda line: line.sign):
        if kind == " ":
            continue
        numbers = [line.new if sign == "+" else line.old for line in run]
        first, last = numbers[0], numbers[-1]
        around = enclosing(found, first)
        # Lines that this side lacks lay above `first`, so outside of what starts there.
        if around and (kind == sign or around.first < first):
            touched[around] = None
        if kind == sign:
            touched |= {one: None for one in found if first <= one.line <= last}
    return tuple(touched)


def _changed_blocks(file: FileDiff, source: list[str]) -> str:
    """The source with its unchanged top-level blocks blanked, since parsing is the slow part."""

    def opens_block(at: int) -> bool:
        return not source[at - 1].strip() and source[at][:1] not in " \t})]#"

    kept, stop = [""] * len(source), 0
    for line in file.lines():
        if line.sign != " " and stop < line.new <= len(source):
            first = next((at for at in range(line.new - 1, stop, -1) if opens_block(at)), stop)
            stop = next(filter(opens_block, range(line.new, len(source))), len(source))
            kept[first:stop] = source[first:stop]
    return "\n".join(kept)


def _slices(lines: Hunk, limit: int) -> Iterator[Hunk]:
    start = size = 0
    room = limit - min(_CONTEXT_CHARS, limit // 4)
    for at, line in enumerate(lines):
        length = len(show(line))
        if size and size + length > room:
            yield lines[start:at]
            start, size = at, 0
        size += length
    yield lines[start:]


def _widen(hunks: list[Hunk], source: list[str], found: list[Definition]) -> list[Hunk]:
    stretches: list[Hunk] = []
    reach = 0

    def extend(lines: Hunk, stop: int) -> None:
        last = lines[-1]
        old, new = last.old + (last.sign != "+"), last.new + (last.sign != "-")
        lines += [Line(" ", old + at - new, at, source[at - 1]) for at in range(new, stop)]

    for hunk in hunks:
        first, stop = _span(hunk, found)
        top = hunk[0]
        if stretches and first < reach:
            extend(stretches[-1], top.new)
            stretches[-1] += hunk
        else:
            if stretches:
                extend(stretches[-1], min(reach, len(source) + 1))
            above = range(first, top.new)
            lead = [Line(" ", top.old - top.new + at, at, source[at - 1]) for at in above]
            stretches.append(lead + hunk)
        reach = max(reach, stop)
    if stretches:
        extend(stretches[-1], min(reach, len(source) + 1))
    return stretches


def _span(hunk: Hunk, found: list[Definition]) -> tuple[int, int]:
    """The first line to show for a hunk, and the line after the last."""
    changed = [line.new for line in hunk if line.sign != " "]
    first, stop = hunk[0].new, hunk[-1].new + (hunk[-1].sign != "-")
    if above := enclosing(found, changed[0]):
        first = min(first, max(above.first, changed[0] - _REACH))
    if below := enclosing(found, changed[-1]):
        stop = max(stop, min(below.last, changed[-1] + _REACH) + 1)
    return first, stop
