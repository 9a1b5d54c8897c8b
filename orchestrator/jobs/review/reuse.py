"""Whether an earlier result still holds, given what has been pushed since."""

import re
from collections.abc import Callable, Iterable
from contextlib import closing
from functools import cached_property
from pathlib import Path

from orchestrator.forges.choice import all_git_credentials
from orchestrator.forges.remote_git import remote_of
from orchestrator.jobs.review.input.blobs import Blobs
from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.history import History, HistoryError
from orchestrator.jobs.review.input.local import changed_paths
from orchestrator.jobs.review.memory import Grounds
from orchestrator.jobs.review.planning import Part
from workers.git.running import Git
from workers.index.definitions import definitions
from workers.index.languages import language_of
from workers.index.priors import SUPPORTING, prior
from workers.processes.threads import in_thread
from workers.review.claims import Claim
from workers.text.decoding import decode

_MAX_PUSHED_FILES = 500
_WORD = re.compile(r"\w+")
_FILE_NAME = re.compile(r"[\w.-]*\w")
_IMPORT = re.compile(r"^.*\b(?:import|from|require\w*|include|use|mod|source)\b.*$", re.MULTILINE)
_STAND_FOR_FOLDER = frozenset({"__init__", "index", "mod"})
# In these, a name that a file defines is its own, whoever else defines it.
_WITH_MODULES = ("tree_sitter_python", "tree_sitter_javascript", "tree_sitter_typescript")


class _File:
    """By name alone, which finds every reference that the graph would, and some more."""

    def __init__(self, path: str, texts: Iterable[str]) -> None:
        self.path, self._texts = path, list(texts)
        self.words = {word for text in self._texts for word in _WORD.findall(text)}
        *folders, self.name = path.split("/")
        stem = self.name.partition(".")[0]
        self._module = folders[-1] if folders and stem in _STAND_FOR_FOLDER else stem

    def refers_to(self, other: "_File") -> bool:
        by_file = other.name in self._file_names or other._module in self._imported
        return by_file or not self._borrowed.isdisjoint(other.offers)

    @cached_property
    def offers(self) -> set[str]:
        if not language_of(self.path):
            # Code can refer to any word of a setting or a script, and to none of a document.
            return set() if prior(self.path, frozenset()) <= SUPPORTING else self.words
        found = (one for text in self._texts for one in definitions(self.path, text))
        return {one.name for one in found if not one.name.startswith("__")}

    @cached_property
    def _borrowed(self) -> set[str]:
        if not ((language := language_of(self.path)) and language.module in _WITH_MODULES):
            return self.words
        own = [
            {one.name for one in definitions(self.path, text) if not one.parents}
            for text in self._texts
            if text
        ]
        return self.words - set.intersection(*own or [set()])

    @cached_property
    def _file_names(self) -> set[str]:
        return {name for text in self._texts for name in _FILE_NAME.findall(text)}

    @cached_property
    def _imported(self) -> set[str]:
        lines = (line for text in self._texts for line in _IMPORT.findall(text))
        return {word for line in lines for word in re.findall(r"[\w-]+", line)}


class Pushed:
    """The files that differ between the commit of an earlier review and today's."""

    def __init__(self, files: list[_File], text: Callable[[str], str]) -> None:
        self._files, self._text = files, text
        self._tied: dict[str, bool] = {}

    def spares(self, grounds: Grounds, part: Part, claims: Iterable[Claim]) -> bool:
        if not self._files or grounds.read is None:
            return not self._files
        said = _File("", (f"{one.path} {one.title} {one.body} {one.quote}" for one in claims))
        sought = {word.lower() for word in grounds.sought}
        for file in self._files:
            # A search matches inside words and paths too.
            haystack = " ".join([file.path, *file.words]).lower() if sought else ""
            found = any(word in haystack for word in sought)
            if found or file.path in grounds.read or said.refers_to(file):
                return False
        return not any(self._is_tied(one.file.path, part) for one in part)

    def _is_tied(self, path: str, part: Part) -> bool:
        if path not in self._tied:
            file = next(one.file for one in part if one.file.path == path)
            removed = "\n".join(file.old_side().values())
            both = [_File(path, [self._text(path)]), _File(file.old_path, [removed])]
            self._tied[path] = any(
                own.path == other.path or own.refers_to(other) or other.refers_to(own)
                for own in both
                for other in self._files
            )
        return self._tied[path]


async def pushed_since(
    commit: str, change: Change, workspace: Path, text: Callable[[str], str]
) -> Pushed | None:
    """None if that cannot be told, or is so much that nothing is worth reusing."""
    if commit and commit == change.commit:
        return Pushed([], text)
    if not (head := change.head) or not re.fullmatch(r"[0-9a-f]{40,64}", commit):
        return None
    git, pull = Git(workspace), change.pull or change.queued
    remote = remote_of(git, pull.repository) if pull else None
    try:
        await History(git, lambda _: None, remote, all_git_credentials()).commit(commit)
    except HistoryError:
        return None

    def compare() -> Pushed | None:
        if len(paths := changed_paths(git, commit, head)) > _MAX_PUSHED_FILES:
            return None
        with closing(Blobs(git, [])) as blobs:
            versions = {path: [blobs.read(one, path) for one in (commit, head)] for path in paths}
        files = [
            _File(path, (decode(one or b"") or "" for one in both))
            for path, both in versions.items()
        ]
        return Pushed(files, text)

    return await in_thread(compare)
