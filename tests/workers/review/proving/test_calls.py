import subprocess

import pytest

from tests.support.proofs import ENVIRONMENT, PYTEST
from workers.review.proving.calls import recording
from workers.review.proving.calls.announcing import is_announced, says_so
from workers.review.proving.calls.comparing import compare_calls
from workers.review.proving.calls.examples import find_examples
from workers.review.proving.calls.pinning import are_equal, pinned
from workers.review.proving.calls.targets import find_targets
from workers.review.proving.checks import Checks
from workers.review.proving.pair import Notes

CODE = """
    import os, random, time

    def mean(values):
        return sum(values) / len(values) if values else 0

    def double(n):
        return n * 2

    def age(years):
        return years

    def _first(items):
        return items[0] if items else None

    def lead(items):
        return _first(items + [1])

    def steps(n):
        count = 0
        while n > 0:
            n, count = n - 1, count + 1
        return count

    def noisy(n):
        return time.time_ns() + n

    def wipe(name):
        os.remove(name)
        return 1

    def same(text):
        return text + "!"

    def shout(text):
        return text.upper()

    class Cart:
        def __init__(self, pricing):
            self.pricing, self.lines = pricing, []

        def add(self, item):
            self.lines.append(self.pricing(item.get("price", 0)))

        def note(self, item):
            self.lines.append("noted")
"""
TESTS = """
    from shop import *
    from shop import _first

    def test_all(tmp_path):
        assert mean([1, 3]) == 2 and double(2) == 4 and age(3) == 3 and steps(2) == 2
        assert _first([1]) == lead([]) == 1 and noisy(1) and same("a") == "a!"
        open("kept", "w").close()
        assert wipe("kept")

    def test_cart():
        Cart(lambda price: price * 2).add({"price": 3})
"""
CHANGES = {
    " / len(values) if values else 0": " / len(values)",
    "n * 2": "n * n",
    "    return years": "    if years < 0:\n        raise LookupError\n    return years",
    "items[0] if items else None": "items[0]",
    "n > 0": "n != 0",
    "time_ns() + n": "time_ns() - n",
    "return 1\n": "return 2\n",
    'text + "!"': 'f"{text}!"',
    "text.upper()": "text.uper()",
    'item.get("price", 0)': 'item["price"]',
    '"noted"': '"seen"',
}
README = '```python\nfrom shop import shout\nimport not_installed\nshout("hi")\n```\n'


async def compared(pair, check="python -c pass"):
    await (checks := Checks(pair, notes := Notes())).compare([check])
    await compare_calls(pair, notes, checks.suites)
    return notes


def test_new_crashes_and_hangs_block_and_other_differences_are_advice(
    versions, tmp_path, monkeypatch
):
    monkeypatch.setattr(recording, "HEAD_CPU_SECONDS", 0.5)

    base = {"shop.py": CODE, "test_shop.py": TESTS, "README.md": README}
    change = {"shop.py": CHANGES, "test_shop.py": {"_cart": "_adding"}}
    notes = versions(base, change, lambda pair: compared(pair, PYTEST))

    found = {one.title.split()[0]: one for one in notes.observations}
    assert {name: one.severity for name, one in found.items()} == {
        "mean": "high",
        "steps": "high",
        "shout": "high",
        "Cart.add": "high",
        "_first": "medium",
        "double": "low",
        "age": "low",
        "Cart.note": "low",
    }
    assert found["_first"].body.endswith("since no caller may ever pass that.")
    assert found["mean"].line == 4
    assert "`mean(values=[])`" in found["mean"].body
    assert "On the base it returns `0`" in found["mean"].body
    assert found["steps"].title == "steps now hangs on input that it handled"
    assert "from `README.md`" in found["shout"].body
    assert "sets `self.lines[0]` to `'seen'`" in found["Cart.note"].body
    assert notes.unchecked == ["no call could be compared for wipe"]
    for name, error in (("mean", b"ZeroDivisionError"), ("Cart.add", b"KeyError: 'price'")):
        command, folder = found[name].proof.command, tmp_path / "project"
        shown = subprocess.run(command, shell=True, cwd=folder, env=ENVIRONMENT, stderr=-1)
        assert (shown.returncode, error in shown.stderr) == (1, True)


def test_a_crash_that_its_command_does_not_repeat_says_so_and_does_not_block(versions):
    code = "import sys\ndef one():\n    return 1\n"
    base = {"shop.py": code, "examples/run.py": "from shop import one\none()\n"}

    [found] = versions(base, {"shop.py": {"1": '1 // (sys.argv[0] == "-")'}}, compared).observations

    assert found.severity == "medium"
    assert found.body.endswith("since a separate command did not reproduce it.")


