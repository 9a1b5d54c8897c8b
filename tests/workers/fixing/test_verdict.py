import pytest

from workers.checks.protection import Protection
from workers.fixing.progress import compare, fingerprint
from workers.fixing.verdict import ExpectedTests, Rules, Verdict, failures_of, judge
from workers.runners.ledger import Ledger
from workers.runners.places import Places
from workers.runners.results import Check, CheckResult, Failure, Place

CHECK = Check(name="test", command="run")
STANDINGS = {"+": "passed", "-": "failed", "~": "skipped"}


def standings(words):
    return {f"t.py::{word[1:]}": STANDINGS[word[0]] for word in words.split()}


def ran(words="", **more):
    facts = {"exit_code": int("-" in words), "runner": "pytest" if words else "", **more}
    return CheckResult(check=CHECK, tests=standings(words), **facts)


def is_green(roll, result, lifted=()):
    rules = Rules(checks=(CHECK,), rolls=(roll,), protection=Protection(lifted=lifted))
    return judge(rules, (result,)).green


@pytest.mark.parametrize(
    ("first", "last", "green"),
    [
        ("-a +b", "+a +b", True),
        ("-a ~b", "+a ~b", True),
        ("-a ~b", "+a +b +c", True),
        ("-a[1] +a[2]", "+a[x] +a[y]", True),
        ("-a +b", "+b", False),
        ("-a +b", "~a +b", False),
        ("-a +b", "+a ~b", False),
        ("-a[1] +a[2]", "+a[2]", False),
        ("-a[1] +a[2]", "~a[x] +a[y]", False),
        ("-a", "", False),
    ],
)
def test_every_test_must_pass_or_keep_its_skip(first, last, green):
    assert is_green(ExpectedTests(runner="pytest", seen=standings(first)), ran(last)) is green


def test_without_a_report_the_exit_code_decides():
    assert is_green(ExpectedTests(), ran())
    assert not is_green(ExpectedTests(), ran(exit_code=1))
    assert not is_green(ExpectedTests(), ran(timed_out=True))


def test_lifting_one_file_excuses_no_other():
    roll = ExpectedTests(runner="pytest", seen=standings("-a +b"))
    assert is_green(roll, ran("+b"), lifted=("t.py",))
    assert not is_green(roll, ran("+b"), lifted=("other.py",))


@pytest.mark.parametrize(
    ("may_skip", "last", "green"),
    [
        (False, "+a[1]", True),
        (False, "+b", False),
        (False, "+a[1] ~a[2]", False),
        (True, "~a", True),
    ],
)
def test_tests_that_the_first_run_did_not_reach(may_skip, last, green):
    assert (
        is_green(ExpectedTests(runner="pytest", unseen={"t.py::a": may_skip}), ran(last)) is green
    )


def failing_at(line):
    return ran("-a", failures=(Failure(test="t.py::a", places=(Place(path="t.py", line=line),)),))


def errors(*lines):
    return ran(exit_code=1, errors=lines, error_count=len(lines))


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        (ran("-a -b"), ran("+a -b"), "forward"),
        (ran("-a -b"), ran("-a -b"), "none"),
        (ran("-a -b +c"), ran("+a +b -c"), "back"),
        (ran("-a -b -c"), ran("+a ~b -c"), "back"),
        (ran("+a", unloaded=("u.py",)), ran("+a -b -c -d"), "forward"),
        (ran("-a"), ran("-a", unloaded=("u.py",)), "back"),
        (ran(timed_out=True), ran("-a"), "forward"),
        (errors("x"), ran(timed_out=True), "back"),
        (failing_at(3), failing_at(5), "onward"),
        (failing_at(5), failing_at(3), "none"),
        (errors("no a", "no b"), errors("no b"), "onward"),
        (errors("got 1"), errors("got 2"), "none"),
        (errors("no a"), errors("no a", "no b"), "none"),
        (errors("no a"), errors("SyntaxError: bad"), "none"),
    ],
)
def test_progress(before, after, kind):
    assert compare(Verdict(results=(before,)), Verdict(results=(after,)), Protection()).kind == kind


def test_files_take_turns_among_the_failures():
    failures = tuple(Failure(test=name) for name in ("a::1", "a::2", "b::1"))
    found = failures_of(Verdict(results=(ran("-a", failures=failures),)))
    assert [failure.test for _, failure in found] == ["a::1", "b::1", "a::2"]


def test_going_round_in_circles_is_no_progress():
    first, second = Verdict(results=(errors("no a"),)), Verdict(results=(errors("no b"),))
    assert compare(second, first, Protection(), [fingerprint(first)]).kind == "none"


def test_failures_with_one_cause_are_shown_once():
    ledger = Ledger(Places(["a.py", "t.py"]))
    for n in range(31):
        error = f"E   KeyError: 'k{n}'" if n < 30 else "E   TypeError: no"
        test = ledger.record("pytest", f"t.py::test_{n}", "failed")
        ledger.explain(test, [f"t.py:{n + 1}: in test", "a.py:7: in find", error])
    result = ran("", failures=ledger.failures()).model_copy(update={"tests": ledger.tests})
    assert [line for line in result.summary()[1:] if not line.startswith(" ")] == [
        "FAILED t.py::test_0 at a.py:7, and 29 more alike",
        "FAILED t.py::test_30 at a.py:7",
    ]
