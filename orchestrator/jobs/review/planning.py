"""Dividing a diff into parts that each fit one reviewer, with related files together."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, islice

from orchestrator.jobs.review.excerpts import Excerpt, excerpts, heading
from orchestrator.jobs.review.findings import Omission
from orchestrator.jobs.review.plain_settings import without_context
from orchestrator.jobs.review.skipping import SkipRules
from policies.limits import CHARS_PER_TOKEN
from workers.diffs.model import FileDiff

SMALL_PART_CHARS = 24_000

_SECRET = "may hold secrets, so no model sees it without --allow secrets"
_GAP = "...\n"
_TEST_AFFIX = re.compile(r"^test_|[_-](?:test|spec)s?$|(?<=[a-z])(?:Test|Spec)s?$")
_SAYS_NOTHING = frozenset({"__init__", "index", "main", "mod", "lib", "conftest", "README", ""})
# GitHub's list of files gives no modes, so there a submodule shows only in its text.
_SUBMODULE_POINTER = re.compile(r"Subproject commit [0-9a-f]{40,64}")
_LFS_POINTER = re.compile(r"oid sha256:[0-9a-f]{64}")
_POINTER_LINES = 6
_FEW_FILES = 12
_CHARS_PER_FURTHER_FILE = 1_000
_WORD = re.compile(r"\w+")
# A name that more of the changed files define is a convention, such as `run`, and ties none.
_MAX_NAMESAKES = 2

Part = list[Excerpt]


def part_chars(window: int, most: int) -> int:
    """A third of the window, which leaves room for the rules, the tools and their results."""
    return min(most, window * CHARS_PER_TOKEN // 3)


class Plan:
    """Every file is readable, or among the omissions with a reason."""

    def __init__(
        self,
        files: Iterable[FileDiff],
        rules: SkipRules,
        *,
        secrets: bool = False,
        model: bool = True,
    ) -> None:
        self.readable: list[FileDiff] = []
        self.skipped: list[Omission] = []
        self.unreviewed: list[Omission] = []
        self.ruled_out: dict[str, str] = {}
        """For each path that a rule skips, that rule."""
        for file in files:
            if why := rules.why(file):
                self.ruled_out[file.path] = why
                self.skipped.append(Omission(path=file.path, why=why))
            elif not (why := _obstacle(file, secrets)):
                self.readable.append(file)
            elif file.status == "deleted":
                self.skipped.append(Omission(path=file.path, why="deleted"))
            elif why == _SECRET and (plain := without_context(file)):
                self.readable.append(plain)
            elif not model and not file.absent:
                # No reader was asked for, so none is missing.
                self.skipped.append(Omission(path=file.path, why=re.split("[;:,]", why)[0]))
            else:
                self.unreviewed.append(Omission(path=file.path, why=why))

    def cut(self, after: Callable[[FileDiff], list[str] | None], limit: int) -> list[Excerpt]:
        """The readable files as excerpts that each fit a part of `limit` characters."""
        fitting = []
        for file in self.readable:
            room = limit - len(heading(file)) - len(_GAP)
            for excerpt in excerpts(file, after(file), room):
                if len(excerpt.text) <= room:
                    fitting.append(excerpt)
                else:
                    why = f"line {excerpt.start} is longer than a part ({limit:,} characters)"
                    self.unreviewed.append(Omission(path=file.path, why=why))
        return fitting


def _obstacle(file: FileDiff, secrets: bool) -> str | None:
    if file.submodule or _only_points(file, _SUBMODULE_POINTER):
        return "submodule: its commits are not in the diff"
    if _only_points(file, _LFS_POINTER):
        return "Git LFS: the diff holds only a pointer; review.skip can accept such files unread"
    if file.binary:
        return "binary file; review.skip can accept such files unread"
    if file.absent:
        return "the diff names the file but leaves out its changes"
    if not secrets and file.may_hold_secrets:
        return _SECRET
    return None


def _only_points(file: FileDiff, pointer: re.Pattern[str]) -> bool:
    lines = list(islice(file.lines(), _POINTER_LINES + 1))
    return len(lines) <= _POINTER_LINES and any(pointer.fullmatch(one.text) for one in lines)


def divide(pending: Iterable[Excerpt], limit: int) -> list[Part]:
    parts: list[Part] = []
    used, paths = 0, set[str]()
    most = max(_FEW_FILES, (limit - SMALL_PART_CHARS) // _CHARS_PER_FURTHER_FILE)
    for group in _groups(list(_families(pending))):
        whole = [excerpt for family in group for excerpt in family]
        for together in [whole] if _size(whole) <= limit and len(_read(whole)) <= most else group:
            size, count = _size(together), len(_read(together))
            if (
                size <= limit
                and count <= most
                and (used + size > limit or len(paths) + count > most)
            ):
                used = limit
            for excerpt in together:
                size, own = _size([excerpt]), _read([excerpt])
                if not parts or used + size > limit or len(paths | own) > most:
                    parts.append([])
                    used, paths = 0, set()
                parts[-1].append(excerpt)
                used += size
                paths |= own
    return parts


def render(part: Part) -> str:
    return "\n".join(
        title + _GAP.join(excerpt.text for excerpt in group)
        for title, group in groupby(part, lambda excerpt: heading(excerpt.file))
    )


def _size(part: Part) -> int:
    return sum(len(heading(one.file)) + len(one.text) + len(_GAP) for one in part)


def _read(part: Part) -> set[str]:
    """The files of which it shows more than the name."""
    return {one.file.path for one in part if one.lines}


def _groups(families: list[Part]) -> Iterator[list[Part]]:
    """Families of which one uses what another changes, each followed by its nearest."""
    homes: dict[str, set[int]] = {}
    for at, family in enumerate(families):
        for definition in (one for excerpt in family for one in excerpt.touched):
            homes.setdefault(definition.name, set()).add(at)
    names = {name for name, where in homes.items() if len(where) <= _MAX_NAMESAKES}
    links: list[set[int]] = [set() for _ in families]
    for at, family in enumerate(families):
        words = _WORD.findall("".join(excerpt.text for excerpt in family))
        for other in (one for name in names.intersection(words) for one in homes[name]):
            links[at].add(other)
            links[other].add(at)
    taken: set[int] = set()
    for start in range(len(families)):
        group, waiting = [], deque([start])
        while waiting:
            if (at := waiting.popleft()) not in taken:
                taken.add(at)
                group.append(families[at])
                waiting += sorted(links[at] - taken)
        if group:
            yield group


def _families(pending: Iterable[Excerpt]) -> Iterator[Part]:
    """A module with its header and its tests, in the order of their folders."""
    families: dict[str, Part] = {}
    for excerpt in sorted(pending, key=lambda one: one.file.path):
        folder, _, name = excerpt.file.path.rpartition("/")
        stem = _TEST_AFFIX.sub("", name.partition(".")[0])
        families.setdefault(f"{folder}/" if stem in _SAYS_NOTHING else stem, []).append(excerpt)
    return iter(families.values())
