"""Files that no longer parse. A parser may be older than the syntax, so one error is not enough."""

import ast
import json
import posixpath
import re
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import yaml
from tree_sitter import Node

from workers.checks.protection import is_test_file
from workers.graph.files import File
from workers.index.definitions import parse
from workers.index.languages import language_of
from workers.review.static.comparison import Edit
from workers.review.static.pruning import pruned

_BRACKETED = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".mts", ".cts", ".go", ".rs", ".java")
_TEMPLATE = re.compile(r"(?<!\$)\{\{ ?[\w.-]+.*\}\}|\{%|<%")
_NEWER_PYTHON = re.compile(
    r"""^\s*(lazy |type \w+|(async )?(def|class) \w+\[|except\*? [^(]*,)|\b[rR]?[tT][rR]?["']"""
    r"|[\[({]\*.* for |^\s*(\w+ *= *)?[%!]+\w"
)
# No version of Python takes these, though the lenient grammar does.
_NEVER_PYTHON = re.compile(
    r"follows (default|keyword|parameter with)|argument repeated|duplicate argument"
    r"|cannot assign to"
    r"|' outside |not properly in loop|__future__ imports must|for nonlocal|must be last"
)
_STRICT_JSON = ("package.json", "composer.json")
_JSON_EXTRAS = re.compile(r'("(?:\\.|[^"\\])*")|//.*|/\*(?s:.*?)\*/')
_CERTAIN_YAML = re.compile(
    r"while parsing a block|mapping values are not allowed"
    r"|could not find expected ':'|quoted scalar(?s:.*)unexpected end of stream"
)


class Break(NamedTuple):
    line: int
    message: str
    certain: bool = True
    parser: str = ""
    """A command that shows it, but for the path."""


def compiles(file: File, edit: Edit) -> bool:
    """Whether Python's compiler finds no fault where the file has changed."""
    try:
        _compile(pruned(file, edit.changed))
    except (SyntaxError, RecursionError, MemoryError, ValueError):
        return False
    return True


def _compile(source: str) -> None:
    with warnings.catch_warnings(action="ignore"):
        compile(source, "<change>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)


def new_break(edit: Edit) -> Break | None:
    if edit.after is None or not edit.diff.hunks:
        return None
    found = _first_break(edit.path, edit.after, edit.before or "")
    if found is None:
        return None
    if edit.before is not None and edit.before.strip():
        return None if _first_break(edit.path, edit.before) else found
    # A new file may be a template, or a test's input that is broken on purpose.
    is_input = is_test_file(edit.path) and not re.search("test|spec", posixpath.basename(edit.path))
    # Some programs run a file as the body of a function.
    is_input = is_input or found.message == "'return' outside function"
    is_data = edit.path.endswith((".json", ".toml", ".yml", ".yaml"))
    known = posixpath.basename(edit.path) in (*_STRICT_JSON, "pyproject.toml", "Cargo.toml")
    if is_input or (_TEMPLATE.search(edit.after) and not edit.path.endswith("x")):
        return None
    return None if is_data and not (known or edit.path.startswith(".github/")) else found


def _first_break(path: str, text: str, before: str = "") -> Break | None:
    try:
        if path.endswith(".py"):
            return _python(path, text)
        if path.endswith(".json"):
            return _json(path, text)
        if path.endswith(".toml"):
            return _toml(text)
        if path.endswith((".yml", ".yaml")):
            return _yaml(text)
    except (RecursionError, MemoryError, ValueError):
        return Break(1, "too deep or too large to parse", certain=False)
    return _brackets(path, text, before) if path.endswith(_BRACKETED) else None


def _tree(path: str, text: str) -> Node:
    language = language_of(path)
    assert language
    return parse(language, text.encode(errors="replace"))


def _python(path: str, text: str) -> Break | None:
    try:
        _compile(text)
    except SyntaxError as error:
        line = error.lineno or 1
        near = "".join(text.split("\n")[line - 1 : line])
        is_plain = isinstance(error, IndentationError) or _NEVER_PYTHON.search(error.msg)
        agreed = bool(is_plain) or _tree(path, text).has_error
        certain = agreed and not (_NEWER_PYTHON.search(near) or "f-string" in error.msg)
        return Break(line, error.msg, certain, "python -m py_compile")
    return None


def _json(path: str, text: str) -> Break | None:
    if posixpath.basename(path) not in _STRICT_JSON:
        # Many tools allow comments and trailing commas.
        text = _JSON_EXTRAS.sub(lambda one: one[1] or "\n" * one[0].count("\n"), text)
        text = re.sub(r",(?=\s*[\]}])", "", text)
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        is_template = _TEMPLATE.search(_JSON_EXTRAS.sub("", text))
        certain = bool(text.strip()) and error.msg != "Extra data" and not is_template
        return Break(error.lineno, error.msg, certain, "python -m json.tool")
    return None


def _toml(text: str) -> Break | None:
    try:
        tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"at line (\d+)", str(error))
        line = int(place[1]) if place else text.count("\n")
        # TOML 1.1 has more escapes, shorter times, and inline tables over several lines.
        newer = re.search(r"\{|\\[ex]|\d:\d\d", "".join(text.split("\n")[line - 1 : line]))
        return Break(line, str(error).partition(" (at ")[0], not (newer or _TEMPLATE.search(text)))
    return None


def _yaml(text: str) -> Break | None:
    try:
        for _ in yaml.parse(text, yaml.SafeLoader):
            pass
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        certain = bool(_CERTAIN_YAML.search(str(error))) and not re.search(
            r"(?<!\$)\{\{|\{%|<%", text
        )
        return Break(line, error.problem or "not YAML", certain)
    except yaml.YAMLError:
        return Break(1, "not YAML", certain=False)
    return None


def _brackets(path: str, text: str, before: str) -> Break | None:
    """Certain only if a bracket is unmatched, by the tokens and by the bare characters alike."""
    root = _tree(path, text)
    if not root.has_error:
        return None
    nodes = list(_walk(root))
    tokens = Counter(one.type[-1] for one in nodes if _is_bracket(one))
    wrong = next((one for one in nodes if one.is_error or one.is_missing), root)
    for left, right in ("{}", "()", "[]"):
        surplus = tokens[left] - tokens[right]
        # Strings and comments may hold unmatched ones, and then they did so before.
        bare, earlier = (one.count(left) - one.count(right) for one in (text, before))
        if surplus and surplus in (bare, bare - earlier):
            said = f"a `{left}` is never closed" if surplus > 0 else f"a `{right}` closes nothing"
            return Break(wrong.start_point[0] + 1, said)
    return Break(wrong.start_point[0] + 1, "unknown syntax", certain=False)


def _is_bracket(node: Node) -> bool:
    return not node.is_missing and node.type in ("{", "}", "(", ")", "[", "]", "${")


def _walk(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.children)
