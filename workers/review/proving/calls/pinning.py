"""Turning a command that prints a call's result into one that passes only with the base's."""

import shlex

from workers.review.proving.pair import Pair
from workers.review.proving.scripts import SECONDS
from workers.review.proving.sides import Overlay

_MAX_CHARS = 4_000
# Addresses differ from run to run.
_FOUND = """\
export PYTHONHASHSEED=0
found=$({{ {command}
}} 2>/dev/null | sed 's/ at 0x[0-9a-f]*//g')
printf '%s\\n' "$found"\
"""


async def pinned(pair: Pair, command: str, tests: Overlay) -> str:
    """Empty unless it passes on the base and fails on the head, twice."""
    printing = _FOUND.format(command=command)
    first = await pair.base.box.run(printing, timeout=SECONDS, limit=2 * _MAX_CHARS)
    if not 0 < len(expected := first.output.rstrip("\n")) <= _MAX_CHARS:
        return ""
    checking = f'{printing}\n[ "$found" = {shlex.quote(expected)} ]'
    if (await pair.base.box.run(checking, timeout=SECONDS)).exit_code:
        return ""
    async with pair.head.standing_in(tests, tidy=True):
        for _ in range(2):
            after = await pair.head.box.run(checking, timeout=SECONDS)
            if not (after.exit_code and after.output.strip()) or after.timed_out:
                return ""
    return checking
