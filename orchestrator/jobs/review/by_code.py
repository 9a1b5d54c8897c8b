"""Findings by code: both versions of the project are laid out, and nothing of them is run."""

import os
from collections.abc import Iterable
from contextlib import closing, suppress
from functools import cache, cached_property
from io import BytesIO
from pathlib import Path

from orchestrator.current_run import Run
from orchestrator.jobs.review.input.blobs import Blobs, _answer
from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.versions import Versions
from orchestrator.jobs.review.skipping import SkipRules
from policies.capabilities import Capability
from policies.secrets import is_secret_file
from workers.diffs.model import SYMLINK_MODE, FileDiff
from workers.git.inventory import MAX_SEARCHED_BYTES, list_files
from workers.git.running import NO_REMOTES, Git
from workers.index.languages import language_of
from workers.processes.threads import in_thread
from workers.review.evidence import Examination
from workers.review.static import examining
from workers.review.static.comparison import Comparison, Edit


async def examine(
    run: Run, change: Change, files: list[FileDiff], versions: Versions
) -> Examination:
    secrets, skip = Capability.SECRETS in run.settings.grants, run.settings.review.skip
    return await in_thread(
        lambda: examine_in(run.workspace, change, files, versions, skip, secrets=secrets)
    )


def examine_in(
    workspace: Path,
    change: Change,
    files: list[FileDiff],
    versions: Versions,
    skip: Iterable[str] = (),
    *,
    secrets: bool = False,
) -> Examination:
    rules = SkipRules(versions.before, skip)
    edits = [
        Edit(file, None, None, skipped=True)
        if file.may_hold_secrets and not secrets
        else Edit(file, *_texts(file, versions), skipped=bool(rules.why(file)))
        for file in files
    ]
    with closing(_Files(workspace, change, secrets=secrets)) as project:
        listing = project.listing if _fits_checkout(change, edits) else lambda: None
        return examining.examine(Comparison(edits, listing, project.read))


def _fits_checkout(change: Change, edits: list[Edit]) -> bool:
    """A diff from a forge or a file may have been made on any other version than lies here."""
    if change.base_files is not None or change.missing:
        return False
    if change.head or change.base:
        return True
    modified = [one for one in edits if one.diff.status == "modified" and one.diff.hunks]
    return bool(modified) and all(one.after is not None or one.skipped for one in modified)


def _texts(file: FileDiff, versions: Versions) -> tuple[str | None, str | None]:
    """The old text is the new one less the diff, since the base may have moved on."""
    if file.binary or file.absent or file.submodule:
        return None, None
    if SYMLINK_MODE in (file.old_mode, file.new_mode):
        return None, None
    if file.status == "added":
        return None, _joined(file.new_side().values())
    if file.status == "deleted":
        return _joined(file.old_side().values()), None
    if (lines := versions.after(file)) is None:
        return None, None
    return _joined(versions.old_lines(file) or ()), _joined(lines)


def _joined(lines: Iterable[str]) -> str:
    return "\n".join([*lines, ""]).removeprefix("\ufeff")


class _Files:
    """Those of the change's head, which is a commit or else the workspace."""

    def __init__(self, workspace: Path, change: Change, *, secrets: bool) -> None:
        self._git, self._change, self._secrets = Git(workspace.resolve()), change, secrets
        self._blobs = Blobs(self._git, [])
        self._sources = cache(self._read_sources)

    def listing(self) -> list[str]:
        return list(self._entries) if self._change.head else list_files(self._git, secrets=True)

    def read(self, path: str) -> bytes | None:
        if is_secret_file(path) and not self._secrets:
            return None
        if self._change.head and language_of(path):
            return self._sources(os.path.splitext(path)[1]).get(path)
        if self._change.head:
            return self._blobs.read(self._change.head, path)
        file = self._git.folder / path
        with suppress(OSError):
            # A link may lead out of the workspace, or to a secret.
            plain = os.path.realpath(file) == str(file) and file.is_file()
            if plain and file.stat().st_size <= MAX_SEARCHED_BYTES:
                return file.read_bytes()
        return None

    def close(self) -> None:
        self._blobs.close()

    @cached_property
    def _entries(self) -> dict[str, str]:
        """Each path's blob, or nothing for a link or a submodule."""
        assert self._change.head
        listing = self._git.run("ls-tree", "-rz", self._change.head, env=NO_REMOTES)
        rows = (row.split("\t", 1) for row in os.fsdecode(listing).split("\0")[:-1])
        return {path: facts.split()[2] * facts.startswith("100") for facts, path in rows}

    def _read_sources(self, suffix: str) -> dict[str, bytes | None]:
        """All at once and by their ids, which is several times as quick as by path."""
        blobs = {path: one for path, one in self._entries.items() if one and path.endswith(suffix)}
        asked = "".join(f"{one}\n" for one in blobs.values()).encode()
        answers = BytesIO(self._git.run("cat-file", "--batch", stdin=asked, env=NO_REMOTES))
        return {path: _answer(answers) for path in blobs}
