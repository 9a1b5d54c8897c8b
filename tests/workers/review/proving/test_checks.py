import subprocess

import pytest

from tests.support.proofs import ENVIRONMENT, PYTEST
from workers.review.proving import checks, regressions
from workers.review.proving.checks import Checks
from workers.review.proving.intent import Intent
from workers.review.proving.pair import Notes
from workers.review.proving.untested import find_untested
from workers.runners.results import Check, Failure, Place

SHOP = """
    def tax(net):
        return net // 5

    def fee(net):
        return 2

    def label(name):
        return name.title()

    def rebate(net):
        return net // 10

    def legacy(net):
        return net

    def ship(weight):
        return weight * 3
"""
TESTS = """
    import shop

    def test_tax():
        assert shop.tax(100) == 20

    def test_fee():
        assert shop.fee(100) == 2

    def test_label():
        assert shop.label("tea") == "Tea"

    def test_rebate():
        assert shop.rebate(100) == 10

    def test_legacy():
        assert shop.legacy(1) == 1

    def test_ship():
        assert shop.ship(2) == 6

    def test_red_already():
        assert False
"""
BASE = {"shop.py": SHOP, "test_shop.py": TESTS}


def compare(*commands):
    async def work(pair):
        await Checks(pair, notes := Notes()).compare(commands)
        return notes

    return work


def graded(notes):
    return {(one.severity, one.path, one.line, one.title) for one in notes.observations}


def test_broken_deleted_and_weakened_tests_block_but_rewritten_and_retired_ones_do_not(
    versions, tmp_path, monkeypatch
):
    monkeypatch.setattr(regressions, "RUNS_FOR_FEW", 2)
    code = {"// 5": "// 4", "return 2": "return 3", ".title()": ".upper()", "// 10": "// 9"}
    code |= {"def legacy(net):\n    return net\n\n": ""}
    tests = {
        "def test_fee():\n    assert shop.fee(100) == 2\n\n": "",
        '"Tea"': '"TEA"',
        "rebate(100) == 10": "rebate(100) > 0",
        "def test_legacy():\n    assert shop.legacy(1) == 1\n\n": "",
    }

    notes = versions(BASE, {"shop.py": code, "test_shop.py": tests}, compare(PYTEST))

    broken, deleted, weakened, meant = notes.observations
    assert (broken.severity, broken.line, broken.title) == ("high", 2, "Breaks test_tax")
    assert "assert 25 == 20" in broken.proof.head_output
    assert (deleted.severity, deleted.line) == ("high", 5)
    assert deleted.title == "Breaks test_fee as it was"
    assert (weakened.severity, weakened.line) == ("high", 11)
    assert meant.severity == "low"
    assert "test_label`: it is rewritten to expect something new" in meant.body
    assert "`legacy`, which the change removes" in meant.body
    shown = subprocess.run(
        deleted.proof.command, shell=True, cwd=tmp_path / "project", env=ENVIRONMENT, stdout=-1
    )
    assert b"assert 3 == 2" in shown.stdout


def test_a_test_that_gives_way_to_a_new_one_of_the_same_function_is_a_change_of_behaviour(versions):
    old = "def test_fee():\n    assert shop.fee(100) == 2"
    new = "def test_higher_charge():\n    assert shop.fee(7) == 3\n\ndef test_wish():\n    assert 0"
    code = {"return 2": "return 3", "weight * 3": "3 * weight"}

    notes = versions(BASE, {"shop.py": code, "test_shop.py": {old: new}}, compare(PYTEST))

    assert graded(notes) == {
        ("medium", "test_shop.py", 10, "The change adds 1 failing test"),
        ("low", "shop.py", 5, "Change of behaviour: 1 test of the base would now fail"),
    }


def test_a_flaky_test_is_named_and_does_not_block(versions):
    # It fails on the head's first run only.
    check = """
        echo 'TAP version 13'; . ./mode.sh
        if [ $MODE = new ] && mkdir "$TMPDIR/ran"; then echo 'not ok 1 - coin'; exit 1; fi
        echo 'ok 1 - coin'
    """

    base = {"check.sh": check, "mode.sh": "MODE=old\n"}
    notes = versions(base, {"mode.sh": "MODE=new\n"}, compare("sh check.sh"))

    assert (notes.observations, notes.lacking) == ([], [])
    assert notes.unchecked == ["coin, whose result varies between runs"]


def test_a_change_cannot_pass_by_emptying_the_check(versions):
    base = {"check.sh": "grep -q 1 level.txt || { echo 'failed: expected 1'; exit 1; }\n"}
    head = {"check.sh": "true\n", "level.txt": "2\n"}

    notes = versions(base | {"level.txt": "1\n"}, head, compare("sh check.sh"))

    assert [(one.severity, one.path) for one in notes.observations] == [("high", "level.txt")]


TAP = "echo 'TAP version 13'; eval $(cat code.sh); echo 'ok 1 - sums'; finish"


