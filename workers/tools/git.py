"""Reading a repository's state and history."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import Field, JsonValue

from policies.capabilities import Capability
from policies.secrets import is_secret_file
from workers.diffs.text import decode_by_file
from workers.files.lines import line_count
from workers.files.lookup import existing_file, is_private_key
from workers.files.revisions import (
    MAX_GIT_BYTES,
    commit_id,
    commit_range,
    names,
    pathspec,
    repository,
)
from workers.git.quoting import unquote
from workers.git.running import Git
from workers.protocol.messages import Json, Seen
from workers.review.notebook import Notebook
from workers.text.decoding import decode, split_lines, well_formed
from workers.text.wording import capped, counted, fitting, shortened, spelt
from workers.toolkit.context import ToolContext
from workers.toolkit.factory import ExistingFile, Output, ToolError, tool

MAX_ROW_CHARS = 300
Start = Annotated[int, Field(ge=1)]

# Looking inside a submodule would run git under that submodule's own config.
_DIFF = ("--relative", "--ignore-submodules=dirty", "--submodule=short")
_PATCH = ("--no-color", "--src-prefix=a/", "--dst-prefix=b/")
_IN_UTF8 = "--encoding=UTF-8"
_BLAME = re.compile(r"\^?(\w{7})\w* (?:.*? )??\((.*?) +(\d{4}-\d\d-\d\d) +(\d+)\) ?(.*)", re.DOTALL)


@tool(Capability.GIT, concurrent=True)
def git_status(context: ToolContext) -> Output:
    """The branch and the changed files."""
    git = repository(context)
    flags = ("--porcelain", "--branch", "--no-renames", "--ignore-submodules=dirty")
    header, *records = names(git, "status", *flags, "--untracked-files=normal", ".")
    above = len(git.text("rev-parse", "--show-prefix"))
    changes = [(record[:2], record[3 + above :] or ".") for record in records]
    rows = [f"On {spelt(header[3:])}", *(f"{code} {spelt(path)}" for code, path in changes)]
    text, _ = capped(rows, context.output_chars, "use git_diff on a folder")
    files: list[JsonValue] = [{"status": code, "path": path} for code, path in changes]
    data: Json = {"branch": git.text("branch", "--show-current") or None, "files": files}
    return Output(text if changes else f"{text}\nNothing has changed.", data)


@tool(Capability.GIT, concurrent=True)
def git_diff(
    context: ToolContext, path: str = ".", staged: bool = False, ref: str = "", start: Start = 1
) -> Output:
    """Unstaged or staged changes, or those since `ref`."""
    if not ref and (notebook := context.service(Notebook)).patches is not None:
        # A reviewer's tree is clean, or lacks the change, so git would show something else.
        patches = notebook.patches_below(context.relative(context.resolve(path)))
        rows = split_lines("".join(patches.values()))
        return _page(context, rows or ["No diff is available for that path."], start)[0]
    git = repository(context)
    what = ["--cached"] * staged + ([commit_range(git, ref)] if ref else [])
    rows = _patch(context, git, "diff", what, path)
    empty = "No changes. git_status also lists new and staged files."
    output, shown = _page(context, rows or [empty], start)
    if staged or ".." in ref:
        return output
    return Output(output.text, output.data, tuple(_new_side(rows, shown)))


@tool(Capability.GIT, concurrent=True)
def git_log(
    context: ToolContext,
    path: str = ".",
    count: Annotated[int, Field(ge=1, le=200)] = 20,
    ref: str = "HEAD",
) -> Output:
    """Recent commits."""
    git = repository(context)
    if ref == "HEAD" and not git.run("rev-parse", "--verify", "--quiet", "HEAD", ok=(0, 1)):
        return Output("No commits yet.", {"commits": []})
    spec = pathspec(context, path)
    whole = spec == "." and not git.text("rev-parse", "--show-prefix")
    flags = (f"--max-count={count}", "--format=%H%n%as%n%an%n%s", commit_range(git, ref), "--")
    listed = names(git, "log", _IN_UTF8, *flags, *([] if whole else [spec]))
    commits = [one.split("\n", 3) for one in listed]
    rows = [
        shortened(spelt(f"{commit[:8]} {date} {author}: {subject}"), MAX_ROW_CHARS)
        for commit, date, author, subject in commits
    ]
    text, shown = capped(rows, context.output_chars, "go on with the last commit as ref")
    fields = ("id", "date", "author", "subject")
    data: list[JsonValue] = [dict(zip(fields, one, strict=True)) for one in commits[:shown]]
    return Output(text or "No commits touch that path.", {"commits": data})


@tool(Capability.GIT, concurrent=True)
def git_show(context: ToolContext, ref: str = "HEAD", path: str = ".", start: Start = 1) -> Output:
    """A commit's message and diff. REF:PATH shows a file as it was."""
    git = repository(context)
    ref, _, file = ref.partition(":")
    commit = commit_id(git, ref or "HEAD")
    if file:
        name = context.relative(context.resolve(file))
        data = git.head("cat-file", "blob", f"{commit}:./{name}", limit=MAX_GIT_BYTES)
        decoded = decode(data)
        if decoded is None or (is_private_key(data) and not context.secrets):
            raise ToolError(f"{spelt(name)} is a binary file or a private key.")
        rows = [f"{number}: {line}" for number, line in enumerate(split_lines(decoded), 1)]
    else:
        heading = "--format=%H%n%an, %as%n%n%B"
        rows = _rows(git.head("show", "--no-patch", _IN_UTF8, heading, commit, limit=MAX_GIT_BYTES))
        what = ["--format=", "--root", "-m", "--first-parent", commit]
        rows += _patch(context, git, "show", what, path)
    return _page(context, rows or ["[empty file]"], start)[0]


