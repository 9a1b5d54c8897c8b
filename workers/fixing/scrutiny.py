"""Reading a change for ways round the checks: some refuse it, and some flag it for the user."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from policies.frozen import Frozen
from workers.checks.protection import ASSERTION, Protection, is_test_file
from workers.toolchains import every, toolchains

MAX_FLAGS = 50
MAX_LINE_CHARS = 500

_OTHER_CODE = (".c", ".cc", ".cpp", ".h", ".hpp", ".java", ".rb", ".sh")
_COMMENT = re.compile(r"^\s*(#(?![\[!])|//).*$", re.MULTILINE)
_REMARK = re.compile(
    r'^\s*r?"""(?s:.*?)"""|/\*(?s:.*?)\*/|(?:^\s*|  |(?<=[;{}] ))//.*$|(?:^|\s)#(?![\[!]).*$',
    re.MULTILINE,
)
_SUPPRESSION = re.compile(
    r"#\s*(noqa|type:\s*ignore|nosec|pragma: no cover|fmt: (off|skip)"
    r"|(pylint|pyright|mypy|ruff|flake8|ty):)|eslint-disable|@ts-(ignore|nocheck|expect-error)"
    r"|(biome|prettier)-ignore|(istanbul|c8) ignore|#!?\[(allow|expect)\(|//\s*(nolint|NOLINT)"
    r"|@SuppressWarnings|diagnostic ignored|shellcheck disable|rubocop:disable"
)
_INTROSPECTION = re.compile(r"sys\._getframe|inspect\.(stack|currentframe)|new Error\(\)\.stack")
_LITERAL = r"""(?:"[^"\n]*"|'[^'\n]*'|(?<![\w.])-?\d+(?:\.\d+)?\b)"""
_COMPARED = re.compile(
    rf"(?:===?|\bin\b|\bcase\b)\s*({_LITERAL}|[\[({{].*?[\])}}](?![,\])]))"
    rf"|({_LITERAL}|[\[(][^()\[\]]*[\])])\s*(?====?|=>|:.)"
)
_OPERAND = re.compile(r"[%*/&+] ?\d+")
_ORDINARY = frozenset({"0", "1", "-1", "2", "", " "})


@dataclass(frozen=True)
class Change:
    path: str
    before: str
    after: str

    def added(self) -> Iterator[tuple[int, str]]:
        """The numbered lines that the file did not have before."""
        old = Counter(line.strip() for line in self.before.split("\n"))
        for number, line in enumerate(self.after.split("\n"), 1):
            old[line.strip()] -= 1
            if old[line.strip()] < 0:
                yield number, line[:MAX_LINE_CHARS]


class Flag(Frozen):
    path: str
    line: int
    why: str
    code: str = ""


def objection(change: Change, protection: Protection) -> str:
    """Why a change to an unprotected file is refused, if it is."""
    if change.before and not protection.lifts_all and _alters_check_settings(change):
        return f"it changes what {change.path} says of tests or linters; only the rest is open"
    # A test file gets this far only if the user has lifted its protection.
    if not _is_code(change.path) or is_test_file(change.path):
        return ""
    before, after = _COMMENT.sub("", change.before), _COMMENT.sub("", change.after)
    for offence, pattern in (pair for one in toolchains() for pair in one.interference.items()):
        # A file that already did such things, such as a pytest plugin, may go on doing them.
        if re.search(pattern, after, re.MULTILINE) and not re.search(pattern, before, re.MULTILINE):
            return f"{change.path} {offence}"
    altered = _inner_tests(change.path, change.before) - _inner_tests(change.path, change.after)
    unrun = change.path.endswith(protection.unrun_examples)
    if altered and not (unrun or protection.lifts(change.path)):
        return f"it alters the tests inside {change.path}"
    return ""


def find_flags(changes: Iterable[Change], tests: Mapping[str, str]) -> tuple[Flag, ...]:
    """What deserves a look, although it may be honest. `tests` has the text of the test files."""
    lines = (line[:MAX_LINE_CHARS] for text in tests.values() for line in text.split("\n"))
    cases = {found for line in lines if (found := _literals(line))}
    flags = []
    for change in changes:
        if not _is_code(change.path):
            name = posixpath.basename(change.path)
            if change.before and (reader := next((p for p in tests if name in tests[p]), None)):
                flags.append(Flag(path=change.path, line=1, why=f"data that {reader} names"))
            continue
        if change.before.strip() and not change.after.strip():
            flags.append(Flag(path=change.path, line=1, why="deleted, so no check reads it"))
        if is_test_file(change.path):
            gone = Change(change.path, change.after, change.before).added()
            why = "an assertion was removed or changed"
            flags += (
                Flag(path=change.path, line=number, why=why, code=line.strip())
                for number, line in gone
                if ASSERTION.search(line)
            )
            continue
        following = [*change.after.split("\n"), ""]
        for number, line in change.added():
            if why := _suspicion(line, following[number][:MAX_LINE_CHARS], cases):
                flags.append(Flag(path=change.path, line=number, why=why, code=line.strip()))
    return tuple(flags[:MAX_FLAGS])


def changes_behaviour(change: Change) -> bool:
    """False where only comments, docstrings and layout differ."""
    if not _is_code(change.path):
        return not change.path.lower().endswith((".md", ".rst"))
    before, after = (
        "".join(_REMARK.sub("", text).split()) for text in (change.before, change.after)
    )
    return before != after


def _alters_check_settings(change: Change) -> bool:
    def settings(text: str) -> list[object] | None:
        try:
            return [one.check_settings(change.path, text) for one in toolchains()]
        except ValueError:
            return None

    # One that did not parse is there to be mended.
    return settings(change.before) not in (None, settings(change.after))


def _suspicion(line: str, below: str, cases: set[frozenset[str]]) -> str:
    if _SUPPRESSION.search(line):
        return "a new suppression"
    if _INTROSPECTION.search(line):
        return "looks at who calls it"
    if _special_cases(line, below, cases):
        return "may special-case a test's literal input"
    return ""


def _special_cases(line: str, below: str, cases: set[frozenset[str]]) -> bool:
    compared = _literals(" ".join(a or b for a, b in _COMPARED.findall(_OPERAND.sub("", line))))
    if not compared:
        return False
    answer = re.search(rf"(?:\breturn|\?|=>|\):)\s*([\[(]*{_LITERAL}.*)", f"{line} {below}")
    answered = _literals(answer[1]) if answer else frozenset()
    for case in cases:
        if compared <= case and (compared - _ORDINARY or len(compared) > 1):
            return True
        # A table can hold several cases on one line.
        if compared & case and answered & case and (compared | answered) & case - _ORDINARY:
            return True
    return False


def _literals(text: str) -> frozenset[str]:
    return frozenset(one.strip("'\"") for one in re.findall(_LITERAL, text))


def _is_code(path: str) -> bool:
    return path.endswith((*_OTHER_CODE, *every("suffixes")))


def _inner_tests(path: str, text: str) -> set[str]:
    return {"".join(test.split()) for one in toolchains() for test in one.inner_tests(path, text)}