def test_a_check_that_fails_after_its_tests_blocks(versions):
    base, head = {"code.sh": "finish() { true; }\n"}, {"code.sh": "finish() { false; }\n"}

    notes = versions(base, head, compare(TAP))

    assert [(one.severity, one.path) for one in notes.observations] == [("high", "code.sh")]


def test_a_head_that_quits_before_its_tests_is_lacking_evidence(versions):
    notes = versions({"code.sh": "finish() { true; }\n"}, {"code.sh": "exit 0\n"}, compare(TAP))

    assert notes.lacking == ["The head runs none of the base's tests"]


def test_a_suite_that_no_longer_ends_blocks(versions, monkeypatch):
    monkeypatch.setattr(checks, "HANG_SECONDS", 1)
    monkeypatch.setattr(checks, "HANG_FACTOR", 0)

    notes = versions({"wait.txt": "0\n"}, {"wait.txt": "99\n"}, compare("sleep $(cat wait.txt)"))

    assert graded(notes) == {("high", "wait.txt", 1, "`sleep $(cat wait.txt)` no longer ends")}


@pytest.mark.parametrize(("first", "severity"), [("", "high"), ("import sys\n", "medium")])
def test_only_new_lint_errors_count_and_block_only_where_there_were_none(versions, first, severity):
    base, head = {"a.py": f"{first}A = 1\n"}, {"a.py": f"import os\n{first}A = 1\n"}

    notes = versions(base, head, compare("ruff check --select=F --output-format=concise ."))

    assert graded(notes) == {(severity, "a.py", 1, "New lint error: `os` imported but unused")}


@pytest.mark.parametrize(
    ("check", "why"),
    [("no-such-runner", "`no-such-runner` was not found"), ("exit 1", "`exit 1` failed")],
)
def test_a_base_that_cannot_be_run_is_lacking_evidence(versions, check, why):
    notes = versions({"a.py": "A = 1\n"}, {"a.py": "A = 2\n"}, compare(check))

    assert notes.observations == []
    assert notes.lacking[0].startswith("The base cannot be run")
    assert why in notes.lacking[0]


def test_a_dependency_that_is_not_installed_is_lacking_evidence_and_no_fault(versions):
    head = {"shop.py": {"def tax(": "import leftpadding\n\ndef tax("}}

    notes = versions(BASE, head, compare(PYTEST))

    assert notes.observations == []
    assert "`leftpadding` is not installed" in notes.lacking[0]


def test_changed_statements_that_no_test_runs_are_advice(versions):
    branch = (
        "    if weight > 9:\n        # By lorry.\n        return (\n            50\n        )\n"
    )

    async def work(pair):
        await (ran := Checks(pair, notes := Notes())).compare([PYTEST])
        await find_untested(pair, notes, ran.suites)
        return notes

    notes = versions(BASE, {"shop.py": {"    return weight": f"{branch}    return weight"}}, work)

    assert graded(notes) == {("low", "shop.py", 19, "No test runs 1 changed line of ship")}
    assert notes.checked[-1] == "the tests run 1 of 2 changed statements"


def test_what_counts_as_removing_a_feature(versions):
    code = """
        def export(rows, form, strict=False):
            if form == "xml":
                return tags(rows)
            if form == "tsv":
                return tabs(rows)
            return helper(rows)

        def helper(rows):
            return rows
    """
    uses = {"xml": 'export([], "xml")', "tsv": 'export([], "tsv")', "lax": "export([], strict=1)"}
    uses |= {"inner": "helper([])", "page": "open('old-page.html')"}
    tests = "".join(f"def test_{name}():\n    {use}\n" for name, use in uses.items())
    inside = Failure(test="", lines=("NameError: helper",), places=(Place(path="a.py", line=2),))

    async def work(pair):
        intent, ids = (
            Intent(pair, ["test_a.py"]),
            {name: f"test_a.py::test_{name}" for name in uses},
        )
        return {
            name: intent.removed_feature(
                one, intent.sources(one), inside if name == "inner" else None
            )
            for name, one in ids.items()
        }

    head = {"a.py": "def export(rows, form):\n    return helper(rows)\n", "test_a.py": None}
    base = {"a.py": code, "test_a.py": tests, "old-page.html": "Old\n"}
    found = versions(base, head | {"old-page.html": None}, work, said="Drop XML export")

    assert found == {"xml": "xml", "tsv": "", "lax": "strict", "inner": "", "page": "old-page.html"}


def test_standing_in_never_writes_through_a_link(versions, tmp_path):
    (outside := tmp_path / "outside").mkdir()

    async def work(pair):
        (pair.head.root / "tests/a.txt").unlink()
        (pair.head.root / "tests").rmdir()
        (pair.head.root / "tests").symlink_to(outside)
        async with pair.head.standing_in(pair.base.contents(["tests/a.txt"])):
            return list(outside.iterdir())

    assert versions({"tests/a.txt": "A\n"}, {"b.txt": "B\n"}, work) == []


