"""The command with which a reader sees one test fail, in a checkout of the change."""

import re
import shlex

from workers.checks.launching import launches, only_runner
from workers.diffs.writing import git_patch
from workers.review.proving.pair import Pair
from workers.review.proving.scripts import as_command
from workers.review.proving.sides import Overlay
from workers.runners.results import CheckResult, family
from workers.runners.toolchain import Selection
from workers.toolchains import toolchains

_UNDONE = {"+": "-", "-": "+", " ": " "}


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
    if not overlay:
        return command
    if not pair.commit:
        return f"{as_command('git apply', _undoing(pair, overlay))}\n{command}"
    # Once they are staged, uncommitted tests outlast the restoring, and new ones go with it.
    staging = ["git", "add", "--", *(path for path in overlay if path in pair.head.files)]
    restoring = ["git", "restore", f"--source={pair.commit[:12]}", "--", *overlay]
    steps = [staging, restoring] if staging[3:] else [restoring]
    return " && ".join([*map(shlex.join, steps), command])


def _undoing(pair: Pair, overlay: Overlay) -> str:
    """The patch from the head's tests to the base's, for a base that is no commit."""
    patches = []
    for file in (one for one in pair.files if one.path in overlay):
        lines = []
        for hunk in file.hunks:
            old, new = (sum(one.sign != lacking for one in hunk) for lacking in "+-")
            lines.append(f"@@ -{hunk[0].new * bool(new)},{new} +{hunk[0].old * bool(old)},{old} @@")
            lines += (_UNDONE[one.sign] + one.text for one in hunk)
        status = {"added": "removed", "deleted": "added"}.get(file.status, "modified")
        patches.append(git_patch(file.path, file.old_path, status, "\n".join(lines)))
    return "".join(patches)