def test_examples_come_from_documents_scripts_and_docstrings_that_the_change_keeps(versions):
    base = {
        "shop.py": 'def f(n):\n    """\n    >>> f(\n    ...   1)\n    1\n    >>> f(2)\n    """\n',
        "docs/use.rst": ".. code-block:: py\n  :linenos:\n\n  import shop\n\nOr::\n\n  f(3)\n",
        "docs/old.md": "```python\nimport shop\nshop.f(4)\n```\n",
        "examples/run.py": "from shop import f\nf(5)\n",
        "CHANGES.md": "```python\nimport shop\n```\n",
    }

    async def work(pair):
        return find_examples(pair, ["f"])

    found = versions(base, {"shop.py": {"f(2)": "f(6)"}, "docs/old.md": {"4": "7"}}, work)

    assert found == {
        "docs/use.rst": ["import shop", "f(3)"],
        "examples/run.py": ["from shop import f", "f(5)"],
        "shop.py": ["from shop import *", "f(1)"],
    }


@pytest.mark.parametrize(
    ("old", "new", "equal"),
    [
        ("[Row(a={'x': 1, 'y': {2: 0, 1: 0}})]", "[Row(a={'y': {1: 0, 2: 0}, 'x': 1})]", True),
        ("(0.30000000000000004, 1)", "(0.3, 1)", True),
        ("{'x': 1, 'y': 2}", "{'y': 1, 'x': 2}", False),
        ("[1, 2]", "[2, 1]", False),
        ("0.3001", "0.3", False),
        ("<Row 1>", "<Row 2>", False),
    ],
)
def test_neither_the_order_of_keys_nor_rounding_makes_another_result(old, new, equal):
    assert are_equal(old, new) is equal


def test_a_pinned_result_depends_on_no_hash_seed_and_no_folder(versions, tmp_path):
    code = "import os\ntags = list(set('abcdef'))\npair = ['a', 'b']\nfile = os.getcwd() + '/a'\n"
    changes = {"list(": "sorted(", "'a', 'b'": "'b', 'a'", "/a": "/b"}

    async def work(pair):
        printing = "python -BSc 'import shop; print(shop.{})'".format
        return [await pinned(pair, printing(name), {}) for name in ("tags", "pair", "file")]

    tags, pair, file = versions({"shop.py": code}, {"shop.py": changes}, work)

    assert (bool(tags), bool(pair), bool(file)) == (False, True, True)
    (tmp_path / "shop.py").write_text(code)
    assert subprocess.run(file, shell=True, cwd=tmp_path, env=ENVIRONMENT).returncode == 0


@pytest.mark.parametrize(
    ("said", "name", "announced"),
    [
        ("Fix #227: Change the format", "Cache.__repr__", True),
        ("fix(pages): count a partial one", "pages", True),
        ("Paging\n\n`pages()` now rounds up.", "Book.pages", True),
        ("Add the size to Cache's text", "Cache.__repr__", True),
        ("Add a method to Cache", "Cache.get", False),
        ("Tidy up", "pages", False),
        ("Fix mypy findings", "pages", False),
        ("Refactor pages to return early", "pages", False),
        ("Use divmod\n\n- [ ] Bug fix\n\nThis does not change pages.", "pages", False),
    ],
)
def test_the_authors_words_can_announce_another_result(said, name, announced):
    assert says_so((said.partition("\n")[0],), said, name) is announced


def test_a_new_docstring_announces_another_result_of_its_own_function(versions):
    async def work(pair):
        return [is_announced(pair, one) for one in find_targets(pair)]

    code = 'def f():\n    "One."\n    return 1\ndef g():\n    "Two."\n    return 2\n'
    changes = {"One": "Three", "Two.": "Two. ", "1": "3", "2": "4"}

    assert versions({"shop.py": code}, {"shop.py": changes}, work) == [True, False]


def test_a_result_that_is_drawn_at_random_is_not_pinned(versions):
    code = (
        "import random\ndef roll():\n    return random.choice([1, 1])\ndef two():\n    return 2\n"
    )
    base = {"shop.py": code, "examples/run.py": "from shop import roll, two\nroll()\ntwo()\n"}

    notes = versions(base, {"shop.py": {"1, 1": "4, 4", "2": "3"}}, compared)

    found = {one.title.split()[0]: one.proof.unannounced for one in notes.observations}
    assert found == {"roll": False, "two": True}