def test_no_new_import_shorter_table_or_laxer_helper_excuses_a_bug(versions, monkeypatch):
    monkeypatch.setattr(regressions, "RUNS_FOR_FEW", 2)
    fees = "import shop\ndef test_fee():\n    assert shop.fee(1) == 2\n"
    kept = "def test_some_fee():\n    assert shop.fee(1)\n"
    table = """
        import shop
        def test_rows():
            for net, due in [
                (4, 0),
                (0, 0),
            ]:
                assert shop.tax(net) == due
    """
    gift = "from shop import gift\nimport shop\ndef test_gift():\n    assert gift() == 0\n"
    code = {"// 5": "// 4", "return 2": "return 3\n\ndef gift():\n    return 0"}
    base = {"shop.py": SHOP, "test_fees.py": fees + kept, "test_tax.py": table}
    head = {"shop.py": code, "test_fees.py": gift + kept, "test_tax.py": {"        (4, 0),\n": ""}}

    mixin = (
        "import shop\nclass Shipping:\n    def test_it(self):\n        assert shop.ship(1) == 3\n"
    )
    base["tests/shared.py"], head["tests/shared.py"] = mixin, {"assert shop.ship(1) == 3": "pass"}
    base["tests/test_post.py"] = "import shared\nclass TestPost(shared.Shipping):\n    pass\n"
    code["* 3"] = "* 4"

    notes = versions(base, head, compare(PYTEST))

    assert {one.severity for one in notes.observations} == {"high"}
    assert {test for one in notes.observations for test in one.subjects} == {
        "test_fees.py::test_fee",
        "test_tax.py::test_rows",
        "tests/test_post.py::TestPost::test_it",
    }


def test_a_deleted_test_that_cannot_be_loaded_is_said_to_be_unchecked(versions):
    kept = "def test_ship():\n    assert shop.ship(2) == 6\n"
    old = "import shop\nshop.tax(1)\ndef test_fee():\n    assert shop.fee(1) == 2\n"
    code = {"def tax(net):": "def tax(net, rate):"}
    head = {"shop.py": code, "test_shop.py": f"import shop\n{kept}"}

    notes = versions({"shop.py": SHOP, "test_shop.py": old + kept}, head, compare(PYTEST))

    assert [one.subjects for one in notes.observations] == [("test_shop.py::test_fee",)]
    assert notes.unchecked[0].startswith("test_shop.py::test_fee, which the change takes out")


COMPILER = "if grep -q 2 a.ts; then echo 'a.ts(1,1): error TS2304: No x.'; exit 1; fi"
RED = "TAP version 13\nnot ok 1 - old\n"


@pytest.mark.parametrize(
    ("recipe", "first", "why"),
    [
        (f"{COMPILER}; {TAP}", "2", "`make test` failed (exit 2): a.ts(1,1): error TS2304: No x"),
        (f"{COMPILER}; {TAP}", "1", "On the head, `make test` stops before its tests"),
        ("cat test nothing\n\tsh more.sh", "1", "a failing test hides what `sh more.sh` says"),
        ("echo 'go: -race requires cgo'; exit 2", "1", "go: -race requires cgo. Name another"),
    ],
)
def test_tests_that_are_never_reached_are_lacking_evidence(versions, recipe, first, why):
    recipe = recipe.replace("$", "$$")
    base = {"Makefile": f"test:\n\t@{recipe}\n.PHONY: test\n", "a.ts": f"{first}\n", "test": RED}
    base |= {"code.sh": "finish() { true; }\n"}

    notes = versions(base, {"a.ts": "22\n", "tsconfig.json": "{}\n"}, compare())

    assert why in notes.lacking[0]


def test_a_linter_alone_is_no_evidence_that_nobody_named(versions):
    notes = versions({"Makefile": "lint:\n\ttrue\n"}, {"a.txt": "A\n"}, compare())

    assert notes.lacking == ["No check that runs tests was found. Name one with --check"]


def test_the_head_starts_from_the_bases_build_and_rebuilds_what_differs(versions):
    build = "mkdir -p target; [ target/a -nt a.rs ] || cp a.rs target/a; echo built >> target/log"

    async def work(pair):
        await compare(build)(pair)
        return [(pair.head.root / "target" / name).read_text() for name in ("log", "a")]

    found = versions({"Cargo.toml": "", "a.rs": "old\n"}, {"a.rs": "new\n"}, work)

    assert found == ["built\nbuilt\n", "new\n"]


def test_tidying_after_a_run_leaves_the_workspaces_dependencies(versions):
    base = {".gitignore": "node_modules\n", "node_modules/runner": "TAP version 13\nok 1 - a\n"}
    check = Check(name="test", command="cat node_modules/runner && mkdir left")

    async def work(pair):
        return [(await pair.head.run(check)).passed for _ in range(2)]

    assert versions(base, {"a.js": "\n"}, work) == [True, True]
