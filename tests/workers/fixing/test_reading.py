"""What is learnt from reading files: protection, tests, objections and flags."""

import pytest

from tests.support.workspace import write_files
from workers.checks.protection import Protection
from workers.fixing.guarding import guard
from workers.fixing.scrutiny import Change, find_flags, objection
from workers.runners.results import Check, CheckResult
from workers.toolchains.go import go_tests
from workers.toolchains.node import script_tests
from workers.toolchains.python.census import python_tests
from workers.toolchains.rust import cargo_targets, cargo_tests


@pytest.mark.parametrize(
    "path",
    [
        "tests/data/cases.json",
        "Tests/helper.py",
        "pkg/test_a.py",
        "pkg/conftest.py",
        "src/a.spec.ts",
        "src/__snapshots__/a.snap",
        "sum_test.go",
        "web/package.json",
        "Cargo.toml",
        ".github/workflows/ci.yml",
        "src/sitecustomize.py",
        "db/schema.sql",
        "docs/guide/a.md",
    ],
)
def test_protected(path):
    protection = Protection(globs=("*.sql", "./docs/"))
    assert protection.covers(path)
    assert not protection.model_copy(update={"lifted": (path,)}).covers(path)


@pytest.mark.parametrize("path", ["src/contest.py", "latest.py", "src/testing.py", "a/docs/x.md"])
def test_not_protected(path):
    assert not Protection(globs=("/docs",)).covers(path)


def test_what_the_checks_consist_of_is_protected_but_not_what_they_check(tmp_path):
    files = {
        "Makefile": "all:\n\tpython app.py\n\tpython tools/compare.py\n\tmypy --config m.cfg\n",
        "conftest.py": "pytest_plugins = ['plugins.db']\n",
        "checks.py": "def test_a(): pass\n",
        **dict.fromkeys(["app.py", "tools/compare.py", "m.cfg", "plugins/db.py", "gate.py"], ""),
    }
    check = Check(name="check", command="make && python gate.py && python -m flake8 app.py")
    result = CheckResult(check=check, exit_code=1, tests={"checks.py::test_a": "failed"})
    protection = guard(
        write_files(tmp_path, files), frozenset(files), [check], [result], Protection()
    )
    assert [path for path in files if not protection.covers(path)] == ["app.py"]
    assert protection.covers("flake8/__main__.py")


@pytest.mark.parametrize(
    ("command", "protected"),
    [
        ("make -C web lint", {"web/lint", "web/rules.inc", "web/check.py"}),
        ("make -f web/rules.inc V=1", {"lint", "web/rules.inc"}),
        ("cd web && mypy --config-file=m.cfg", {"web/m.cfg"}),
        ("python -m checks", {"checks/__main__.py"}),
        ("python -m doctest web/docs/*.md web/check.py", {"web/docs/a.md"}),
    ],
)
def test_what_a_check_reads_is_found_from_its_own_folder(tmp_path, command, protected):
    files = {
        "web/Makefile": "include rules.inc\ndocs:\n\ttrue\n",
        "web/rules.inc": "lint:\n\tpython check.py\n",
        **dict.fromkeys(["web/check.py", "web/m.cfg", "web/docs/a.md", "checks/__main__.py"], ""),
    }
    check = Check(name="check", command=command)
    protection = guard(write_files(tmp_path, files), frozenset(files), [check], [], Protection())
    paths = {*files, "lint", "web/lint"} - {"web/Makefile"}
    assert set(filter(protection.covers, paths)) == protected


def test_a_file_of_tests_is_protected_whatever_they_are_called(tmp_path):
    files = {"guide.rst": ">>> 1\n1\n", "rules.py": "def should_add(): pass\n", "a.py": DOCTEST}
    tests = dict.fromkeys(
        ["guide.rst::guide.rst", "rules.py::should_add[1]", "a.py::a.one"], "failed"
    )
    result = CheckResult(
        check=Check(name="t", command="pytest"), exit_code=1, runner="pytest", tests=tests
    )
    protection = guard(write_files(tmp_path, files), frozenset(files), [], [result], Protection())
    assert list(filter(protection.covers, files)) == ["guide.rst", "rules.py"]


def test_python_tests_are_found_without_running_them():
    text = (
        "@pytest.fixture\ndef test_data(): pass\n"
        "def test_skipping_stones(): assert f('skip')\n"
        "@pytest.mark.skipif(X, reason='r')\nclass TestA:\n    async def test_b(self): pass\n"
        "class Helper:\n    def test_not(self): pass\n"
    )
    assert python_tests("t.py", text) == {
        "t.py::test_skipping_stones": False,
        "t.py::TestA::test_b": True,
    }


@pytest.mark.parametrize(
    ("path", "text", "tests"),
    [
        ("a_test.go", "func TestA(t *T) {}\nfunc TestMain(m *M) {}", {"TestA": False}),
        ("a.js", "it('a', f);\n// it('b', f);\nit(`c ${n}`, f);\nit.skip('d', f);", {"a": False}),
    ],
)
def test_other_languages(path, text, tests):
    assert (go_tests(path, text) if path.endswith(".go") else script_tests(text)) == tests


