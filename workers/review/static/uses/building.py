"""Whether a module that the repository lacks may be there once the project is built."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property

from workers.checks.protection import lineage
from workers.files.lookup import glob_matcher
from workers.git.inventory import VENDORED_FOLDERS
from workers.review.static.comparison import Version
from workers.toolkit.factory import ToolError

_RECIPE = re.compile(
    r"(setup\.(py|cfg)|[\w.-]*(build|gen|generate|codegen|requirements)[\w.-]*\.(py|txt|in|\w*[jt]s)"
    r"|(pyproject|Cargo)\.toml|package\.json|[jt]sconfig[\w.-]*\.json|[\w.-]+\.config\.\w+"
    r"|(GNU)?[Mm]akefile|[Jj]ustfile|Dockerfile|CMakeLists\.txt|meson\.build|BUILD(\.bazel)?"
    r"|[\w.-]+\.(sh|mk))"
)
_GENERATED = re.compile(
    r"(?i)(^|[/._-])(gen|generated|pb2?|proto|version|dist|build|out|local|secrets?)($|[/._-])"
)
_COMPANION = re.compile(r"\.(test|test-d|spec|stories|story|bench|cy|e2e)\.|\.(md|snap)$")
_STYLES = (".css", ".scss", ".sass", ".less", ".styl")


class Builds:
    def __init__(self, version: Version) -> None:
        self._version = version
        self._ignored, self._in_recipes = cache(self._read_ignored), cache(self._is_in_recipes)

    def may_make(self, stem: str, suffix: str) -> bool:
        """`stem` is the module's path without a suffix."""
        folders, name = lineage(stem)[:-1], posixpath.basename(stem)
        return (
            stem.startswith("..")
            or not VENDORED_FOLDERS.isdisjoint(stem.split("/"))
            # A submodule or a link in the place of a folder, or a source such as `.pyx`.
            or not self._version.paths.isdisjoint(folders)
            or self.has_source(stem, suffix)
            or bool(_GENERATED.search(stem))
            or self.ignores(stem)
            or self.ignores(stem + suffix)
            or self._in_recipes(name + suffix)
            or self._names(name, edited=True)
        )

    def has_source(self, stem: str, suffix: str) -> bool:
        return any(_may_be_source(one[len(stem) :], suffix) for one in self.namesakes(stem))

    def is_named(self, stem: str) -> bool:
        """A recipe that has the word may make the module, unless the repository used to keep it."""
        return self._names(posixpath.basename(stem), edited=False)

    def _names(self, name: str, *, edited: bool) -> bool:
        return all(self._in_recipes(word, edited) for word in re.findall(r"\w+", name))

    def ignores(self, path: str) -> bool:
        return any(
            matches(one.removeprefix(folder))
            for folder in ("", *(f"{one}/" for one in lineage(path)[:-1]))
            for matches in self._ignored(folder)
            for one in lineage(path)
            if one.startswith(folder)
        )

    def namesakes(self, stem: str) -> list[str]:
        """The files whose path is this, with or without further suffixes."""
        found = self._stems.get(_stem(stem), ())
        return [one for one in found if f"{one}.".startswith(f"{stem}.")]

    @cached_property
    def _stems(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self._version.paths:
            found[_stem(path)].append(path)
        return found

    @cached_property
    def _recipes(self) -> list[str]:
        return [one for one in self._version.paths if _RECIPE.fullmatch(one.rpartition("/")[2])]

    def _is_in_recipes(self, word: str, edited: bool = False) -> bool:
        # Windows saves `requirements.txt` as UTF-16, so the bytes would not do.
        wanted = re.compile(rf"\b{re.escape(word)}\b")
        paths = (one for one in self._recipes if not edited or one in self._version.edited)
        texts = map(self._version.text, paths)
        return any(word in text and wanted.search(text) for text in texts)

    def _read_ignored(self, folder: str) -> list[Callable[[str], bool]]:
        found = []
        for line in map(str.strip, self._version.text(f"{folder}.gitignore").splitlines()):
            if line.strip("/") and line[0] not in "#!":
                with suppress(ToolError):
                    found.append(glob_matcher("." * (line[0] == "/") + line.rstrip("/")))
        return found


def _may_be_source(ending: str, suffix: str) -> bool:
    """Whether a module may be made from the file of its name that has this ending."""
    return not _COMPANION.search(ending) and (suffix in _STYLES or not ending.endswith(_STYLES))


def _stem(path: str) -> str:
    folder, slash, name = path.rpartition("/")
    return folder + slash + name.partition(".")[0]
