"""The project's own examples: scripts, code blocks in its documents, and docstrings."""

import ast
import re
import textwrap
from collections.abc import Iterable, Iterator

from workers.checks.protection import is_test_file
from workers.files.lines import read_text
from workers.review.proving.pair import Pair
from workers.review.proving.scripts import module_of
from workers.toolchains.python.census import parse_python

MAX_EXAMPLES = 12

_EXAMPLE = re.compile(r"(?i)(^|/)(examples?|demos?|samples?)/.*\.py$|\.(md|rst)$")
_HISTORY = re.compile(r"(?i)change|history|news|release|upgrad|migrat")
_FENCED = r"^[ \t]*```(?:python3?|py|pycon)[ \t]*\n(?P<fenced>(?:.*\n)*?)[ \t]*```"
_DIRECTIVE = (
    r"^(?P<indent>[ \t]*)(?:\.\. (?:code|code-block|sourcecode):: py\w*|(?!\.\.)\S.*::|::)[ \t]*\n"
    r"(?P<indented>(?:(?P=indent)[ \t]+.*\n|[ \t]*\n)+)"
)
_PROMPTED = r"(?P<prompted>^[ \t]*>>> .*\n(?:[ \t]*\.\.\..*\n)*)"
_BLOCK = re.compile(f"{_FENCED}|{_DIRECTIVE}|{_PROMPTED}", re.MULTILINE)


def find_examples(pair: Pair, names: Iterable[str]) -> dict[str, list[str]]:
    """The statements of each, by its file. One that the change rewrites is no longer a promise."""
    base, found = pair.base, {}
    changed = [one for one in pair.code if one.path.endswith(".py") and one.before and one.after]
    packages = {module_of(base.files, one.path)[1].partition(".")[0] for one in changed}
    for path in sorted(base.files - set(pair.paths)):
        if _EXAMPLE.search(path) and not (_HISTORY.search(path) or is_test_file(path)):
            text = read_text(base.root, path)
            if any(f"import {one}" in text or f"from {one}" in text for one in packages):
                found[path] = _statements([text] if path.endswith(".py") else _blocks(text))
    for edit in changed:
        old, new = (_statements(_docstrings(text or "")) for text in (edit.before, edit.after))
        if kept := [one for one in old if one in new]:
            found[edit.path] = [f"from {module_of(base.files, edit.path)[1]} import *", *kept]
    wanted = set(names)

    def mentions(path: str) -> int:
        return len(wanted.intersection(re.findall(r"\w+", "\n".join(found[path]))))

    best = sorted((path for path in found if found[path]), key=mentions, reverse=True)
    return {path: found[path] for path in best[:MAX_EXAMPLES]}


def _docstrings(text: str) -> Iterator[str]:
    for node in ast.walk(parse_python(text) or ast.Pass()):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield from _blocks(ast.get_docstring(node) or "")


def _blocks(text: str) -> Iterator[str]:
    for found in _BLOCK.finditer(f"{text}\n"):
        block = found["fenced"] or found["indented"] or found["prompted"] or ""
        if ">>> " in block:
            yield from re.split(r"(?m)^>>> ", _prompts(block))
        else:
            yield textwrap.dedent(re.sub(r"(?m)^[ \t]*:[\w-]+:.*", "", block))


def _prompts(block: str) -> str:
    typed = re.findall(r"(?m)^[ \t]*(>>> |\.\.\. )(.*)", block)
    return "\n".join(f">>> {line}" if prompt == ">>> " else line for prompt, line in typed)


def _statements(blocks: Iterable[str]) -> list[str]:
    modules = filter(None, map(parse_python, blocks))
    return [ast.unparse(statement) for module in modules for statement in module.body]
