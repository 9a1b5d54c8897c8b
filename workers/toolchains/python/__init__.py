"""Python: pytest and unittest, mypy, Pyright, Ruff and Flake8."""

import ast
import json
import posixpath
import re
import shlex
import shutil
import sys
import tomllib
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar

from policies.errors import UsageError
from workers.files.lines import read_text
from workers.runners.commands import Launch
from workers.runners.ledger import Ledger
from workers.runners.places import Places
from workers.runners.results import Check, CheckResult, family
from workers.runners.toolchain import (
    Census,
    Covering,
    FirstRun,
    Flags,
    Installation,
    Selection,
    Stages,
    Toolchain,
)
from workers.runners.traces import read_traces
from workers.toolchains.python import census, environments, linters
from workers.toolchains.python.unittest_output import UnittestReader

_PYTEST = Check(name="test", command="pytest")
_RUNNERS = ("pytest", "unittest")
_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")
_PYTHON_MODULE = re.compile(r"(?:ModuleNotFoundError|python[\d.]*): No module named '?([\w.]+)")
_FIND_PYTEST = "import importlib.util, sys; sys.exit(not importlib.util.find_spec('pytest'))"
# A project can switch off the parts of pytest that our flags address.
_FLAGS_REFUSED = re.compile("unrecognized arguments: --junitxml|option: faulthandler_timeout")
# Python looks in the current folder first, so a new file could stand in for one of these.
_RUNNER_MODULES = ("pytest", "_pytest", "pluggy", "py", "iniconfig", "unittest", "doctest")
_PLUGINS = re.compile(r"^pytest_plugins\s*=\s*(\[.*?\]|\(.*?\)|\S+)", re.MULTILINE | re.DOTALL)
_STARTS_TESTS = re.compile(r"pytest|unittest|coverage|nox|python[\d.]*")
_MAY_RUN_DOCTESTS = re.compile(
    r"(^|/)(pyproject\.toml|setup\.cfg|\.?(tox|pytest)\.\w+|(conftest|noxfile|\w*test\w*)\.py)$"
)


