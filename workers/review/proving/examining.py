"""All that running the two versions shows, with no model."""

from collections.abc import Sequence

from workers.review.proving.calls.comparing import compare_calls
from workers.review.proving.checks import Checks, Suite
from workers.review.proving.pair import Notes, Pair
from workers.review.proving.untested import find_untested


async def examine(pair: Pair, commands: Sequence[str]) -> tuple[Notes, list[Suite]]:
    notes = Notes()
    # Read before anything of the change has run, and could have rewritten them.
    _ = pair.edits
    checks = Checks(pair, notes)
    await checks.compare(commands)
    if pair.stale:
        notes.unchecked.append(f"the head on its own dependencies, since {pair.stale}")
    if checks.suites:
        await compare_calls(pair, notes, checks.suites)
        await find_untested(pair, notes, [one for one in checks.suites if one.after.tests])
    return notes, checks.suites
