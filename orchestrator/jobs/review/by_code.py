"""Findings by code: both versions of the project are laid out, and nothing of them is run."""

from collections.abc import Iterable, Iterator, Mapping

from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.versions import Versions
from orchestrator.jobs.review.skipping import LOCKFILE
from policies.secrets import is_secret_file
from workers.diffs.model import SYMLINK_MODE, FileDiff
from workers.review.evidence import Examination
from workers.review.static import examining
from workers.review.static.comparison import Comparison, Edit


def examine(
    change: Change,
    files: list[FileDiff],
    versions: Versions,
    skipped: Mapping[str, str],
    *,
    secrets: bool = False,
) -> Examination:
    """`skipped` has the rule for each path that the review leaves out."""
    edits = [
        Edit(file, None, None, skipped=True)
        if file.may_hold_secrets and not secrets
        else Edit(
            file,
            *_texts(file, versions),
            skipped=file.path in skipped,
            is_lockfile=skipped.get(file.path) == LOCKFILE,
        )
        for file in files
    ]

    def listing() -> list[str] | None:
        is_whole = _fits_checkout(change, edits) and versions.head_files.are_at_hand()
        return versions.head_files.listing(links=True) if is_whole else None

    def read(paths: list[str]) -> Iterator[tuple[str, bytes | None]]:
        allowed = [one for one in paths if secrets or not is_secret_file(one)]
        return zip(allowed, versions.head_files.read(allowed), strict=True)

    return examining.examine(Comparison(edits, listing, read))


def _fits_checkout(change: Change, edits: list[Edit]) -> bool:
    """A diff from a forge or a file may have been made on any other version than lies here."""
    if change.base_files is not None or change.missing:
        return False
    if change.head or change.base or change.uncommitted:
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