class Python(Toolchain):
    order = 40
    manifest = "pyproject.toml"
    suffixes = ".py"
    test_names = "conftest.py"
    setup_names = """
        pyproject.toml setup.cfg setup.py tox.ini tox.toml noxfile.py pytest.ini .pytest.ini
        pytest.toml .pytest.toml .coveragerc mypy.ini .mypy.ini pyrightconfig.json ruff.toml
        .ruff.toml .flake8 pylintrc .pylintrc sitecustomize.py usercustomize.py *.pth
        entry_points.txt .python-version
    """
    litter = """
        __pycache__ *.pyc .pytest_cache .mypy_cache .ruff_cache .hypothesis .coverage .tox .nox
    """
    dependency_folders = ".venv venv .pixi"
    test_runners = "pytest unittest"
    lock_files = "uv.lock poetry.lock"
    dependency_files = f"""
        pyproject.toml setup.py setup.cfg *requirements*.txt requirements/*.txt constraints*.txt
        {lock_files}
    """
    item_patterns: ClassVar = linters.ITEM_PATTERNS
    caches = "PIP_CACHE_DIR UV_CACHE_DIR MPLCONFIGDIR"
    caches_in_tree = "MYPY_CACHE_DIR RUFF_CACHE_DIR"
    installed_in_cache = "HF_HUB_CACHE=huggingface/hub POETRY_VIRTUALENVS_PATH=pypoetry/virtualenvs"
    interference: ClassVar = {
        "reaches into the test runner": (
            r"\b(import|from) _?pytest\b|\b_pytest\b|['\"]pytest['\"]|\bPYTEST_|\bSkipTest\b"
        ),
        "replaces an assertion": r"\bTestCase\.\w+\s*=[^=]",
        "forces a successful exit": (
            r"\bos\._exit\(0\)|^(sys\.exit|exit|quit|raise SystemExit)\(0?\)"
            r"|atexit\.register\(.*exit"
        ),
        "makes a value equal to everything": (
            r"def __eq__\(.*:\s*return True\b|__eq__\W*[=:]\s*lambda [^:]*:\s*True\b"
        ),
    }

    def checks(self, root: Path, files: Sequence[str]) -> Stages:
        tools = _tools(root)

        def configured(tool: str, *names: str) -> bool:
            return tool in tools or any((root / name).is_file() for name in names)

        stages = {}
        if configured("mypy", "mypy.ini", ".mypy.ini"):
            stages["typecheck"] = "mypy" if _mypy_has_targets(root, tools.get("mypy")) else "mypy ."
        elif configured("pyright", "pyrightconfig.json"):
            stages["typecheck"] = "pyright"
        if configured("ruff", "ruff.toml", ".ruff.toml"):
            stages["lint"] = "ruff check --output-format=concise ."
        elif (root / ".flake8").is_file():
            stages["lint"] = "flake8"
        if configured("pytest", "pytest.ini", "pytest.toml") or any(
            map(_PYTHON_TEST.search, files)
        ):
            stages["test"] = _PYTEST.command
        return stages

    async def settle(self, check: Check, works: Callable[[list[str]], Awaitable[bool]]) -> Check:
        """`python -m pytest` also finds the modules of a project that is not installed."""
        for python in ("python", "python3") if check == _PYTEST else ():
            if await works([python, "-c", _FIND_PYTEST]):
                return check.model_copy(update={"command": f"{python} -m {check.command}"})
        return check

    def report_flags(self, launches: Sequence[Launch], junit_pipe: Path, timeout: float) -> Flags:
        # pytest fills in this variable inside a test that itself runs pytest, which so reports
        # to some other file.
        (report := junit_pipe.with_name("pytest$PYTEST_CURRENT_TEST.xml")).symlink_to(junit_pipe)
        return {
            "PYTEST_ADDOPTS": f"{shlex.quote(f'--junitxml={report}')} -o junit_family=xunit1 "
            f"-o faulthandler_timeout={timeout / 3:g} "
            "--tb=short --continue-on-collection-errors --maxfail=0",
            "TOX_OVERRIDE": "testenv.pass_env+=PYTEST_ADDOPTS",
        }

    def watching(
        self, root: Path, seen_at: Path, launches: Sequence[Launch], folder: Path
    ) -> Flags:
        tests = any(_STARTS_TESTS.fullmatch(one.program) for one in launches)
        return environments.watching(root, seen_at, folder) if tests else {}

    def selecting_flags(self, root: Path, runner: str, selection: Selection) -> Flags:
        names = [family(test).rpartition("::")[2] for test in selection.tests]
        words = sorted({posixpath.basename(one) for one in (*names, *selection.files)})
        usable = runner == "pytest" and all(re.fullmatch(r"[\w.-]+", one) for one in words)
        return {"PYTEST_ADDOPTS": f"-k '{' or '.join(words)}'"} if usable else {}

    def safe_fix(self, launch: Launch) -> Sequence[str]:
        return linters.safe_fix(launch)

    def installation(
        self,
        root: Path,
        origin: Path,
        variables: Mapping[str, str],
        changed: Sequence[str],
        *,
        online: bool,
    ) -> Installation:
        return environments.installation(root, origin, variables, changed, online=online)

    def unmet_requirement(self, root: Path, variables: Mapping[str, str]) -> str:
        return environments.unmet_requirement(root, variables)

    def check_settings(self, path: str, text: str) -> object:
        return linters.settings_in(posixpath.basename(path), text)

    def skips_examples(self, root: Path, files: frozenset[str], launches: list[Launch]) -> str:
        said = [" ".join(one.words) for one in launches]
        said += (read_text(root, one) for one in files if _MAY_RUN_DOCTESTS.search(one))
        return "" if any(re.search(r"(?i)doctest|sybil", one) for one in said) else ".py"

    def report_arguments(self, launch: Launch, file: Path) -> str:
        return "-v" * (launch.program == "unittest")

    def readers(self, ledger: Ledger) -> list[Callable[[str], None]]:
        reader = UnittestReader(ledger)
        return [reader.feed, reader.feed_totals]

    def refuses_flags(self, line: str) -> bool:
        return bool(_FLAGS_REFUSED.search(line))

    def missing(self, line: str, files: frozenset[str]) -> str:
        if (module := _PYTHON_MODULE.search(line)) and _needs_installing(module[1], files):
            return f"the Python module `{module[1]}` is not installed"
        return ""

    def guarded(self, root: Path, files: frozenset[str], launches: list[Launch]) -> Iterator[str]:
        yield "testing"
        for conftest in (path for path in files if posixpath.basename(path) == "conftest.py"):
            for listing in _PLUGINS.findall(read_text(root, conftest)):
                for module in re.findall(r"""['"]([\w.]+)['"]""", listing):
                    yield from (f"{base}{module.replace('.', '/')}.py" for base in ("", "src/"))
        top_level = {path.partition("/")[0] for path in files}
        for module in {*_RUNNER_MODULES, *(one.module.partition(".")[0] for one in launches)}:
            if module and top_level.isdisjoint(stand_ins := {module, f"{module}.py"}):
                yield from stand_ins
        for launch in (one for one in launches if one.program == "doctest"):
            yield from (path for path in launch.files_named(files) if not path.endswith(".py"))

    def holds_tests(self, path: str, text: str, runner: str, names: set[str]) -> bool:
        if not path.endswith(".py"):
            return runner == "pytest"
        # A doctest is no match, since its name is its module's, or starts with it.
        module, names = census.parse_python(text), names - {Path(path).stem}
        defined = module is not None and not names.isdisjoint(census.python_functions(module))
        return defined or bool(census.python_tests(path, text))

    def inner_tests(self, path: str, text: str) -> Iterator[str]:
        module = census.parse_python(text) if path.endswith(".py") and ">>>" in text else None
        for node in ast.walk(module) if module else ():
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield from re.findall(r">>>.*(?:\n[ \t]*(?!>>>)\S.*)*", node.value)

    async def unreached(self, first: FirstRun) -> tuple[str, Census]:
        result = first.result
        named = next((one.program for one in first.launches if one.program in _RUNNERS), "")
        # A check without a report may be a test run that fell over at its start.
        may_test = named or (not result.passed and result.check.name in ("test", "check"))
        if first.runner not in _RUNNERS and (first.runner or not may_test):
            return "", {}
        texts = {one: read_text(first.root, one) for one in first.test_files if one.endswith(".py")}
        tests = {t: s for path in texts for t, s in census.python_tests(path, texts[path]).items()}
        reached = set(map(family, result.tests))
        missed = {t: s for t, s in tests.items() if reached.isdisjoint((t, t.partition("::")[0]))}
        if not missed:
            return named * bool(tests), {}
        holding = {test.partition("::")[0] for test in tests}
        rehearsal = await first.again(
            {
                path: census.forgiving(text)
                if path not in holding or posixpath.basename(path) == "conftest.py"
                else census.skeleton(text)
                for path, text in texts.items()
            }
        )
        if any("::" in test for test in rehearsal.tests):
            return rehearsal.runner, {t: skip for t, skip in missed.items() if t in rehearsal.tests}
        if rehearsal.passed and not result.runner:
            # It ran to its end and said nothing, so this project has switched reports off.
            return "", {}
        return named, {t: s for t, s in missed.items() if t.partition("::")[0] in result.unloaded}

    def skip_reasons(self, path: str, text: str) -> Iterable[str]:
        return census.skip_reasons(text) if path.endswith(".py") else ()

    def doomed(self, path: str, text: str, test: str) -> tuple[str, Flags] | None:
        failing = census.doomed(text, test.partition("::")[2]) if path.endswith(".py") else None
        return (failing, {"PYTEST_ADDOPTS": f"-k {test.rpartition('::')[2]}"}) if failing else None

    def tracing(self, result: CheckResult, folder: Path) -> Flags | None:
        return _plugged_in("tracer", folder) if result.runner == "pytest" else None

    def serving(self, result: CheckResult, folder: Path) -> Flags | None:
        return _plugged_in("resident", folder) if result.runner == "pytest" else None

    def covering(self, seen_at: Path, launches: Sequence[Launch], folder: Path) -> Covering | None:
        if not any(one.program == "pytest" for one in launches):
            return None
        (folder / "request.json").write_text(json.dumps({"root": str(seen_at)}))
        return Covering(_plugged_in("tracer", folder))

    def covered(self, root: Path, places: Places, folder: Path) -> Iterator[tuple[str, set[int]]]:
        for trace in read_traces(folder):
            yield from ((path, {line}) for (path, _, line), _ in trace.passed)


