"""Whether a new test can state a goal: it must fail now, and for the goal's own reason."""

import re
from collections.abc import Iterator, Sequence

from policies.frozen import Frozen
from workers.checks.running import Checker
from workers.fixing.expected_tests import expected_tests
from workers.fixing.progress import harm_to_tests, new_items
from workers.fixing.shortcuts import is_slow, run_part
from workers.fixing.verdict import ExpectedTests, Rules, Verdict, is_blocked, is_named, judge
from workers.runners.results import CheckResult, Failure, shape
from workers.runners.toolchain import Selection
from workers.toolkit.context import ToolContext

_SLIP = re.compile(
    r"\b(?:Syntax|Indentation|Tab)Error: |fixture '\w+' not found|\bsyntax error\b"
    r"|\berror TS1\d{3}|UnboundLocalError|^error: expected .*, found"
)
_NOT_THERE = re.compile(
    r"(?:has no attribute|cannot import name|No module named|unexpected keyword argument) "
    r"'(?:\w+\.)*(\w+)'|(\w+)\)? is not a (?:function|constructor)|undefined: (?:\w+\.)?(\w+)"
    r"|\.(\w+) undefined \(|(?:cannot find \w+|no \w+ named|unresolved import) `(?:\w+::)*(\w+)`"
    r"|(?:export named|no exported member) '(\w+)'|Cannot find module '(?:.*/)?([\w-]+)"
)
_UNDEFINED = re.compile(r"(?:Name|Reference)Error: ")
_MISCALLED = re.compile(
    r"TypeError: .*(?:required (?:positional|keyword)|positional arguments? but)"
)
_SHOWN_LINES = 8


class Hearing(Frozen):
    objection: str = ""
    rules: Rules
    verdict: Verdict
    tests: tuple[str, ...] = ()
    """The new tests that fail, or that cannot be reached yet."""
    failure: str = ""


async def hear(
    context: ToolContext, rules: Rules, before: Verdict, files: Sequence[str], goal: str
) -> Hearing:
    """`files` have the new tests. The rules come back with those tests owed and frozen."""
    checker = Checker(context, strict=True)
    results, rolls, tests, objections = [], [], list[str](), list[str]()
    for first, old in zip(rules.rolls, before.results, strict=True):
        if is_slow(old):
            now = await run_part(checker, old, Selection(files=files, is_new=True))
        else:
            now = await checker.run(old.check)
        owed = await _owed(checker, context, first, old, now, files)
        failing = [*(test for test in owed.seen if owed.seen[test] == "failed"), *owed.unseen]
        objections += _objections(rules, old, now, failing, goal)
        results.append(now)
        rolls.append(owed)
        tests += failing
    added = frozenset(test for one in rolls for test in (*one.seen, *one.unseen))
    protection = rules.protection.model_copy(update={"frozen": frozenset(files)})
    new = rules.model_copy(update={"rolls": rolls, "protection": protection, "goal_tests": added})
    verdict = judge(rules := rules.joined(new), results).model_copy(update={"flaky": before.flaky})
    if not tests:
        objections.append("it passes already" if added else "the checks do not run it")
    if objections:
        return Hearing(objection=objections[0], rules=rules, verdict=verdict)
    said = [line for r in results for one in _failures(r, tests) for line in one.lines]
    return Hearing(
        rules=rules, verdict=verdict, tests=tuple(tests), failure="\n".join(said[-_SHOWN_LINES:])
    )


async def _owed(
    checker: Checker,
    context: ToolContext,
    first: ExpectedTests,
    old: CheckResult,
    now: CheckResult,
    files: Sequence[str],
) -> ExpectedTests:
    known = {*first.seen, *first.unseen, *old.tests}
    shapes = set(map(shape, known - now.tests.keys()))
    seen = {t: s for t, s in now.tests.items() if t not in known and shape(t) not in shapes}
    unseen = {}
    if first.runner and (set(now.unloaded) - set(old.unloaded) or not now.tests):
        census = await expected_tests(checker, context.root, files, now)
        unseen = {test: False for test in census.unseen if test not in known}
    return ExpectedTests(seen=seen, unseen=unseen)


def _failures(result: CheckResult, tests: Sequence[str]) -> list[Failure]:
    files = {test.partition("::")[0] for test in tests}.intersection(result.unloaded)
    own = [one for one in result.failures if one.test in (*tests, *files)]
    unreached = not (own or result.passed) and any(test not in result.tests for test in tests)
    return [Failure(test="", lines=result.errors)] if unreached else own


def _objections(
    rules: Rules, old: CheckResult, now: CheckResult, failing: Sequence[str], goal: str
) -> Iterator[str]:
    # Nobody could mend these once the test is frozen.
    for item in new_items(old, now):
        if item.kind == "lint" or (item.kind == "type" and not _names_any(item.message, goal)):
            yield f"it has an error of its own: {item}"
    # In a compiled language, a test of what is not there yet stops its whole package.
    if not is_blocked(now) and (harm := harm_to_tests(old, now, rules.protection)):
        yield harm
    for test, cause in now.beyond.items():
        if test not in old.beyond and not is_named(cause, goal):
            yield cause
    for failure in _failures(now, failing) if failing else ():
        in_code = any(not rules.protection.covers(one.path) for one in failure.places)
        for line in failure.lines:
            if _is_slip(line, goal, in_code=in_code):
                yield f"it fails by a slip of its own: {line.strip()}"


def _names_any(message: str, goal: str) -> bool:
    return not set(re.findall(r"\w+", goal)).isdisjoint(re.findall(r"""["'`](\w+)["'`]""", message))


def _is_slip(line: str, goal: str, *, in_code: bool) -> bool:
    """What a test finds missing must be something that the goal names."""
    if in_code:
        return False
    if missing := _NOT_THERE.search(line):
        return not re.search(rf"\b{re.escape(missing[missing.lastindex or 0])}\b", goal)
    miscalled = _MISCALLED.search(line) and not re.search(r"(?i)argument|parameter|default", goal)
    return bool(_SLIP.search(line) or _UNDEFINED.search(line) or miscalled)
