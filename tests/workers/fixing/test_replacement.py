import pytest

from tests.support.workspace import write_files
from workers.checks.protection import Protection
from workers.fixing.gaps import gaps_in
from workers.fixing.replacement import current, extract, fill, splice
from workers.fixing.suspects import Finder
from workers.runners.results import Failure, Place

CART = (
    '"""Carts."""\nimport os\n\n\nclass Cart:\n    @cached\n    def total(self):\n'
    '        """The sum.\n\nOf all."""\n        return tax(1)\n\n    def other(self): pass\n'
)


@pytest.fixture
def suspects(tmp_path):
    def find(files, *places, lines=()):
        found = tuple(Place(path=path, line=line) for path, line in places)
        finder = Finder(write_files(tmp_path, files), files, Protection())
        return finder.suspects(Failure(test="t", lines=lines, places=found))

    return find


def test_suspects_are_what_the_test_calls_and_then_what_that_calls(suspects):
    files = {
        "a_other.py": "def total(): pass\n",
        "cart.py": CART,
        "rates.py": "def tax(x): pass\n\ndef unrelated(): pass\n",
        "test_cart.py": "import cart\ndef helper(): pass\ndef test_a():\n    helper(c.total())\n",
    }
    found = [(one.path, one.definition.name) for one in suspects(files, ("test_cart.py", 4))]
    assert found == [("cart.py", "total"), ("a_other.py", "total"), ("rates.py", "tax")]


def test_the_innermost_frame_comes_first(suspects):
    files = {"a.py": "def outer():\n    inner()\ndef inner():\n    1 / 0\n"}
    found = suspects(files, ("a.py", 2), ("a.py", 4), lines=("E   ZeroDivisionError",))
    assert [one.definition.name for one in found] == ["inner", "outer"]


@pytest.mark.parametrize(
    "reply",
    [
        "```python\ndef total(self):\n    return 2\n```",
        "Here:\n```\n    def total(self):\n        '''Other.'''\n        return 2\n```\nDone.",
        "```py\nclass Cart:\n\tdef total(self):\n\t\treturn 2\n\nprint(Cart().total())\n",
        "```py\ndef total(self):\n    return 9\n```\nbecomes\n```py\ndef total(self): return 2",
        "def total(self):\r\n  return 2\r\nThis works, doesn't it?",
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_only_the_body_changes_however_the_reply_is_laid_out(suspects, reply, end):
    text = CART.replace("\n", end)
    [suspect] = suspects({"cart.py": text}, ("cart.py", 11))
    assert splice(text, suspect, extract(reply, suspect)) == text.replace("tax(1)", "2")


def test_imports_that_the_function_needs_come_along(suspects):
    [suspect] = suspects({"cart.py": CART}, ("cart.py", 11))
    reply = "import math\nimport os\nimport sys\ndef total(self):\n    return math.pi, os"
    text = splice(CART, suspect, extract(reply, suspect))
    assert text.startswith('"""Carts."""\nimport os\nimport math\n\n')


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "No.",
        "def other(): pass",
        "def total(self):\n    return (",
        'def total():\n  "Doc."',
        "\0",
    ],
)
def test_a_reply_without_the_function_gives_nothing(suspects, reply):
    [suspect] = suspects({"cart.py": CART}, ("cart.py", 11))
    assert extract(reply, suspect) is None


def test_comments_and_layout_make_no_new_candidate(suspects):
    [suspect] = suspects({"cart.py": CART}, ("cart.py", 11))
    same, other = (extract(f"def total(self):\n  return tax( {n} ) # ok", suspect) for n in (1, 2))
    assert current(suspect).key == same.key != other.key


@pytest.mark.parametrize(
    ("path", "text", "reply"),
    [
        ("a.js", "// A\nexport function f(a) {\n  return 1;\n}", "function f(a) {\n  return 2;\n}"),
        ("a.js", "class A {\n  f() {\n    return 1;\n  }\n}\n", "f() {\n  return 2;\n}"),
        (
            "a.rs",
            "/// A\npub fn f() -> i32 {\n    1\n}\n",
            "```rust\nfn f() -> i32 {\n    2\n}\n```",
        ),
    ],
)
def test_other_languages(suspects, path, text, reply):
    [suspect] = suspects({path: text}, (path, 3))
    assert splice(text, suspect, extract(reply, suspect)) == text.replace("1", "2")


def test_comments_and_spelling_survive_a_rewrite(suspects):
    old = "def f(a):\n    # Why.\n    b = g(a,  'x')  # Aside.\n\n    # Sum.\n    return a - b\n"
    [suspect] = suspects({"a.py": old}, ("a.py", 1))
    new = extract('def f(a):\n    b = g(a, "x")\n    return a + b\n', suspect)
    assert splice(old, suspect, new) == old.replace("a - b", "a + b")
    other = extract('def f(a):\n    b = g(a, "x ")\n    return a - b\n', suspect)
    assert 'g(a, "x ")' in other.function


@pytest.mark.parametrize(
    "reply",
    [
        "```go\n\tb := a\n\tif b > 1 {\n\t\tb = 2\n\t}",
        "Sure:\n```go\nif b > 1 {\n\tb = 2\n}\n```\nThat is all.",
        "```go\nfunc f(a int) int {\n\tb := a\n\tif b > 1 {\n\t\tb = 2\n\t}\n\treturn b\n}\n```",
        "```go\n\tb := a\n\tif b > 1 {\n\t\tb = 2\n\t}\n\tif cut(sho",
    ],
)
def test_a_gap_takes_only_its_own_lines_of_a_reply(suspects, reply):
    old = "func f(a int) int {\n\tb := a\n\tif b < 1 {\n\t\tb = 2\n\t}\n\treturn b\n}\n"
    [suspect] = suspects({"a.go": old}, ("a.go", 1))
    gap, _ = gaps_in(suspect, old, {2: 0.5, 4: 1})
    assert splice(old, suspect, fill(reply, suspect, gap)) == old.replace("<", ">")


def test_a_bracket_above_a_gap_is_not_taken_for_the_start_of_the_reply(suspects):
    old = (
        "function f(a) {\n  if (!a) {\n    g()\n  }\n  if (a > 1) {\n    h()\n  }\n  return a\n}\n"
    )
    [suspect] = suspects({"a.js": old}, ("a.js", 1))
    [gap] = gaps_in(suspect, old, {5: 1})
    new = fill("```js\nif (a >= 1) {\n  h()\n}\n```", suspect, gap)
    assert splice(old, suspect, new) == old.replace(">", ">=")
