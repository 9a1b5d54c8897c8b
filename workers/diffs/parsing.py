"""Reading a unified diff strictly: what cannot be read is an error, never left out.

The unidiff library is not used, since it refuses names with spaces under `--no-prefix`, and any
name that contains " b/".
"""

import re

from workers.diffs.model import DiffError, FileDiff, Hunk, Line
from workers.diffs.names import NO_FILE, common_name, marker_names, name_in
from workers.diffs.series import combine
from workers.diffs.text import MAX_DIFF_FILES, MAX_DIFF_LINES, too_large
from workers.git.inventory import SUBMODULE_MODE
from workers.text.decoding import split_lines

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
_DETAIL = re.compile(
    r"(old mode|new mode|new file mode|deleted file mode|rename from|rename to|copy from|copy to"
    r"|index|similarity index|dissimilarity index|Binary files|GIT binary) (.*)"
)
_BINARY = re.compile(r"(?:Binary f|F)iles (.+) and (.+) differ$")
_ONLY_IN = re.compile(r"Only in (.+): (.+)")
_SUBMODULE = re.compile(r"Submodule (.+) [0-9a-f]+\.{2,3}[0-9a-f]+")
_MERGE = re.compile(r"diff --(?:cc|combined) |@@@ -|\* Unmerged path ")
_EMPTY_BLOBS = re.compile(r"0+\.\.(?:e69de29|473a0f4)|(?:e69de29|473a0f4)\w*\.\.0+")


def parse_diff(text: str) -> list[FileDiff]:
    """One entry for each file, with the patches of a series combined."""
    if text.count("\n") > MAX_DIFF_LINES:
        raise too_large(f"{MAX_DIFF_LINES:,} lines")
    if max(text.count("\ndiff --git "), text.count("\n+++ ")) > MAX_DIFF_FILES:
        raise too_large(f"{MAX_DIFF_FILES:,} files")
    files = _Reader(split_lines(text)).files()
    if not files and text.strip():
        raise DiffError(
            "The input is not a unified diff: it has no 'diff --git' or '---' and '+++' lines. "
            "Make one with git diff, git format-patch or diff -u."
        )
    return combine(files)


class _Reader:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.at = 0

    def peek(self, ahead: int = 0) -> str:
        at = self.at + ahead
        return self.lines[at] if at < len(self.lines) else ""

    def fault(self, what: str) -> DiffError:
        return DiffError(f"Line {min(self.at + 1, len(self.lines))} of the diff: {what}")

    def files(self) -> list[FileDiff]:
        files = []
        while self.at < len(self.lines):
            line = self.peek()
            if line.startswith("diff --git "):
                files.append(self.git_file())
            elif self.at_markers():
                files.append(self.body(FileDiff("", "")))
            elif _MERGE.match(line):
                raise self.fault("a merge's combined diff. Diff against one parent instead.")
            elif _HUNK.match(line):
                raise self.fault("a hunk that follows no file name or complete hunk.")
            else:
                files += _remark(line)
                self.at += 1
        return files

    def at_markers(self) -> bool:
        return self.peek().startswith("--- ") and self.peek(1).startswith("+++ ")

    def git_file(self) -> FileDiff:
        name = common_name(self.peek().removeprefix("diff --git ")) or ""
        file, details = FileDiff(name, name), {}
        self.at += 1
        while detail := _DETAIL.match(self.peek()):
            details[detail[1]] = detail[2]
            self.at += 1
        _describe(file, details)
        if self.at_markers():
            return self.body(file)
        if not file.path:
            raise self.fault("cannot tell the name of the file above.")
        index = details.get("index")
        file.absent = (
            not details
            or bool(index and not _EMPTY_BLOBS.match(index))
            or (file.old_path != file.path and details.get("similarity index", "")[:4] != "100%")
        )
        return file

    def body(self, file: FileDiff) -> FileDiff:
        old, new = marker_names(self.peek()[4:], self.peek(1)[4:])
        if NO_FILE in (old, new):
            file.status = "added" if old == NO_FILE else "deleted"
        file.path = file.path or (old if new == NO_FILE else new)
        file.old_path = file.old_path or file.path
        if file.path in ("", NO_FILE):
            raise self.fault("the '---' and '+++' lines name no file.")
        self.at += 2
        while start := _HUNK.match(self.peek()):
            file.hunks.append(self.hunk(start))
        if not file.hunks:
            raise self.fault(f"{file.path} has no hunk. Is the diff cut short?")
        return file

    def hunk(self, start: re.Match[str]) -> Hunk:
        old, old_count, new, new_count = (int(number or 1) for number in start.groups())
        # An empty side is numbered by the line before it.
        old, new = old + (not old_count), new + (not new_count)
        if not (old and new):
            raise self.fault("the hunk starts at line 0, and lines are counted from 1.")
        old_end, new_end, hunk = old + old_count, new + new_count, []
        self.at += 1
        lines, count = self.lines, len(self.lines)
        while old < old_end or new < new_end:
            # Editors and mail programs strip the space from an empty line of context.
            line = (lines[self.at] or " ") if self.at < count else "?"
            sign = line[0]
            if sign != "\\":
                hunk.append(Line(sign, old, new, line[1:]))
                old += sign != "+"
                new += sign != "-"
            if sign not in " +-\\" or old > old_end or new > new_end:
                raise self.fault("the hunk ends early. Is the diff cut short, wrapped or edited?")
            self.at += 1
        self.at += self.peek().startswith("\\")
        after = self.peek()
        if after.startswith(("+", "-")) and after.rstrip() != "--" and not self.at_markers():
            raise self.fault("the hunk has more lines than its @@ line says.")
        if all(line.sign == " " for line in hunk):
            raise self.fault("the hunk above changes nothing. Is this a --word-diff?")
        return hunk


def _describe(file: FileDiff, details: dict[str, str]) -> None:
    mode = details.get("index", "").partition(" ")[2]
    file.old_mode = details.get("old mode") or details.get("deleted file mode") or mode
    file.new_mode = details.get("new mode") or details.get("new file mode") or mode
    file.old_mode, file.new_mode = file.old_mode.strip(), file.new_mode.strip()
    file.binary = "Binary files" in details or "GIT binary" in details
    if "new file mode" in details:
        file.status = "added"
    elif "deleted file mode" in details:
        file.status = "deleted"
    for verb in ("rename", "copy"):
        if f"{verb} from" in details and f"{verb} to" in details:
            file.status = "renamed" if verb == "rename" else "copied"
            file.old_path = name_in(details[f"{verb} from"])
            file.path = name_in(details[f"{verb} to"])


def _remark(line: str) -> list[FileDiff]:
    """The file that a line outside any hunk says has changed, if it says so."""
    if binary := _BINARY.match(line):
        old, new = marker_names(binary[1], binary[2])
        return [FileDiff(old if new == NO_FILE else new, old, binary=True)]
    if only := _ONLY_IN.match(line):
        path = f"{only[1].rstrip('/')}/{only[2]}"
        return [FileDiff(path, path, absent=True)]
    if submodule := _SUBMODULE.match(line):
        return [FileDiff(submodule[1], submodule[1], new_mode=SUBMODULE_MODE)]
    return []
