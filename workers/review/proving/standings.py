"""How one test stands in a check's result."""

from workers.runners.ledger import UNNAMED
from workers.runners.results import CheckResult, Failure, Standing


def standings(result: CheckResult) -> dict[str, Standing]:
    """A check that names no test is one test, which goes by its command."""
    if result.tests and not any(one.startswith(UNNAMED) for one in result.tests):
        return result.tests
    return {result.check.command: "passed" if result.passed else "failed"}


def passes(result: CheckResult, test: str) -> bool:
    return result.passed if test == result.check.command else result.tests.get(test) == "passed"


def failure_of(result: CheckResult, test: str) -> Failure | None:
    names = (test, test.partition("::")[0])
    if found := next((one for one in result.failures if one.test in names), None):
        return found
    if test in result.tests:
        return None
    return Failure(test=test, lines=result.errors, places=result.places)
