"""The first run of the checks, which fixes the rules that every later run is judged by."""

from policies.frozen import Frozen
from workers.checks.protection import Protection, is_test_file, lineage
from workers.checks.running import Checker, Terms
from workers.checks.tolerance import Tolerance
from workers.files.lines import read_text
from workers.fixing.culprit import Culprit
from workers.fixing.expected_tests import expected_tests
from workers.fixing.guarding import Seal, guard
from workers.fixing.verdict import Rules, Verdict, failures_of, flipped, judge
from workers.git.inventory import list_files
from workers.runners.results import CheckResult
from workers.toolchains import toolchains
from workers.toolkit.context import ToolContext

MAX_SAMPLED_TESTS = 40


class Baseline(Frozen):
    rules: Rules
    verdict: Verdict
    test_files: tuple[str, ...]
    """Test files to look for literal inputs in, the failing ones first."""
    culprit: Culprit | None = None
    suspects: tuple[str, ...] = ()
    """The functions most likely at fault, each as `path:line name`."""


async def take_baseline(
    context: ToolContext, commands: tuple[str, ...], protection: Protection, tolerance: Tolerance
) -> Baseline:
    checker, root = Checker(context, strict=True), context.root
    context.service(Terms).allows = tolerance.allows
    files, checks = checker.places.files, await checker.find(commands)
    seal = Seal(root, files, guard(root, files, checks, (), protection))
    results = tuple([await checker.run(check) for check in checks])
    protection = guard(root, files, checks, results, protection)
    first = second = Verdict(results=results)
    if not first.broken:
        again = [await checker.run(one.check) if _is_quick(one) else one for one in results]
        second = Verdict(results=tuple(again))
    worse = _to_go_by(first, second, tolerance)
    generated = frozenset(seal.broken())
    products = _new_paths(files, list_files(context.git))
    guarded = [path for path in sorted(files) if is_test_file(path) or path in protection.paths]
    rolls = tuple([await expected_tests(checker, root, guarded, one) for one in worse.results])
    texts = ((path, read_text(root, path)) for path in guarded if any(r.unseen for r in rolls))
    reasons = (one.skip_reasons(path, text) for path, text in texts for one in toolchains())
    rules = Rules(
        checks=checks,
        rolls=rolls,
        protection=protection,
        skip_reasons=frozenset[str]().union(*reasons),
        generated=generated,
        products=products,
        tolerance=tolerance,
    )
    verdict = judge(rules, worse.results).model_copy(update={"flaky": flipped(first, second)})
    named = [place.path for _, failure in failures_of(worse) for place in failure.places]
    tests = [*(path for path in named if path in guarded), *guarded]
    return Baseline(
        rules=rules, verdict=verdict, test_files=tuple(dict.fromkeys(tests))[:MAX_SAMPLED_TESTS]
    )


def _new_paths(before: frozenset[str], after: list[str]) -> frozenset[str]:
    """The outermost files and folders that were not there before."""
    old = {outer for path in before for outer in lineage(path)}
    return frozenset(next(o for o in lineage(p) if o not in old) for p in after if p not in old)


def _is_quick(result: CheckResult) -> bool:
    """Whether a second run, to spot flaky tests, is worth its time."""
    return not (result.timed_out or result.slow)


def _to_go_by(first: Verdict, second: Verdict, tolerance: Tolerance) -> Verdict:
    """A flaky test is the thing to repair only where nothing else fails."""
    results = []
    for one, other in zip(first.results, second.results, strict=True):
        flips = flipped(Verdict(results=(one,)), Verdict(results=(other,)))
        best = min(one, other, key=lambda result: result.count)
        passing = {test: "passed" for test in flips if test in best.tests}
        code = 0 if passing and set(best.red) <= set(passing) else best.exit_code
        results.append(best.model_copy(update={"tests": best.tests | passing, "exit_code": code}))
    steady = Verdict(results=tuple(results))
    if any(not tolerance.allows(test) for one in steady.results for test in one.red):
        return steady
    return max(first, second, key=lambda verdict: verdict.failure_count)