@tool(Capability.GIT, concurrent=True)
def git_blame(
    context: ToolContext,
    path: ExistingFile,
    start: Start = 1,
    lines: Annotated[int, Field(ge=1, le=400)] = 40,
) -> Output:
    """Who last changed each line."""
    file = existing_file(context, path)
    name, total = context.relative(file), line_count(file)
    if start > total:
        raise ToolError(f"{spelt(name)} has only {counted(total, 'line')}.")
    flags = ("--no-textconv", "--no-ignore-revs-file", "--date=short", "--root")
    extent = f"-L{start},{min(total, start + lines - 1)}"
    blame = repository(context).head("blame", *flags, extent, "--", name, limit=MAX_GIT_BYTES)
    found = [match for row in _rows(blame) if (match := _BLAME.match(row))]
    texts = (shortened(one.expand(r"\1 \3 \2 \4: \5"), MAX_ROW_CHARS) for one in found)
    rows = fitting(texts, context.output_chars)
    last = start + len(rows) - 1
    data: list[JsonValue] = [
        {"line": int(one[4]), "commit": one[1], "author": one[2], "date": one[3], "text": one[5]}
        for one in found[: len(rows)]
    ]
    seen = (Seen(path=well_formed(name), first=start, last=last),) if rows else ()
    footer = [f"[lines {start}-{last} of {total}; next: start={last + 1}]"] * (last < total)
    return Output("\n".join(rows + footer), {"lines": data}, seen)


def _patch(context: ToolContext, git: Git, command: str, what: list[str], path: str) -> list[str]:
    """A diff, less the files that hold secrets."""
    spec = pathspec(context, path)
    changed = names(git, command, "--name-only", "--no-renames", *_DIFF, *what, "--", spec)
    hidden = [] if context.secrets else [name for name in changed if is_secret_file(name)]
    specs = [spec, *(f":(exclude,literal){name}" for name in hidden)]
    patch = git.head(command, *_DIFF, *_PATCH, *what, "--", *specs, limit=MAX_GIT_BYTES)
    rows = [f"[{spelt(name)} changed too; it may hold secrets]" for name in hidden] + _rows(patch)
    return rows + ["[too large to show more; name a path]"] * (len(patch) == MAX_GIT_BYTES)


def _rows(output: bytes) -> list[str]:
    return split_lines(decode_by_file(output))


def _page(context: ToolContext, rows: list[str], start: int) -> tuple[Output, range]:
    if start > len(rows):
        raise ToolError(f"The output has only {counted(len(rows), 'line')}. Use a lower start.")
    width = min(MAX_ROW_CHARS, context.output_chars // 3)
    kept = fitting((shortened(row, width) for row in rows[start - 1 :]), context.output_chars)
    shown = range(start - 1, start - 1 + len(kept))
    text, is_cut = "\n".join(kept), shown.stop < len(rows)
    footer = f"\n[lines {start}-{shown.stop} of {len(rows)}; next: start={shown.stop + 1}]"
    return Output(text + footer * is_cut, {"text": text, "cut": is_cut}), shown


def _new_side(rows: list[str], shown: range) -> Iterator[Seen]:
    """The lines of today's files that the shown part of a diff holds."""
    path, number = "", 0
    for index, row in enumerate(rows[: shown.stop]):
        if row.startswith("diff --"):
            path, number = "", 0
        elif not number and row.startswith("+++ "):
            path = well_formed(unquote(row[4:].removesuffix("\t")).removeprefix("b/"))
        elif hunk := re.match(r"@@ -\S+ \+(\d+)", row):
            number = int(hunk[1])
        elif path and number and not row.startswith(("-", "\\", "[")):
            if index in shown:
                yield Seen(path=path, first=number, last=number)
            number += 1
