"""Going back through the history with today's tests, to the hunk that broke one of them."""

import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

from policies.limits import cut
from policies.secrets import is_secret_file
from workers.checks.protection import Protection
from workers.checks.running import Checker
from workers.fixing.culprit import Culprit
from workers.fixing.stand_ins import standing_in
from workers.fixing.verdict import Verdict, failures_of
from workers.git.running import NO_REMOTES, Git, GitError
from workers.runners.results import CheckResult
from workers.runners.toolchain import Selection
from workers.text.decoding import decode
from workers.trees.vault import split

_MAX_COMMITS = 256
_MAX_FILES = 300
_SECONDS_TO_FIND_A_PASS = 20
_HUNKS_TRIED_ALONE = 8
_HUNK_CHARS = 1_200

Files = Mapping[str, bytes | None]
"""Where a version differs from the tree. None for a file that it lacks."""


class _Hunk(NamedTuple):
    path: str
    old: slice
    new: slice


async def find_culprit(
    checker: Checker, git: Git, protection: Protection, verdict: Verdict
) -> Culprit | None:
    """`checker` must not be strict. Protected files stay as they are today."""
    failures = failures_of(verdict.to_repair())
    if not failures or verdict.broken or failures[0][0].timed_out:
        return None
    try:
        return await _Bisection(checker, git, protection, failures[0][0], failures[0][1].test).run()
    except (GitError, _TooFarBackError):
        return None


class _TooFarBackError(Exception):
    pass


