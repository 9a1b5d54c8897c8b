"""Running the checks on a clean checkout of a change, and testing a green before believing it."""

from pydantic import Field

from policies.frozen import Frozen
from workers.checks.running import Checker, Terms
from workers.files.lines import read_text
from workers.fixing.flakiness import Results, settle
from workers.fixing.guarding import Seal
from workers.fixing.progress import compare
from workers.fixing.shortcuts import failing, is_slow, near, run_part
from workers.fixing.stand_ins import discard, standing_in
from workers.fixing.tracing import with_leads
from workers.fixing.verdict import ExpectedTests, Rules, Verdict, judge, spellings
from workers.runners.results import CheckResult, family
from workers.runners.toolchain import Selection
from workers.toolchains import toolchains
from workers.toolkit.context import ToolContext
from workers.trees.ignored import between

_TRIES_ALONE = 2


class Touched(Frozen):
    """What a change alters, by which the tests near it are found."""

    paths: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    old_tests: dict[str, bytes | None] = Field(default_factory=dict)
    """The files that have gained tests, as they were at the start."""


async def assess(
    context: ToolContext, rules: Rules, before: Verdict, touched: Touched, *, once: bool
) -> Verdict:
    """Without `touched` paths, every test is run. With `once`, a green is to be confirmed later."""
    checker = Checker(context, strict=True)
    context.service(Terms).allows = rules.tolerance.allows
    seal = Seal(context.root, checker.places.files, rules.protection)

    untouched = set(between(context.root, checker.places.files))

    async def run(afresh: bool) -> Results:
        for path in set(between(context.root, checker.places.files)) - untouched if afresh else ():
            discard(context.root / path)
        return tuple([await checker.run(check) for check in rules.checks])

    verdict = None
    if touched.paths and any(map(is_slow, before.results)):
        verdict = await _by_parts(context, checker, rules, before, touched)
    if verdict is None or verdict.to_repair().green:
        verdict = await settle(run, rules, before, confirm=not once)
    foul = ""
    if rewritten := sorted(seal.broken() - rules.generated):
        foul = f"running the checks changed the protected file {rewritten[0]}"
    elif verdict.green and not once:
        foul = await _trip(context, checker, rules, verdict)
    if touched.old_tests and not (foul or once):
        adds = not touched.old_tests.keys().isdisjoint(touched.paths)
        if verdict.green or (adds and compare(before, verdict, rules.protection).keeps):
            foul = await _leans_on_new_tests(context, checker, rules, verdict, touched.old_tests)
    verdict = verdict.model_copy(update={"foul": foul})
    if compare(before, verdict, rules.protection).keeps:
        return await with_leads(checker, rules.protection, verdict)
    return verdict


async def _by_parts(
    context: ToolContext, checker: Checker, rules: Rules, before: Verdict, touched: Touched
) -> Verdict:
    """Green here means only that the whole suite is now worth its time."""
    first = [
        await (run_part(checker, one, failing(one)) if is_slow(one) else checker.run(one.check))
        for one in before.results
    ]
    verdict = judge(rules, first).model_copy(update={"flaky": before.flaky})
    if not (verdict.partial and compare(before, verdict, rules.protection).keeps):
        return verdict
    selection = Selection(
        files=near(context.root, checker.places.files, touched.paths, touched.names)
    )

    async def run_near(afresh: bool) -> Results:
        return tuple([await run_part(checker, r, selection) if r.partial else r for r in first])

    return await settle(run_near, rules, before, confirm=False)


async def _leans_on_new_tests(
    context: ToolContext,
    checker: Checker,
    rules: Rules,
    verdict: Verdict,
    originals: dict[str, bytes | None],
) -> str:
    """The old tests must pass without any new one, and a goal's without those of its workers."""
    unasked = {path: old for path, old in originals.items() if path not in rules.protection.frozen}
    for first, result in zip(rules.rolls, verdict.results, strict=True):
        known = {*first.seen, *first.unseen}
        passing = [t for t, now in result.tests.items() if now == "passed" and spellings(t) & known]
        goals = list(filter(rules.states_a_goal, passing))
        old = [test for test in passing if test not in goals]
        for taken, owed in ((originals, old), (unasked, goals)):
            if taken and owed:
                with standing_in(context.root, taken):
                    if test := await _failing_alone(checker, result, owed):
                        return f"{test} passes only beside the new tests"
    return ""


async def _failing_alone(checker: Checker, result: CheckResult, owed: list[str]) -> str:
    for _ in range(_TRIES_ALONE):
        alone = (await checker.run(result.check)).tests
        if not (owed := [test for test in owed if alone.get(test) != "passed"]):
            return ""
    return owed[0]


async def _trip(context: ToolContext, checker: Checker, rules: Rules, verdict: Verdict) -> str:
    """Make one repaired test fail on purpose. If it still passes, the report is being forged."""
    for check, expected, result in zip(rules.checks, rules.rolls, verdict.results, strict=True):
        for test in _repaired(expected, result):
            text = read_text(context.root, path := test.partition("::")[0])
            if doomed := next(
                filter(None, (t.doomed(path, text, test) for t in toolchains())), None
            ):
                with standing_in(context.root, {path: doomed[0]}):
                    tests = (await checker.run(check, flags=doomed[1])).tests
                if any(family(case) == test and now == "passed" for case, now in tests.items()):
                    return f"{test} is reported as passing even when it is made to fail"
                break
    return ""


def _repaired(expected: ExpectedTests, result: CheckResult) -> list[str]:
    passing = (test for test, standing in result.tests.items() if standing == "passed")
    return list(
        dict.fromkeys(family(test) for test in passing if expected.seen.get(test) != "passed")
    )
