import pytest

from workers.checks.protection import Protection
from workers.fixing.edits.bypassing import bypass
from workers.fixing.edits.catalogue import edits_of
from workers.fixing.edits.flow import misplaced
from workers.fixing.edits.function import Function
from workers.fixing.edits.names import Donors
from workers.fixing.scrutiny import Change
from workers.fixing.unfitness import unfitness

FRAMES = {
    "py": "def f(a, b):\n    {}\n",
    "js": "const f = (a, b) => {{\n    {}\n}}\n",
    "ts": "class A {{ f(a: number, b: number): number {{\n    {}\n}} }}\n",
    "go": "package p; func (s *S) f(a, b int) int {{\n    {}\n}}\n",
    "rs": "fn f(a: u8, b: u8) -> u8 {{\n    {}\n}}\n",
    "java": "class A {{ int f(int a, int b) {{\n    {}\n}} }}\n",
}


def function(suffix, body, end="\n"):
    source = FRAMES[suffix].format(body.replace("\n", "\n    ")).replace("\n", end)
    return Function.at(f"a.{suffix}", source.encode(), 1)


def versions(one):
    return {edit.applied(one.source) for edit in edits_of(one, Donors(one))}


@pytest.mark.parametrize("suffix", FRAMES)
@pytest.mark.parametrize(
    ("wrong", "right"),
    [
        ("return a < b;", "return a <= b;"),
        ("return g(b, a);", "return g(a, b);"),
        ("return a * a;", "return a * b;"),
        ("return a[b + 1];", "return a[b + 2];"),
        ("return a[b];", "return a[b - 1];"),
        ("return g(a);", "return g(a, b);"),
        ("return a.trim();", "return a;"),
        ("return min(a, b);", "return max(a, b);"),
        ("a.shut();\n{} é\nb.open();", "{} é\nb.open();\na.shut();"),
    ],
)
def test_a_common_slip_is_one_edit_from_its_repair_in_every_language(suffix, wrong, right):
    remark = "#" if suffix == "py" else "//"
    wrong, right = (function(suffix, one.format(remark), "\r\n") for one in (wrong, right))
    assert right.source in versions(wrong)


@pytest.mark.parametrize(
    ("suffix", "wrong", "right"),
    [
        ("py", "if a in b: g()", "if a not in b: g()"),
        ("py", "if not g(a): h()", "if g(a): h()"),
        ("py", "return 1 if a else 2", "return 1 if not a else 2"),
        ("py", "return a or b", "return a and b"),
        ("py", "c = g()\nreturn None", "c = g()\nreturn c"),
        ("py", "for c in a:\n    g(c)\n    h()", "for c in a:\n    g(c)\nh()"),
        ("py", "return d\nd = c\nc = a", "c = a\nd = c\nreturn d"),
        ("py", "a.close()", "if a is not None:\n    a.close()"),
        ("js", "if (a.ok) { g() }", "if (!a.ok) { g() }"),
        ("js", "return a || b", "return a ?? b"),
        ("go", "if !a.ok { g() }", "if a.ok { g() }"),
        ("go", "if a.ok {\n    g()\n}\nh()", "if a.ok {\n    g()\n    h()\n}"),
        ("rs", "for i in 0..a { g(i); }", "for i in 0..=a { g(i); }"),
    ],
)
def test_a_slip_of_one_language(suffix, wrong, right):
    assert function(suffix, right).source in versions(function(suffix, wrong))


@pytest.mark.parametrize(
    ("body", "lines"),
    [
        ("return a\ng()", [3]),
        ("g(c)\nc = 1", [2]),
        ("c += 1\nc = 1", [2]),
        ("g([c for c in a])\nc = 1", []),
        ("def h(): return c\nc = 1", []),
        ("c = 0\nfor d in a:\n    g(c)\n    c = d", []),
        ("with a as c:\n    g(c)\nc = 1", []),
    ],
)
def test_reading_finds_statements_that_are_out_of_place(body, lines):
    assert [one.start_point[0] + 1 for one in misplaced(function("py", body))] == lines


@pytest.mark.parametrize(
    ("new", "why"),
    [
        ("return b", "it only deletes code"),
        ("if a:\n    pass\nreturn b", "it only deletes code"),
        ("if False:\n    g()\nreturn b", "it makes a condition constant"),
        ("return b\nif a:\n    g()", "it makes code unreachable"),
        ("try:\n    g()\nexcept Exception:\n    pass\nreturn b", "it swallows an error"),
        ("if b and a > a:\n    g()\nreturn b", "it makes a condition constant"),
        ("if not a:\n    g()\nreturn b", ""),
    ],
)
def test_taking_behaviour_away_is_no_repair(new, why):
    assert bypass(function("py", "if a:\n    g()\nreturn b"), function("py", new)) == why


def test_what_a_test_expects_is_never_simply_returned():
    for body, offered in (("return 'todo'", False), ("a['todo'] = b", True)):
        one = function("py", body)
        texts = {edit.text for edit in edits_of(one, Donors(one), "assert 'todo' == 'done'")}
        assert ("'done'" in texts) == offered


def test_a_move_keeps_a_file_that_has_no_last_line_end():
    one = Function.at("a.py", b"def f():\r\n    g()\r\n    h()", 1)
    assert b"def f():\r\n    h()\r\n    g()" in versions(one)


def test_a_function_that_is_gone_is_unfit_and_one_that_was_never_parsed_is_not():
    gone = Change("a.py", "def f(a):\n    return a\n", "f = 1\n")
    assert unfitness(gone, 1, Protection()) == "it leaves no function there"
    assert unfitness(Change("a.py", "f = 1\n", "f = 2\n"), 1, Protection()) == ""
