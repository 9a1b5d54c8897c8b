"""The command with which a reader sees one test fail, in a checkout of the change."""

import re
import shlex
from difflib import unified_diff

from workers.checks.launching import launches, only_runner
from workers.diffs.writing import git_patch
from workers.review.proving.pair import Pair
from workers.review.proving.scripts import as_command
from workers.review.proving.sides import Content, Overlay
from workers.runners.results import CheckResult, family
from workers.runners.toolchain import Selection
from workers.toolchains import toolchains

_NO_NEWLINE = "\\ No newline at end of file"
_LAST_LINE = "--"
"""It keeps a blank line of context from being trimmed."""


def running(pair: Pair, result: CheckResult, test: str) -> str:
    """Where it can, the test alone: others may fail on both versions."""
    command, root = result.check.command, pair.base.root
    if test not in result.tests or re.search(r"[;&|<>#\n()]", command):
        return command
    runner = only_runner(command, launches(root, command))
    if runner and runner[0].program == "pytest":
        return f"{command}{runner[1]} {shlex.quote(test)}" if "::" in test else command
    part = Selection([test], exactly=family(test) == test)
    for one in toolchains():
        if runner and (words := one.selecting_arguments(runner[0], part)):
            return f"{command}{runner[1]} {words}"
        if flags := one.selecting_flags(root, result.runner, part):
            variables = (f"{name}={shlex.quote(value)}" for name, value in flags.items())
            return " ".join([*variables, command])
    return command


def with_old_tests(pair: Pair, overlay: Overlay, command: str) -> str:
    """It can be run again and again, and costs no uncommitted work."""
    if not overlay:
        return command
    if pair.commit:
        restoring = ["git", "restore", f"--source={pair.commit[:12]}", "--", *overlay]
        return f"{shlex.join(restoring)} && {command}"
    patch = "".join(_patch(*one, overlay[one[0]]) for one in pair.head.contents(overlay).items())
    return f"{as_command('git apply', patch + _LAST_LINE)}\n{command}"


def _patch(path: str, old: Content | None, new: Content | None) -> str:
    try:
        texts = [re.findall(r".*\n|.+", one.data.decode()) if one else [] for one in (old, new)]
    except UnicodeDecodeError:
        return ""
    lines = list(unified_diff(texts[0], texts[1]))[2:]
    hunks = "".join(one if one.endswith("\n") else f"{one}\n{_NO_NEWLINE}\n" for one in lines)
    status = "added" if old is None else "removed" if new is None else "modified"
    return git_patch(path, path, status, hunks) if hunks or status != "modified" else ""
