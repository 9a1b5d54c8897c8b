"""Diffs from the local repository. They come from plumbing, which no one's diff settings alter."""

import os
import stat
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from workers.diffs.model import SYMLINK_MODE
from workers.diffs.parsing import parse_diff
from workers.diffs.text import (
    MAX_DIFF_BYTES,
    MAX_DIFF_FILES,
    check_size,
    diff_text,
    file_parts,
    too_large,
)
from workers.diffs.writing import git_patch
from workers.git.inventory import MAX_SEARCHED_BYTES, SUBMODULE_MODE, has_own_repository, submodules
from workers.git.running import Git
from workers.text.decoding import decode, split_lines

_MAX_MESSAGES = 50
_MESSAGE_CHARS = 2_000
_OPTIONS = ("--patch", "--find-renames", "-l5000", "--relative", "--ignore-submodules=dirty")


def empty_tree(git: Git) -> str:
    return git.text("hash-object", "-t", "tree", "--stdin")


def commit_messages(git: Git, start: str, tip: str) -> tuple[str, ...]:
    """Of the latest commits, oldest first."""
    flags = ("--no-merges", f"--max-count={_MAX_MESSAGES}", "--encoding=UTF-8", "--format=%B%x00")
    listed = git.head("rev-list", *flags, f"{start}..{tip}", "--", limit=MAX_SEARCHED_BYTES)
    entries = listed.decode(errors="replace").split("\0")[:-1]
    messages = (one.strip().partition("\n")[2].strip()[:_MESSAGE_CHARS] for one in entries)
    return tuple(filter(None, messages))[::-1]


def changed_paths(git: Git, start: str, head: str) -> list[str]:
    flags = ("-r", "-z", "--name-only", "--relative")
    return os.fsdecode(git.run("diff-tree", *flags, start, head, "--")).split("\0")[:-1]


def local_diff(git: Git, start: str, head: str | None) -> str:
    """From `start` to `head`, or to the working tree with its untracked files."""
    command = ("diff-tree", "-r", start, head) if head else ("diff-index", start)
    # Without the patch, diff-index would also list the files whose timestamps alone have changed.
    names = git.run(*command, "-z", "--name-only", "--relative", "--") if head else b""
    if names.count(0) > 2 * MAX_DIFF_FILES:
        raise too_large(f"{MAX_DIFF_FILES:,} files")
    output = git.head(*command, *_OPTIONS, "--", limit=MAX_DIFF_BYTES + 1, timeout=600, env={})
    check_size(len(output))
    pieces = [diff_text(b"".join(_unhide(git, command, one) for one in file_parts(output)))]
    size = len(pieces[0])
    for patch in () if head else chain(_untracked(git), _edited_submodules(git, pieces[0])):
        pieces.append(patch)
        check_size(size := size + len(patch))
    return "".join(pieces)


def _unhide(git: Git, command: tuple[str, ...], section: bytes) -> bytes:
    """A file's diff, as text if it is text: the change's own .gitattributes can call it binary."""
    if b"\nBinary files " not in section:
        return section
    [file] = parse_diff(diff_text(section))
    paths = [f":(literal){path}" for path in (file.old_path, file.path)]
    shown = git.head(*command, *_OPTIONS, "--text", "--", *paths, limit=MAX_SEARCHED_BYTES)
    return shown if 0 < len(shown) < MAX_SEARCHED_BYTES and b"\0" not in shown else section


def _untracked(git: Git) -> Iterator[str]:
    listing = os.fsdecode(git.run("ls-files", "-z", "--others", "--exclude-standard"))
    names = listing.split("\0")[:-1]
    if len(names) > MAX_DIFF_FILES:
        raise too_large(f"{MAX_DIFF_FILES:,} files")
    for name in names:
        try:
            yield _addition(git.folder / name, name.rstrip("/"))
        except OSError:
            yield git_patch(name, name, "added", None)


def _edited_submodules(git: Git, diff: str) -> Iterator[str]:
    """Asked one by one, since git's own look inside would run each one's filters."""
    edited = [name for name in submodules(git) if _has_edits(git.folder / name)]
    shown = {file.path for file in parse_diff(diff)} if edited and diff else set()
    for name in edited:
        if name not in shown:
            yield git_patch(name, name, "added", "", SUBMODULE_MODE)


def _has_edits(folder: Path) -> bool:
    if not has_own_repository(folder):
        return False
    git = Git(folder)
    changes = git.run(
        "status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty"
    )
    return bool(changes) or any(_has_edits(folder / name) for name in submodules(git))


def _addition(path: Path, name: str) -> str:
    status = path.lstat()
    if stat.S_ISDIR(status.st_mode):
        return git_patch(name, name, "added", "", SUBMODULE_MODE)
    if stat.S_ISLNK(status.st_mode):
        mode, data = SYMLINK_MODE, os.fsencode(os.readlink(path))
    else:
        mode = "100755" if status.st_mode & stat.S_IXUSR else "100644"
        with path.open("rb") as file:
            data = file.read(MAX_SEARCHED_BYTES)
            data += file.read(MAX_DIFF_BYTES) if decode(data) else b""
    decoded = decode(data)
    if decoded is None:
        return git_patch(name, name, "added", "", mode) + "Binary files differ\n"
    lines = split_lines(decoded)
    hunk = f"@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines)
    return git_patch(name, name, "added", hunk if lines else "", mode)