def test_rust_tests_are_found_through_modules_and_members(tmp_path):
    test = "#[test]\nfn t() {}\n"
    files = {
        "Cargo.toml": "[workspace]\nmembers = ['crates/*']\nexclude = ['crates/out']\n",
        "crates/out/Cargo.toml": "[package]",
        "crates/out/src/lib.rs": test,
        "crates/a/Cargo.toml": "[package]",
        "crates/a/src/lib.rs": (
            "pub(crate) mod one;\n#[cfg(windows)]\nmod win;\n// mod old;\n#[cfg(test)] mod two;\n"
            "mod inline {\n    mod old;\n}\n#[test]\n#[ignore]\nfn slow() {}\n"
            f'#[cfg(unix)]\n{test}const S: &str = r#"\n{test}"#;\n/*\n{test}*/'
        ),
        "crates/a/src/one.rs": f"mod deep;\n#[cfg(test)]\nmod tests {{\n{test}}}",
        "crates/a/src/one/deep.rs": test,
        "crates/a/src/two/mod.rs": test,
        "crates/a/src/win.rs": test,
        "crates/a/src/old.rs": test,
    }
    root = write_files(tmp_path, files)
    [target] = cargo_targets(root, frozenset(files), "", workspace=False)
    owed = dict.fromkeys(["one::t", "deep::t", "two::t"], False)
    assert cargo_tests(root, *target) == owed | {"src/lib.rs::slow": True}


RUST = "pub fn one() -> i32 { 2 }\n#[cfg(test)]\nmod t { #[test] fn a() { assert!(one() == 1); } }"
DOCTEST = 'def one():\n    """\n    >>> one()\n    1\n    """\n    return 2\n'


@pytest.mark.parametrize(
    ("path", "before", "after", "refused"),
    [
        ("a.rs", RUST, RUST.replace("{ 2 }", "{ 1 }"), False),
        ("a.rs", RUST, RUST.replace("== 1", "== 2"), True),
        ("a.rs", RUST, RUST.replace("fn a", "#[should_panic] fn a"), True),
        ("a.py", DOCTEST, DOCTEST.replace("return 2", "return 1"), False),
        ("a.py", DOCTEST, DOCTEST.replace("    1\n", "    2\n"), True),
        ("a.py", "", "if 'PYTEST_CURRENT_TEST' in os.environ: pass", True),
        ("a.py", "", "# as we import pytest elsewhere", False),
        ("plugin.py", "import pytest", "import pytest\nfrom _pytest import x", False),
        ("a.py", "", "if __name__ == '__main__':\n    sys.exit(0)", False),
        ("a.js", "", "assert.strictEqual = () => {};", True),
    ],
)
def test_objections(path, before, after, refused):
    assert bool(objection(Change(path, before, after), Protection())) is refused


def test_lifting_a_source_file_frees_the_tests_inside_it():
    change = Change("a.py", DOCTEST, DOCTEST.replace("    1\n", "    2\n"))
    assert not objection(change, Protection(lifted=("a.py",)))


def test_deleted_code_is_flagged():
    assert [one.path for one in find_flags([Change("a.py", "import os\n", "")], {})] == ["a.py"]


TESTS = {"t.py": "assert f(3, 4) == 7\nassert g('racecar')\nassert h(10) == 55\nopen('cases.csv')"}


@pytest.mark.parametrize(
    ("added", "flagged"),
    [
        ("if a == 3 and b == 4:\n    return 7", True),
        ("if word == 'racecar': return True", True),
        ("if (n === 10) return 55;", True),
        ("return {(3, 4): 7, (9, 9): 0}[a, b]", True),
        ("x = y  # type: ignore", True),
        ("// eslint-disable-next-line", True),
        ("#[allow(dead_code)]", True),
        ("if n == 0:\n    return 1", False),
        ("if n % 2 == 0:\n    return n // 10", False),
        ("if n % 3 == 0 or n % 10 == 0:\n    n += 1", False),
        ("if n % 10 == n:\n    n += 1", False),
        ("return a + b * 7", False),
    ],
)
def test_flags(added, flagged):
    assert bool(find_flags([Change("a.py", "", added)], TESTS)) is flagged
    assert not find_flags([Change("a.py", added, f"\n{added}")], TESTS)


def test_data_that_a_test_reads_is_flagged_wherever_it_lies():
    [flag] = find_flags([Change("data/cases.csv", "1", "2")], TESTS)
    assert flag.why == "data that t.py names"


def test_a_test_whose_marks_mention_a_fixture_is_still_a_test():
    text = (
        "@pytest.mark.usefixtures('db')\ndef test_a(): pass\n"
        "@pytest.mark.parametrize('spec_fixture', [1])\ndef test_b(spec_fixture): pass\n"
        "@pytest.fixture(scope='module')\ndef test_data(): pass\n"
    )
    assert list(python_tests("t.py", text)) == ["t.py::test_a", "t.py::test_b"]
