"""Tests that a change deletes, skips or weakens. It may have good reason, so this is advice."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from workers.checks.protection import ASSERTION, is_test_file
from workers.index.languages import language_of
from workers.review.evidence import Observation
from workers.review.static.comparison import Edit
from workers.text.wording import counted
from workers.toolchains.python.census import python_tests

_NAMED = 5
_HEAD = re.compile(
    r"""^([ \t]*)(?:(?:async )?def (test\w*)|func (?:\(.*\) )?(Test\w*)"""
    r"""|(?:#\[(?:\w+::)?test\]|@Test)(?:\s*[#@].*)*\s*[\w ]*?(\w+)\("""
    r"""|x?(?:it|test)(?:\.\w+)*\(\s*['"`](.+?)['"`],)""",
    re.MULTILINE,
)
_SKIP = re.compile(
    r"\b(it|test|describe|suite)\.(skip|todo|only)\b|\bx(it|test|describe)\(|\bt\.Skip\w*\("
    r"|#\[ignore|@(Disabled|Ignore)\b"
)
_LOOSE = re.compile(
    r"\bassert (True|[\w.()]+( is not None)?)$|assert(True|IsNotNone)\(|\.(NotNil|NotEmpty)\("
    r"|\.toBe(Defined|Truthy)\(|assert\.ok\(|raises\(Exception\)"
)


class _Test(NamedTuple):
    line: int
    last: int
    body: str
    """Without its first line and its layout."""
    assertions: list[str]


def weakened_tests(edits: list[Edit]) -> Iterator[Observation]:
    edits = [one for one in edits if _may_hold_tests(one) and one.diff.hunks]
    pairs = [(one, _tests(one.before or ""), _tests(one.after or "")) for one in edits]
    arrived = [
        (name, test) for _, old, new in pairs for name, test in new.items() if name not in old
    ]
    moved = {one for name, test in arrived for one in (name.partition("\0")[0], test.body)}
    for edit, old, new in pairs:
        gone = {
            n: t
            for n, t in old.items()
            if n not in new and moved.isdisjoint((n.partition("\0")[0], t.body))
        }
        # As many new tests in their place are a rewrite.
        if len(new) < len(old):
            yield from _advice(edit, "deletes", {n: t.line for n, t in gone.items()}, "old")
        yield from _advice(edit, "skips", _skipped(edit, old, new), "new")
        yield from _advice(edit, "weakens", dict(_weakened(edit, old, new)), "new")


def _may_hold_tests(edit: Edit) -> bool:
    readable = edit.after is not None or edit.diff.status == "deleted"
    is_code = language_of(edit.path) is not None
    return readable and is_code and (is_test_file(edit.path) or edit.path.endswith(".rs"))


def _tests(text: str) -> dict[str, _Test]:
    """By name. Namesakes are told apart by what follows a NUL."""
    found: dict[str, _Test] = {}
    line, counted_to = 1, 0
    for head in _HEAD.finditer(text):
        line, counted_to = line + text.count("\n", counted_to, head.start()), head.start()
        ending = re.compile(rf"\n[ \t]{{0,{len(head[1])}}}[^\s)]").search(text, head.end())
        block = text[head.start() : ending.start() if ending else None].split("\n")
        name = next(filter(None, head.groups()[1:]))
        while name in found:
            name += "\0"
        code = [one.strip() for one in block[1:] if not one.lstrip().startswith(("#", "//"))]
        checks = [one for one in code if ASSERTION.search(one)]
        found[name] = _Test(line, line + len(block) - 1, "".join(code), checks)
    return found


def _skipped(edit: Edit, old: dict[str, _Test], new: dict[str, _Test]) -> dict[str, int]:
    if edit.path.endswith(".py"):
        if not any(re.search("(?i)skip|xfail|expectedF", one) for one in edit.added.values()):
            return {}
        before, after = (python_tests("", text or "") for text in (edit.before, edit.after))
        ids = (one for one, skips in after.items() if skips and before.get(one) is False)
        return {name: new[name].line for one in ids if (name := one.rpartition("::")[2]) in new}
    if len(_SKIP.findall(edit.after or "")) <= len(_SKIP.findall(edit.before or "")):
        return {}
    found = {}
    for line in (number for number, text in edit.added.items() if _SKIP.search(text)):
        name = next((name for name, test in new.items() if test.last >= line), "")
        found.update({name: line} if name in old else {})
    return found


def _weakened(
    edit: Edit, old: dict[str, _Test], new: dict[str, _Test]
) -> Iterator[tuple[str, int]]:
    """Assertions that only move, to a helper or to another test, are not lost."""
    lost, gained = (
        sum(
            bool(ASSERTION.search(one)) and not one.lstrip().startswith(("#", "//"))
            for one in side.values()
        )
        for side in (edit.removed, edit.added)
    )
    for name in (one for one in new if one in old and f"{one}\0" not in old and "\0" not in one):
        before, after = old[name].assertions, new[name].assertions
        exact = [sum(not _LOOSE.search(one) for one in side) for side in (before, after)]
        loosened = exact[1] < exact[0] and len(after) - exact[1] > len(before) - exact[0]
        if loosened or (len(after) < len(before) and gained < lost):
            yield name, new[name].line


def _advice(
    edit: Edit, verb: str, lines: dict[str, int], side: Literal["new", "old"]
) -> Iterator[Observation]:
    if lines:
        names = ", ".join(f"`{one.rstrip(chr(0))}`" for one in list(lines)[:_NAMED])
        more = f" and {len(lines) - _NAMED} more" if len(lines) > _NAMED else ""
        how = " Assertions are gone or looser." if verb == "weakens" else ""
        yield Observation(
            path=edit.path,
            line=min(lines.values()),
            side=side,
            severity="low",
            title=f"The change {verb} {counted(len(lines), 'test')}",
            body=f"{names}{more}.{how} Check that what was tested no longer needs to be.",
            evidence="static",
        )
