"""Syntax, unset names, conflict markers and weakened tests."""

import pytest

CONFLICT = "<<<<<<< HEAD\na = 1\n=======\na = 2\n>>>>>>> theirs\n"


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "x = (1)\n", "x = (1\n"),
        ("a.py", "if 1:\n    x = 1\n", "if 1:\nx = 1\n"),
        ("a.py", None, "def f(:\n"),
        ("a.py", "def f(): ...\n", "def f() ...\n"),
        ("a.ts", "function f() {\n}\n", "function f() {\n"),
        ("a.go", "package a\nfunc f() {\n}\n", "package a\nfunc f() {\n}\n}\n"),
        ("a.rs", "fn f() { g(1); }\n", "fn f() { g(1; }\n"),
        ("package.json", '{"a": 1}\n', '{"a": 1,}\n'),
        ("a.json", '{"a": 1}\n', '{"a": 1 "b": 2}\n'),
        ("a.toml", "a = 1\n", "a = 1\na = 2\n"),
        ("a.yml", "a:\n  b: 1\n", "a:\n  b: 1\n c: 2\n"),
    ],
)
def test_a_file_that_no_longer_parses_is_found(found, path, before, after):
    [finding] = found({path: before} if before else {}, {path: after})
    assert finding.endswith("The file does not parse")


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        ("a.py", "x = 1\n", "class A[T = int]: ...\n"),
        ("a.py", "x = 1\n", 'x = f"{"a"}"\n'),
        ("a.py", "x = 1\n", "lazy import json\n"),
        ("a.py", "x = 1\n", "try: ...\nexcept OSError, KeyError: ...\n"),
        ("a.py", "x = (\n", "y = (\n"),
        ("a.py", None, "print 'old'\n"),
        ("a.py", None, "{% if x %}\nimport {{ name }}\n"),
        ("tests/wrong.py", None, "def f(:\n"),
        ("tests/fixtures/test_a.py", "x = 1\n", "def f(:\n"),
        ("a.ts", "let a\n", "let a = 1 |> f(%) // :)\n"),
        ("a.js", "let a\n", "function f(a: ?string) { return '{' }\n"),
        ("tsconfig.json", "{}\n", '{\n// why\n"a": "//",\n}\n'),
        ("a.toml", "a = 1\n", "a = {\n  b = 1,\n}\n"),
        ("a.yml", "a: 1\n", "{{- if .x }}\na: 1\n{{- end }}\n"),
        ("a.yml", "a: 1\n", "a: !Ref b\n"),
    ],
)
def test_newer_syntax_templates_and_samples_do_not_block(found, path, before, after):
    assert found({path: before} if before else {}, {path: after}) == []


def test_syntax_that_cannot_be_judged_is_named(examined):
    [note] = examined({"a.py": "x = 1\n"}, {"a.py": "lazy import json\n"}).unchecked
    assert "a.py" in note


@pytest.mark.parametrize(
    ("before", "after", "place"),
    [
        ("import os\n\ndef f():\n    return os.sep\n", ("import os\n", ""), "3 `os`"),
        ("from a import (\n    b,\n    d,\n)\ndef f():\n    return b\n", ("    b,\n", ""), "5 `b`"),
        ("def f(a):\n    b = a\n    return b\n", ("b = a", "d = a"), "3 `b`"),
        ("def f(a):\n    return a\n", ("f(a)", "f()"), "2 `a`"),
        ("def f():\n    a = 1\n    print(a)\n", "def f():\n    print(a)\n    a = 1\n", "2 `a`"),
        ("n = 0\ndef f():\n    return n\n", ("return n", "n += 1"), "3 `n`"),
        ("x = 1\n", "x = json.dumps(1)\n", "1 `json`"),
    ],
)
def test_a_name_that_is_used_before_it_is_set_is_found(found, before, after, place):
    assert found({"a.py": before}, {"a.py": after}) == [f"a.py:{place} is used before it is set"]


