"""What files say before and after a change."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from orchestrator.jobs.review.input.blobs import Blobs
from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.head_files import HeadFiles
from policies.paths import PathRefusedError, contain
from policies.secrets import is_secret_file
from workers.diffs.model import SYMLINK_MODE, FileDiff, Line
from workers.git.inventory import MAX_SEARCHED_BYTES
from workers.git.running import Git
from workers.text.decoding import decode, split_lines


class Versions:
    def __init__(
        self, workspace: Path, change: Change, files: list[FileDiff], *, secrets: bool = False
    ) -> None:
        self._root = workspace.resolve()
        self._change = change
        self._secrets = secrets
        self._changed = {file.path: file for file in files}
        self._moved = {file.old_path: file for file in files if file.status == "renamed"}
        git = Git(self._root)
        self._blobs = Blobs(git, list(self._changed))
        self._new_text = cache(self.untouched)
        self.head_files = HeadFiles(git, self._blobs, change.head)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._blobs.close()

    def before(self, path: str) -> str | None:
        """A file as the base has it. Nothing that the change wrote can come back from here."""
        if self._change.base_files is not None:
            return self._change.base_files.get(path)
        if self._change.base:
            return _text(self._blobs.read(self._change.base, path))
        file = self._moved.get(path) or self._changed.get(path)
        if file is None:
            return self._on_disk(path, besides_changed=True)
        if file.status == "added" or file.old_path != path or file.binary or file.absent:
            return None
        lines = split_lines(self._on_disk(file.path) or self._on_disk(path) or "")
        if _shows(lines, file, "+"):
            return "\n".join(_patched(lines, file, "+")) + "\n"
        return "\n".join(lines) + "\n" if _shows(lines, file, "-") else None

    def may_have_said(self, path: str, word: str) -> bool:
        """False if the base's file lacks this ASCII word in any case. That takes no decoding."""
        if self._change.base_files is not None or not self._change.base:
            return True
        data = self._blobs.read(self._change.base, path) or b""
        # UTF-16 and UTF-32 have NULs between the letters.
        return word.encode() in data.replace(b"\0", b"").lower()

    def after(self, file: FileDiff) -> list[str] | None:
        """A file's lines as the change leaves them, if they can be had and agree with the diff."""
        if file.status == "deleted" or file.new_mode == SYMLINK_MODE:
            return None
        if is_secret_file(file.path) and not self._secrets:
            return None
        head = self._change.head
        text = self._new_text(file.path)
        if text is not None and _shows(lines := split_lines(text), file, "+"):
            return lines
        # A patch that is yet to be applied.
        text = None if head else self._on_disk(file.old_path)
        if text is not None and _shows(lines := split_lines(text), file, "-"):
            return _patched(lines, file, "-")
        return None

    def old_lines(self, file: FileDiff) -> list[str] | None:
        """A file's lines where the change starts, from which the base may have moved on."""
        if file.status == "deleted":
            return list(file.old_side().values())
        lines = self.after(file)
        return None if lines is None else _patched(lines, file, "+")

    def untouched(self, path: str) -> str | None:
        """A file as the head has it, whatever the diff says."""
        head = self._change.head
        return _text(self._blobs.read(head, path)) if head else self._on_disk(path)

    def _on_disk(self, path: str, *, besides_changed: bool = False) -> str | None:
        with suppress(OSError, PathRefusedError):
            real = contain(self._root, path, secrets=self._secrets)
            target = real.relative_to(self._root).as_posix()
            if besides_changed and target != path:
                return self.before(target)
            if real.is_file() and real.stat().st_size <= MAX_SEARCHED_BYTES:
                return _text(real.read_bytes())
        return None


def _text(data: bytes | None) -> str | None:
    return None if data is None else decode(data)


def _number(line: Line, side: str) -> int:
    return line.new if side == "+" else line.old


def _shows(lines: list[str], file: FileDiff, side: str) -> bool:
    """Whether `lines` are the diff's new side (`+`) or its old side (`-`)."""
    for line in file.lines():
        at = _number(line, side)
        if line.sign not in (" ", side):
            if not 1 <= at <= len(lines) + 1:
                return False
        elif not 1 <= at <= len(lines) or (
            lines[at - 1] != line.text and _ascii(lines[at - 1]) != _ascii(line.text)
        ):
            return False
    return True


def _ascii(text: str) -> bytes:
    # A shell that saved the diff may have recoded everything else.
    return text.rstrip().encode("ascii", "ignore")


def _patched(lines: list[str], file: FileDiff, side: str) -> list[str]:
    """The other side, given this one."""
    result: list[str] = []
    taken = 0
    for hunk in file.hunks:
        result += lines[taken : _number(hunk[0], side) - 1]
        result += [line.text for line in hunk if line.sign != side]
        taken = _number(hunk[-1], side) - (hunk[-1].sign not in (" ", side))
    return result + lines[taken:]
