"""The tests that files hold, found by reading them: for tests that a run could not reach."""

import ast
import re
import warnings
from collections.abc import Iterator

Function = ast.FunctionDef | ast.AsyncFunctionDef

_SKIPS = re.compile(r"skip|xfail|expectedFailure", re.IGNORECASE)
_MODULE_SKIPS = re.compile(r"importorskip|allow_module_level|SkipTest|pytestmark.*(skip|xfail)")
_MARK = re.compile(r"\bmark\.(\w+)")
_SHAPING_MARKS = frozenset({"parametrize", "usefixtures", "filterwarnings", "timeout", "asyncio"})


def parse_python(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def python_functions(module: ast.Module) -> dict[str, tuple[Function, list[ast.ClassDef]]]:
    """Each function that could be a test, by the part of its id that follows the path."""
    return {
        "::".join(one.name for one in (*classes, function)): (function, classes)
        for function, classes in _functions(module.body, [])
    }


def python_tests(path: str, text: str) -> dict[str, bool]:
    """The ids of the file's tests by the default naming rules, and whether each may be skipped."""
    module = parse_python(text)
    if module is None:
        return {}
    whole = any(_MODULE_SKIPS.search(ast.unparse(one)) for one in _statements(module.body))
    return {
        f"{path}::{name}": whole or _may_skip(function, classes)
        for name, (function, classes) in python_functions(module).items()
        if function.name.startswith("test") and all(map(_is_test_class, classes))
    }


def skip_reasons(text: str) -> set[str]:
    """The words that a Python file passes to anything that skips a test."""
    module = parse_python(text) if _SKIPS.search(text) else None
    return {
        node.value
        for call in (ast.walk(module) if module else ())
        if isinstance(call, ast.Call) and _SKIPS.search(ast.unparse(call.func))
        for node in ast.walk(call)
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and len(node.value) > 2
    }


def skeleton(text: str) -> str:
    """The same tests with the same marks, but empty, so that the file loads whatever the code does.

    Running a check on skeletons shows which tests it selects.
    """
    module = parse_python(text)
    if module is None:
        return text
    outline = "\n".join(_outline(module.body, ""))
    return f"import unittest{', pytest' if 'pytest.mark' in outline else ''}\n{outline}\n"


def forgiving(text: str) -> str:
    """A conftest that does as much as it can, even though some of its imports fail."""
    module = parse_python(text)
    if module is None:
        return text
    swallow = ast.ExceptHandler(None, None, [ast.Pass()])
    module.body = [
        one
        if isinstance(one, ast.ImportFrom) and one.module == "__future__"
        else ast.Try([one], [swallow], [], [])
        for one in module.body
        if not (isinstance(one, ast.Expr) and isinstance(one.value, ast.Constant))
    ]
    return ast.unparse(module)


def doomed(text: str, name: str) -> str | None:
    """The file, with that test made to fail."""
    module = parse_python(text)
    found = python_functions(module).get(name) if module else None
    if module is None or found is None or not found[0].name.startswith("test"):
        return None
    # Any other decorator might expect the failure.
    if not all("mark." in ast.unparse(one) for one in found[0].decorator_list):
        return None
    found[0].body[:0] = ast.parse("assert False").body
    return ast.unparse(module)


def _functions(
    body: list[ast.stmt], classes: list[ast.ClassDef]
) -> Iterator[tuple[Function, list[ast.ClassDef]]]:
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node.body, [*classes, node])
        elif isinstance(node, Function) and not _is_fixture(node):
            yield node, classes


def _statements(body: list[ast.stmt]) -> list[ast.stmt]:
    return [one for one in body if not isinstance(one, Function | ast.ClassDef)]


def _decorations(node: Function | ast.ClassDef) -> str:
    return " ".join(map(ast.unparse, node.decorator_list))


def _is_fixture(node: Function | ast.ClassDef) -> bool:
    """By the decorator's own name, since a test's parameters may mention a fixture."""
    return any(
        ast.unparse(one).partition("(")[0].endswith("fixture") for one in node.decorator_list
    )


def _is_case(node: ast.ClassDef) -> bool:
    return any(ast.unparse(base).endswith("TestCase") for base in node.bases)


def _is_test_class(node: ast.ClassDef) -> bool:
    return node.name.startswith("Test") or _is_case(node)


def _may_skip(function: Function, classes: list[ast.ClassDef]) -> bool:
    calls = (one.func for one in ast.walk(function) if isinstance(one, ast.Call))
    around = (ast.unparse(one) for owner in classes for one in _statements(owner.body))
    said = [*map(_decorations, (function, *classes)), *map(ast.unparse, calls), *around]
    return any(map(_SKIPS.search, said))


def _marks(text: str) -> list[str]:
    names = dict.fromkeys(_MARK.findall(text))
    return [f"pytest.mark.{n}" for n in names if n not in _SHAPING_MARKS and not _SKIPS.match(n)]


def _outline(body: list[ast.stmt], indent: str) -> Iterator[str]:
    for node in body:
        if isinstance(node, Function | ast.ClassDef) and not _is_fixture(node):
            yield from (f"{indent}@{mark}" for mark in _marks(_decorations(node)))
            if isinstance(node, ast.ClassDef):
                yield f"{indent}class {node.name}({'unittest.TestCase' * _is_case(node)}):"
                yield from (f"{indent}    pass", *_outline(node.body, indent + "    "))
            else:
                name = node.name if node.name.lower().startswith(("test", "__init__")) else "_"
                yield f"{indent}def {name}({'self' if indent else ''}): pass"
        elif (text := ast.unparse(node)).startswith("pytestmark"):
            yield f"{indent}pytestmark = [{', '.join(_marks(text))}]"
        elif text == "__test__ = False":
            yield indent + text