@pytest.mark.parametrize(
    "after",
    [
        "def f(rows):\n    for row in rows:\n        row and print(last)\n        last = row\n",
        "try:\n    missing\nexcept NameError:\n    pass\n",
        "missing  # noqa: F821\n",
        "from a import *\nmissing\n",
        "globals().update(missing=1)\nmissing\n",
        "import sys\nif sys.version_info < (3,):\n    missing\n",
        "def f(a: 'Missing'): ...\n",
        "def f(a: Later): ...\nclass Later: ...\n",
        "def start():\n    global late\n    late = 1\n",
        "from __future__ import annotations\ndef f(a: Missing): ...\n",
        "def f():\n    a: Missing = 1\n",
        "_('text')\n",
        "injected\n",
        "from_the_host\n",
    ],
)
def test_a_name_may_be_set_where_pyflakes_does_not_look(found, after):
    files = {"start.py": "import builtins\nbuiltins.injected = 1\n", "b.py": "from_the_host\n"}
    assert found(files, {"a.py": after}) == []


def test_an_unset_name_that_was_there_is_not_the_changes(found):
    assert found({"a.py": "lost(1)\n"}, {"a.py": "lost(2)\n"}) == []


@pytest.mark.parametrize(
    ("path", "text", "is_found"),
    [
        ("a.py", CONFLICT, True),
        ("README.md", CONFLICT, True),
        ("Makefile", CONFLICT, True),
        ("a.py", f'"""\n{CONFLICT}"""\n', False),
        ("README.md", f"```\n{CONFLICT}```\n", False),
        ("a.patch", CONFLICT, False),
        ("a.rst", "Title\n=======\n", False),
    ],
)
def test_conflict_markers(found, path, text, is_found):
    expected = [f"{path}:1 Conflict markers are left in the file"] * is_found
    assert found({path: "a = 0\n"}, {path: text}) == expected


ONE = "def test_one():\n    assert len([]) == 0\n    assert max([1]) == 1\n"
TESTS = {
    "test_a.py": f"import pytest\n{ONE}def test_two():\n    assert 2 == 2\n",
    "a.test.js": "it('adds', () => {\n  expect(1).toBe(1)\n})\n",
    "a_test.go": "package a\n\nfunc TestOne(t *int) {\n\tt.Fatal()\n}\n",
    "src/lib.rs": "#[test]\nfn one() {\n    assert!(true);\n}\n",
}


@pytest.mark.parametrize(
    ("path", "change", "title"),
    [
        ("test_a.py", (ONE, ""), "deletes 1 test"),
        ("test_a.py", None, "deletes 2 tests"),
        ("test_a.py", ("def test_one", "@pytest.mark.skip\ndef test_one"), "skips 1 test"),
        ("test_a.py", ("    assert max", "    # assert max"), "weakens 1 test"),
        ("test_a.py", ("max([1]) == 1", "max is not None"), "weakens 1 test"),
        ("a.test.js", ("it(", "it.skip("), "skips 1 test"),
        ("a.test.js", ("toBe(1)", "toBeDefined()"), "weakens 1 test"),
        ("a_test.go", ("\tt.Fatal", "\tt.Skip()\n\tt.Fatal"), "skips 1 test"),
        ("src/lib.rs", ("#[test]", "#[test]\n#[ignore]"), "skips 1 test"),
        ("src/lib.rs", "", "deletes 1 test"),
    ],
)
def test_lost_tests_are_advice(examined, path, change, title):
    [advice] = examined(TESTS, {path: change}).observations
    assert (advice.title, advice.severity) == (f"The change {title}", "low")


@pytest.mark.parametrize(
    "changes",
    [
        {"test_a.py": ("test_one", "test_first")},
        {"test_a.py": (ONE, ""), "test_b.py": ONE},
        {"test_a.py": ("== 0", "== 3")},
        {"a.test.js": TESTS["a.test.js"] + "it.skip('is new', () => {})\n"},
    ],
)
def test_tests_that_are_renamed_moved_or_new_are_not_lost(found, changes):
    assert found(TESTS, changes) == []
