import shutil
import subprocess

import pytest

from tests.support.projects import our_python  # noqa: F401
from tests.support.workspace import Toolbox, make_repository
from workers.checks.coverage import lines_run
from workers.checks.running import Checker
from workers.runners.results import Check

BRACES = "  if {} {{\n    return 1;\n  }}\n  return 2;\n}}\n"
PROJECTS = {
    "pytest": {
        "a.py": "def f(x):\n    if x:\n        return 1\n\n    return 2\n",
        "test_a.py": "from a import f\ndef test_f(): assert f(0) == 3\n",
    },
    "node --test": {
        "a.js": "exports.f = function (x) { // \U0001f600\n" + BRACES.format("(x)"),
        "a.test.js": "require('node:test')('f', () => { if (require('./a').f(0)) throw 1 })\n",
    },
    "go test ./...": {
        "go.mod": "module example.org/a\n\ngo 1.20\n",
        "a.go": "package a; func F(x bool) int {\n" + BRACES.format("x"),
        "a_test.go": 'package a\nimport "testing"\nfunc TestF(t *testing.T) { t.Error(F(false)) }',
    },
    "cargo test": {
        "Cargo.toml": '[package]\nname = "a"\nversion = "0.1.0"\n[lib]\npath = "a.rs"\n',
        "a.rs": "pub fn f(x: bool) -> u8 {\n" + BRACES.format("x"),
        "tests/t.rs": "#[test]\nfn f() { assert_eq!(a::f(false), 3) }\n",
    },
}


def reads_rusts_profiles():
    if not (shutil.which("rustc") and shutil.which("llvm-cov")):
        return False
    rust, tool = (subprocess.getoutput(one) for one in ("rustc -vV", "llvm-cov --version"))
    return f"version {rust.rpartition('LLVM version: ')[2].partition('.')[0]}." in tool


@pytest.mark.parametrize("command", PROJECTS)
def test_a_failing_run_says_which_lines_it_reached(tmp_path, home, our_python, command):  # noqa: F811
    if not shutil.which(command.split()[0]) or ("cargo" in command and not reads_rusts_profiles()):
        pytest.skip(f"the tools for the coverage of `{command}` are not installed")
    project = make_repository(tmp_path / "project", PROJECTS[command])
    with Toolbox(project, home, "shell,write") as call:
        lines = call.runner.run(lines_run(Checker(call.context), Check(name="t", command=command)))
    source = next(path for path in PROJECTS[command] if path.startswith("a."))
    assert lines[source] & {2, 3, 5} == {2, 5}


def test_a_check_without_coverage_says_so(tmp_path, home):
    with Toolbox(make_repository(tmp_path / "project", {"a.sh": ""}), home, "shell") as call:
        check = Check(name="t", command="sh a.sh")
        assert call.runner.run(lines_run(Checker(call.context), check)) is None
