"""Repairs that code leads: the search among small edits, and a guided model's few lines."""

import shutil
from pathlib import Path

import pytest

from tests.support.command_line import ganger
from tests.support.model_server import says
from tests.support.workspace import git, write_files

PADDING = "".join(f"\n\ndef unused_{n}(value):\n    return value + {n}\n" for n in range(200))
SHOP = """\
def price(cart, member):
    # Members pay less.
    total = sum(cart)
    if member:
        total -= rebate(total, 10)
    return total


def rebate(total, percent):
    return total * percent // 100
"""
TESTS = """\
import pathlib, pytest
from shop import price, rebate

@pytest.mark.parametrize("n", range(1, 13))
def test_a_member(n): assert price([100] * n, True) == 90 * n
def test_a_stranger(): assert price([100], False) == 100
def test_rebate():
    pathlib.Path("litter.txt").write_text("x")
    assert rebate(50, 10) == 5
"""


@pytest.fixture(autouse=True)
def searching(project, monkeypatch):
    monkeypatch.setenv("GANGER_FIX__SEARCH_SECONDS", "120")


def test_two_slips_are_repaired_with_no_model_and_the_undoing_is_told(project, configure):
    folder = project({"shop.py": SHOP + PADDING, "tests/test_shop.py": TESTS})
    wrong = SHOP.replace("if member", "if not member").replace("-=", "+=")
    write_files(folder, {"shop.py": wrong + PADDING})
    configure('strategy = "search"')
    result = ganger("fix", "--json").json
    assert (result["green"], result["usage"]["requests"]) == (True, 0)
    assert git(folder, "diff", "main", result["branch"]) == ""
    assert result["suspects"][0] == "shop.py:1 price"
    assert (result["culprit"]["commit"], result["culprit"]["line"]) == (None, 4)
    [attempt] = result["history"][0]["attempts"]
    assert (attempt["author"], attempt["files"]) == ("search", ["shop.py"])
    report = Path(result["report_file"]).read_text()
    assert "By search, with no model" in report
    assert "takes back a part of your uncommitted work" in report


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_a_guided_model_is_not_asked_what_the_search_can_find_in_javascript(project, server):
    test = "require('node:test')('f', () => require('assert').ok(require('./a').isAdult(18)))\n"
    project({"a.js": "exports.isAdult = (age) => {\n  return age > 18\n}\n", "a.test.js": test})
    result = ganger("fix", "--check", "node --test", "--guidance", "guided", "--json").json
    assert (result["green"], server.requests) == (True, [])
    assert "+  return age >= 18" in result["diff"]


def test_two_faults_are_repaired_in_turn_although_no_test_passes(project, configure):
    source = "def add(a, b):\n    return a - b\n\n\ndef less(a, b):\n    return a > b\n"
    tests = (
        "from a import *\ndef test_add(): assert add(2, 3) == 5\ndef test_less(): assert less(1, 2)"
    )
    project({"a.py": source, "test_a.py": tests})
    configure('strategy = "search"')
    assert [one["failures"] for one in ganger("fix", "--json").json["history"]] == [1, 0]
    assert "A goal needs a model" in ganger("fix", "Add a cache").err


def test_a_search_that_finds_nothing_is_red_and_says_so(project, configure):
    project(
        {
            "a.py": "def f():\n    return 1\n",
            "test_a.py": "import a\ndef test_f(): assert a.f() == 'x'",
        }
    )
    configure('strategy = "search"')
    ran = ganger("fix", "--json")
    assert (ran.code, ran.json["diff"], "repairs it" in ran.json["answer"]) == (1, "", True)


def test_a_guided_model_writes_only_the_suspect_lines_of_a_long_function(
    project, server, monkeypatch
):
    steps = "".join(f"    total += 0 * {n}  # Step {n}.\n" for n in range(14))
    right = SHOP.replace("    if member", f"{steps}    if member") + PADDING
    wrong = right.replace("total -= rebate(total, 10)", "total = {}[total]")
    folder = project({"shop.py": wrong, "tests/test_shop.py": TESTS})
    monkeypatch.setenv("GANGER_FIX__SEARCH_SECONDS", "0")
    replies = (
        "pass",
        "total -= 1",
        "total = 90",
        "# So:\n    total -= rebate(total, 10)\nreturn total\n\nprint(1)",
    )
    server.script(*(says(f"```python\nif member:\n    {one}\n```") for one in replies))
    assert ganger("fix", "--guidance", "guided", "--apply").code == 0
    assert (folder / "shop.py").read_text() == right
    first, second, third, _ = (one.task for one in server.requests)
    assert ("# MISSING\n    return total" in first, "KeyError: 100" in first) == (True, True)
    assert ("cart=[100], member=True, total=100" in first, first) == (True, second)
    assert "The last try failed: AssertionError: assert 99 == (90 * 1)" in third