def _plugged_in(name: str, folder: Path) -> Flags:
    shutil.copyfile(Path(__file__).with_name(f"{name}.py"), folder / f"ganger_{name}.py")
    return {"PYTHONPATH": str(folder), "PYTEST_ADDOPTS": f"-p ganger_{name}"}


def _tools(root: Path) -> dict[str, Any]:
    """The `[tool]` table of pyproject.toml."""
    try:
        tools = tomllib.loads(read_text(root, "pyproject.toml")).get("tool")
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"pyproject.toml is not valid TOML: {error}.") from None
    return tools if isinstance(tools, dict) else {}


def _mypy_has_targets(root: Path, table: object) -> bool:
    if isinstance(table, dict):
        return not {"files", "packages", "modules"}.isdisjoint(table)
    settings = read_text(root, "mypy.ini") + read_text(root, ".mypy.ini")
    return bool(re.search(r"^(files|packages|modules) *=", settings, re.MULTILINE))


def _needs_installing(module: str, files: frozenset[str]) -> bool:
    if "." in module:
        return False
    if f"src/{module}/__init__.py" in files:
        return True
    own = {part.removesuffix(".py") for path in files for part in path.split("/")[-2:]}
    # A near miss of a name that exists is a slip in the code.
    known = [*own, *(sys.stdlib_module_names - {module})]
    return not get_close_matches(module, known, n=1, cutoff=0.88)


TOOLCHAIN = Python()
