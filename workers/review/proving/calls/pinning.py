"""Turning a command that prints a call's result into one that passes only with the base's."""

import ast
import shlex

from workers.review.proving.pair import Pair
from workers.review.proving.scripts import SECONDS
from workers.review.proving.sides import Overlay
from workers.toolchains.python.census import parse_python

_MAX_CHARS = 4_000
_SEEDS = 8
# Addresses differ from run to run.
_FOUND = """\
export PYTHONHASHSEED={seed}
found=$({{ {command}
}} 2>/dev/null | sed 's/ at 0x[0-9a-f]*//g')
printf '%s\\n' "$found"\
"""


def are_equal(old: str, new: str) -> bool:
    """Whether two results differ at most in the order of keys, and in a float's rounding."""
    return _plain(old) == _plain(new)


def _plain(result: str) -> str:
    if not (tree := parse_python(result)):
        return result
    # The innermost first, since they are what the outer ones are sorted by.
    for node in reversed(list(ast.walk(tree))):
        if isinstance(node, ast.Constant) and isinstance(node.value, float):
            node.value = float(f"{node.value:.14g}")
        elif isinstance(node, ast.Dict):
            items = zip(node.keys, node.values, strict=True)
            pairs = sorted(items, key=lambda one: ast.dump(one[0] or one[1]))
            node.keys, node.values = [key for key, _ in pairs], [value for _, value in pairs]
    return ast.dump(tree)


async def pinned(pair: Pair, command: str, tests: Overlay) -> str:
    """Empty unless it passes on the base and fails on the head, twice."""
    base, printing = pair.base.box, _FOUND.format(command=command, seed=0)
    first = await base.run(printing, timeout=SECONDS, limit=2 * _MAX_CHARS)
    if not 0 < len(expected := first.output.rstrip("\n")) <= _MAX_CHARS:
        return ""
    # The reader's checkout is in another folder.
    wanted = '"$(pwd -P)"'.join(map(shlex.quote, expected.split(str(base.root))))

    def checking(seed: int = 0) -> str:
        return f'{_FOUND.format(command=command, seed=seed)}\n[ "$found" = {wanted} ]'

    async with pair.head.standing_in(tests, tidy=True):
        for _ in range(2):
            after = await pair.head.box.run(checking(), timeout=SECONDS, limit=2 * _MAX_CHARS)
            if not (after.exit_code and after.output.strip()) or after.timed_out:
                return ""
    # An order that came from a set was never the base's to promise.
    is_reordered = sorted(after.output.rstrip("\n")) == sorted(expected)
    # The base runs last too, so that a clock that has moved on does not count against the head.
    for seed in range(_SEEDS if is_reordered else 1):
        if (await base.run(checking(seed), timeout=SECONDS)).exit_code:
            return ""
    return checking()
