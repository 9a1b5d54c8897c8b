"""Turning claims into findings: find the quoted code, and merge what points at the same lines."""

import posixpath
from collections.abc import Callable, Iterable
from difflib import SequenceMatcher

from orchestrator.jobs.review.excerpts import short_hash
from orchestrator.jobs.review.findings import Finding
from policies.limits import cut
from workers.diffs.model import FileDiff
from workers.review.claims import MAX_BODY_CHARS, Claim, rank
from workers.review.evidence import Observation
from workers.review.quotes import find_quote, readings, squeeze, unfenced

_FRAME_MARGIN = 2
_MAX_MARKS = 30
_MAX_SUBJECTS = 300


class Anchors:
    """`after` gives a file's lines as the change leaves them, or None."""

    def __init__(
        self, files: Iterable[FileDiff], after: Callable[[FileDiff], list[str] | None]
    ) -> None:
        self._files = {file.path: file for file in files}
        self._renamed = {f.old_path: f for f in self._files.values() if f.status == "renamed"}
        self._after = after

    def anchor(self, claim: Claim) -> Finding | None:
        file = self._file(claim.path)
        source = self._after(file)
        new, old = dict(enumerate(source, 1)) if source else file.new_side(), file.old_side()
        added = {line.new for line in file.lines() if line.sign == "+"}
        removed = {line.old for line in file.lines() if line.sign == "-"}
        for quote in readings(claim.quote):
            # The line that was named, else added code, else removed code, else the nearest.
            places = [
                (0 if claim.line in lines else 3 if added.isdisjoint(lines) else 1, lines)
                for lines in find_quote(new, quote)
            ] + [(2, lines) for lines in find_quote(old, quote) if not removed.isdisjoint(lines)]
            if places:
                kind, lines = min(places, key=lambda one: (one[0], abs(one[1][0] - claim.line)))
                side, changed = (old, removed) if kind == 2 else (new, added)
                claim = claim.model_copy(update={"quote": quote})
                return _finding(claim, file, lines, side, changed, is_old=kind == 2)
        return None

    def place(self, seen: Observation) -> Finding:
        """What code has observed always counts, also on a line that cannot be shown."""
        file, is_old = self._file(seen.path), seen.side == "old"
        source = None if is_old else self._after(file)
        side = dict(enumerate(source, 1)) if source else getattr(file, f"{seen.side}_side")()
        line, shown = max(1, seen.line), side
        if line not in side:
            side = {line: ""}
        words = seen.model_dump(include={"path", "line", "severity", "title", "body"})
        claim = Claim(**words, quote="")
        finding = _finding(claim, file, range(line, line + 1), side, set(), is_old=is_old)
        # To waive one complaint about a line is not to waive what code shows there later.
        mark = short_hash(finding.fingerprint, seen.evidence, seen.title)
        named = sorted(set(seen.subjects))
        groups = [*zip(named[:_MAX_SUBJECTS]), *filter(None, [named[_MAX_SUBJECTS:]])]
        subjects = tuple(short_hash(seen.evidence, seen.severity, *group) for group in groups)
        known = {"evidence": seen.evidence, "proof": seen.proof, "subjects": subjects}
        frame = finding.frame if side is shown else ()
        return finding.model_copy(
            update={**known, "fingerprint": mark, "marks": (mark,), "frame": frame}
        )

    def _file(self, named: str) -> FileDiff:
        path = posixpath.normpath(named)
        for name in (path, path.removeprefix("b/"), path.removeprefix("a/")):
            if file := self._files.get(name) or self._renamed.get(name):
                return file
        return FileDiff(path, path)


