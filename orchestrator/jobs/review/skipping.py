"""Which files need no review. Every rule is read from the base, so a change cannot hide itself."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from workers.diffs.model import FileDiff
from workers.files.lookup import glob_matcher

LOCKFILE = "lockfile"
LOCKFILES = frozenset(
    {
        "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock",
        "bun.lockb", "deno.lock", "poetry.lock", "uv.lock", "pdm.lock", "Pipfile.lock",
        "pylock.toml", "pixi.lock", "conda-lock.yml", "Cargo.lock", "go.sum", "go.work.sum",
        "Gemfile.lock", "composer.lock", "mix.lock", "pubspec.lock", "Podfile.lock", "flake.lock",
        "Package.resolved", "packages.lock.json", "gradle.lockfile", ".terraform.lock.hcl",
    }
)  # fmt: skip
GENERATED_ENDINGS = (
    ".min.js", ".min.css", ".js.map", ".css.map", "_pb2.py", "_pb2.pyi", "_pb2_grpc.py", ".pb.go",
)  # fmt: skip

_BANNER_LINES = 5
_BANNER = re.compile(r"\s*(?:#|//|/?\*|--|<!--|;).*(?:@generated\b|generated\b.*do not edit)", re.I)
_ATTRIBUTE = re.compile(r"([-!]?)(?:linguist|gitlab)-generated(?:=(\w+))?")

Matcher = Callable[[str], bool]


class SkipRules:
    def __init__(
        self,
        before: Callable[[str], str | None],
        patterns: Iterable[str],
        may_have_said: Callable[[str, str], bool] = lambda path, word: True,
    ) -> None:
        self._before, self._may_have_said = before, may_have_said
        self._patterns = [(one, _matcher(one + "**" * one.endswith("/"))) for one in patterns]
        self._attributes = cache(self._read_attributes)

    def why(self, file: FileDiff) -> str | None:
        """The rule that skips the file, if any. Source renamed to such a name is still read."""
        why = self._rule(file.old_path, file)
        return self._rule(file.path, file) if why and file.path != file.old_path else why

    def _rule(self, path: str, file: FileDiff) -> str | None:
        for pattern, matches in self._patterns:
            if matches(path):
                return f"review.skip has {pattern}"
        if (generated := self._attribute(path)) is not None:
            return "generated, by the base's .gitattributes" if generated else None
        if path.rpartition("/")[2] in LOCKFILES:
            return LOCKFILE
        if path.endswith(GENERATED_ENDINGS):
            return "generated, by its name"
        if file.status == "added" or not self._may_have_said(file.old_path, "generated"):
            return None
        old = self._before(file.old_path) or ""
        if _has_banner(old[:5_000].split("\n")[:_BANNER_LINES]) and not _drops_banner(file):
            return "generated, by its first lines in the base"
        return None

    def _attribute(self, path: str) -> bool | None:
        for folder in folders_above(path):
            for matches, generated in reversed(self._attributes(folder)):
                if matches(path.removeprefix(folder)):
                    return generated
        return None

    def _read_attributes(self, folder: str) -> list[tuple[Matcher, bool]]:
        rows = map(str.split, (self._before(folder + ".gitattributes") or "").splitlines())
        return [
            (_matcher(row[0]), not found[1] and found[2] != "false")
            for row in rows
            for word in row[1:]
            if not row[0].startswith("#") and (found := _ATTRIBUTE.fullmatch(word))
        ]


def _has_banner(lines: Iterable[str]) -> bool:
    return any(_BANNER.match(line[:300]) for line in lines)


def _drops_banner(file: FileDiff) -> bool:
    """Whether the file is written by hand from now on."""
    old, new = (
        _has_banner(text for at, text in side.items() if at <= _BANNER_LINES)
        for side in (file.old_side(), file.new_side())
    )
    return old and not new and file.status != "deleted"


def folders_above(path: str) -> list[str]:
    """Prefixes that end in a slash, nearest first. The root is the empty one."""
    return [*reversed([path[: slash.end()] for slash in re.finditer("/", path)]), ""]


def _matcher(pattern: str) -> Matcher:
    return glob_matcher(f".{pattern}" if pattern.startswith("/") else pattern)