class _Bisection:
    def __init__(
        self, checker: Checker, git: Git, protection: Protection, result: CheckResult, test: str
    ) -> None:
        self._checker, self._git, self._protection = checker, git, protection
        self._result, self._test = result, test
        self._passes = {frozenset[tuple[str, bytes | None]](): False}
        self._blob = cache(lambda name: git.run("cat-file", "blob", name, env=NO_REMOTES))

    async def run(self) -> Culprit | None:
        listed = self._git.text("rev-list", "--first-parent", f"-{_MAX_COMMITS}", "HEAD")
        commits = [None, *listed.split()]
        deadline, bad, good = time.monotonic() + _SECONDS_TO_FIND_A_PASS, 0, 1
        while not await self._try(self._at(commits[good])):
            if good == len(commits) - 1 or time.monotonic() > deadline:
                return None
            bad, good = good, min(2 * good, len(commits) - 1)
        good = await _first(bad, good, lambda number: self._try(self._at(commits[number])))
        older, newer = self._at(commits[good]), self._at(commits[good - 1])
        # The test may be flaky, or fail only after some other test.
        self._passes.clear()
        if await self._try(newer) or not await self._try(older):
            return None
        old, new = (
            {path: side[path] if path in side else self._today(path) for path in {*older, *newer}}
            for side in (older, newer)
        )
        hunk = await self._at_fault(old, new)
        return hunk and self._described(hunk, old, new, commits[good - 1], commits[good] or "")

    def _at(self, commit: str | None) -> Files:
        if commit is None:
            return {}
        raw = split(
            self._git.run(
                "diff", "--raw", "--no-abbrev", "-z", "--no-renames", commit, env=NO_REMOTES
            )
        )
        changed = {
            path: facts.split()
            for facts, path in zip(raw[::2], raw[1::2], strict=True)
            if not (self._protection.covers(path) or is_secret_file(path))
        }
        if len(changed) > _MAX_FILES:
            raise _TooFarBackError
        return {
            path: None if mode == ":000000" else self._blob(blob)
            for path, (mode, _, blob, *_) in changed.items()
            if mode.startswith((":000", ":100"))
        }

    def _today(self, path: str) -> bytes | None:
        file = self._checker.root / path
        return file.read_bytes() if file.is_file() and os.path.realpath(file) == str(file) else None

    async def _try(self, files: Files) -> bool:
        key = frozenset(pair for pair in files.items() if pair[1] != self._today(pair[0]))
        if key not in self._passes:
            before, test = self._result, self._test
            part = (
                (before.runner, Selection([test], exactly=True)) if test in before.tests else None
            )
            with standing_in(self._checker.root, dict(key)):
                timeout = _SECONDS_TO_FIND_A_PASS + 3 * before.seconds
                now = await self._checker.run(before.check, part=part, timeout=timeout)
            loads = test in before.unloaded and now.tests and test not in now.unloaded
            self._passes[key] = (
                now.tests.get(test) == "passed" if part else now.passed or bool(loads)
            )
        return self._passes[key]

    async def _at_fault(self, old: Files, new: Files) -> _Hunk | None:
        """One without which it passes, or else the first with which it fails."""
        hunks = [hunk for path in sorted(old) for hunk in _hunks(path, old[path], new[path])]

        async def fails_with(count: int) -> bool:
            return not await self._try(_without(hunks[count:], old, new))

        if len(hunks) < 2:
            return next(iter(hunks), None)
        first = hunks[await _first(0, len(hunks), fails_with) - 1]
        # An earlier hunk may fail only because it needs a later one.
        named = {one.path for failure in self._result.failures for one in failure.places}
        others = sorted(hunks, key=lambda one: (one != first, one.path not in named))
        for hunk in others[:_HUNKS_TRIED_ALONE]:
            if await self._try(_without([hunk], old, new)):
                return hunk
        return first

    def _described(
        self, hunk: _Hunk, old: Files, new: Files, commit: str | None, passed_at: str
    ) -> Culprit:
        before, after = _lines(old[hunk.path]), _lines(new[hunk.path])
        signed = [b"-" + one for one in before[hunk.old]] + [b"+" + one for one in after[hunk.new]]
        blocks = _matcher(after, _lines(self._today(hunk.path))).get_opcodes()

        def today(index: int) -> int:
            _, start, _, there, end = next((b for b in blocks if index < b[2]), blocks[-1])
            return min(there + index - start, end) + 1

        text = (decode(b"".join(one.rstrip() + b"\n" for one in signed)) or "(binary)").rstrip()
        return Culprit(
            test=self._test,
            commit=commit,
            subject=self._git.text("log", "-1", "--format=%s", commit)[:100] if commit else "",
            passed_at=passed_at,
            path=hunk.path,
            line=today(max(hunk.new.start - (hunk.new.start == hunk.new.stop), 0)) if blocks else 1,
            last_line=today(max(hunk.new.start, hunk.new.stop - 1)) if blocks else 1,
            hunk=cut(text, _HUNK_CHARS),
        )


async def _first(low: int, high: int, holds: Callable[[int], Awaitable[bool]]) -> int:
    """It does not hold at `low`, and does at `high`."""
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if await holds(middle) else (middle, high)
    return high


def _lines(content: bytes | None) -> list[bytes]:
    return (content or b"").splitlines(keepends=True)


def _matcher(old: list[bytes], new: list[bytes]) -> SequenceMatcher[bytes]:
    """Git may have stored other line ends than the checkout has."""
    return SequenceMatcher(None, [one.rstrip() for one in old], [one.rstrip() for one in new])


def _hunks(path: str, old: bytes | None, new: bytes | None) -> list[_Hunk]:
    groups = _matcher(_lines(old), _lines(new)).get_grouped_opcodes(2)
    changes = ([one for one in group if one[0] != "equal"] for group in groups)
    return [_Hunk(path, slice(c[0][1], c[-1][2]), slice(c[0][3], c[-1][4])) for c in changes if c]


def _without(hunks: Sequence[_Hunk], old: Files, new: Files) -> Files:
    files = dict(new)
    for hunk in reversed(hunks):
        lines = _lines(files[hunk.path])
        lines[hunk.new] = _lines(old[hunk.path])[hunk.old]
        files[hunk.path] = None if old[hunk.path] is None else b"".join(lines)
    return files