def _finding(
    claim: Claim,
    file: FileDiff,
    lines: range,
    side: dict[int, str],
    changed: set[int],
    *,
    is_old: bool,
) -> Finding:
    def mark(number: int) -> str:
        code = squeeze(side[number])
        twins = sum(squeeze(text) == code for at, text in side.items() if at < number)
        return short_hash(file.path, is_old, code, twins)

    telling = [at for at in lines if any(map(str.isalnum, side[at]))] or list(lines)
    marks = [mark(at) for at in sorted(telling, key=lambda at: at not in changed)[:_MAX_MARKS]]
    code = "\n".join(side[at] for at in lines)
    around = range(lines.start - _FRAME_MARGIN, lines.stop + _FRAME_MARGIN)
    return Finding(
        path=file.path,
        line=lines[0],
        end_line=lines[-1],
        side="old" if is_old else "new",
        severity=claim.severity,
        title=claim.title,
        body=claim.body,
        quote=code,
        suggestion="" if is_old else _replacement(code, claim.quote, unfenced(claim.suggestion)),
        head_line=_where_removed(file, lines[0]) if is_old else lines[0],
        in_diff=file.shows("old" if is_old else "new", lines[0], lines[-1]),
        fingerprint=marks[0],
        marks=tuple(marks),
        frame=tuple((at, side[at]) for at in around if at in side),
    )


def _where_removed(file: FileDiff, old: int) -> int:
    at = next((line.new for line in file.lines() if line.old == old and line.sign != "+"), old)
    return at if at in file.new_side() else max(1, at - 1)


def _replacement(code: str, quote: str, suggestion: str) -> str:
    """The whole lines that the suggestion makes of `code`, or nothing if that is unclear."""
    if not suggestion.strip() or squeeze(suggestion) == squeeze(quote):
        return ""
    if squeeze(code) != squeeze(quote):
        fits = code.count(quote.strip()) == 1 and "\n" not in suggestion.strip()
        return code.replace(quote.strip(), suggestion.strip()) if fits else ""
    first, *rest = suggestion.strip("\n").split("\n")
    margin = code[: len(code) - len(code.lstrip())]
    if first[0].isspace():
        return "\n".join([first, *rest])
    # A model leaves the margin off the first line, or off every line.
    deeper = len(margin) + first.endswith((":", "{"))
    if not all(line[:deeper].isspace() for line in rest if line):
        rest = [margin + line if line else line for line in rest]
    return "\n".join([margin + first, *rest])


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """One finding for each stretch of code, gravest first. A different complaint is appended."""
    kept: dict[tuple[str, str], list[Finding]] = {}
    for finding in sorted(findings, key=_order):
        others = kept.setdefault((finding.path, finding.side), [])
        for at, other in enumerate(others):
            if finding.overlaps(other):
                others[at] = _absorb(other, finding)
                break
        else:
            others.append(finding)
    return sorted((one for group in kept.values() for one in group), key=_order)


def combine(observed: Iterable[Finding], claimed: Iterable[Finding]) -> list[Finding]:
    """Code's findings, and the models' that say more. A model's word never raises code's grade."""
    kept: dict[str, Finding] = {}
    for finding in sorted(observed, key=_order):
        kept.setdefault(finding.fingerprint, finding)
    by_code, rest = list(kept.values()), []
    for finding in claimed:
        for at, known in enumerate(by_code):
            if finding.overlaps(known) and rank(known.severity) >= rank(finding.severity):
                if not _alike(known.title, finding.title):
                    body = f"{known.body}\n\nA model adds: {finding.title}. {finding.body}"
                    by_code[at] = known.model_copy(update={"body": body})
                break
        else:
            rest.append(finding)
    return sorted([*by_code, *rest], key=_order)


def _order(finding: Finding) -> tuple[int, str, int, int, str]:
    return -rank(finding.severity), finding.path, finding.line, finding.end_line, finding.title


def _absorb(kept: Finding, other: Finding) -> Finding:
    update: dict[str, object] = {"marks": tuple(dict.fromkeys(kept.marks + other.marks))}
    if not _alike(kept.title, other.title) and other.title not in kept.body:
        update["body"] = cut(f"{kept.body}\n\nAlso: {other.title}. {other.body}", MAX_BODY_CHARS)
    if not kept.suggestion and kept.quote == other.quote:
        update["suggestion"] = other.suggestion
    return kept.model_copy(update=update)


def _alike(title: str, other: str) -> bool:
    return SequenceMatcher(None, title.lower(), other.lower()).ratio() >= 0.75
