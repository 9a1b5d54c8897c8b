"""Python names that are used before anything sets them, by pyflakes less its known mistakes."""

import ast
import re
import sys
from collections.abc import Iterator

from pyflakes import messages
from pyflakes.checker import Checker

from workers.graph.files import File
from workers.graph.syntax import above, text_of
from workers.index.languages import language_of
from workers.review.static.comparison import Comparison, Edit
from workers.review.static.guards import is_guarded
from workers.toolchains.python.census import parse_python

# Of other versions of Python, and of the programs that run a file with names of their own.
_SUPPLIED = frozenset(
    "unicode basestring long xrange raw_input unichr reload cmp file buffer execfile intern reduce "  # noqa: SIM905
    "PythonFinalizationError ImportCycleError frozendict sentinel reveal_type reveal_locals _ "
    "gettext ngettext get_ipython display get_config c tags spark sc dbutils snakemake profile "
    "Import Export Return env".split()
)
_MAKES_NAMES = re.compile(
    r"\b(globals|exec|execfile)\(|\b(locals|vars)\(\)[.\[]|\bsys\.modules\b|\bglobal_enum\b"
    r"|\b(__)?builtins?(__)?[.,\[]|(flake8|ruff): *noqa|disable=.*undefined-variable|^# MAGIC",
    re.MULTILINE,
)
_PUT_IN_BUILTINS = (
    r"""builtins?_*(\.NAME *=|[\w.]*[,\[] *['"]NAME['"])|builtins *=[^=]{0,200}\bNAME\b"""
)


def unset_names(comparison: Comparison, edit: Edit) -> Iterator[tuple[int, str]]:
    """Each one's first line and name."""
    language = language_of(edit.path)
    if not (edit.path.endswith(".py") and edit.after and edit.diff.hunks and language):
        return
    lost = set(re.findall(r"\w+", "\n".join(_binding_lines(edit))))
    changed = {line.new for line in edit.diff.lines() if line.sign != " "}
    found = _undefined(edit.after, edit.path, changed, lost)
    if not found or _MAKES_NAMES.search(edit.after):
        return
    before = _undefined(edit.before, edit.path) if edit.before else []
    # A file that was given names from outside may be given more.
    if found is None or before is None or (edit.before is None and edit.diff.status != "added"):
        return
    known, file = {name for *_, name in before}, File(edit.path, edit.after, language, None)
    for line, column, name in sorted(found):
        was_bound = _is_bound(edit.before or "", name)
        if name in known or name in _SUPPLIED or (before and not was_bound):
            continue
        if _is_certain(file, line, column, name) and not _is_supplied(
            comparison, edit, name, was_bound
        ):
            known.add(name)
            yield line, name


def _binding_lines(edit: Edit) -> Iterator[str]:
    """Removed lines, less those that plainly bind nothing beyond a function."""
    for text in edit.removed.values():
        is_nested = text.startswith(" " * 8) and not re.match(r"[\w\s,]*$", text)
        yield "" if is_nested and "import" not in text else re.sub(r"(def \w+|=).*", r"\1", text)


def _undefined(
    text: str, path: str, changed: set[int] | None = None, lost: set[str] | None = None
) -> list[tuple[int, int, str]] | None:
    """With `changed`, pyflakes is spared the functions that the change cannot have affected."""
    module = parse_python(text)
    if module is None:
        return None
    if changed is not None:
        _empty_functions(module.body, text.split("\n"), changed, {"global", *(lost or ())})
    try:
        found = Checker(module, path).messages
    except RecursionError:
        return None
    kinds = messages.UndefinedName, messages.UndefinedLocal
    return [(one.lineno, one.col, one.message_args[0]) for one in found if isinstance(one, kinds)]


def _empty_functions(
    body: list[ast.stmt], lines: list[str], changed: set[int], words: set[str]
) -> None:
    for node in body:
        if isinstance(node, ast.ClassDef):
            _empty_functions(node.body, lines, changed, words)
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            first, last = node.lineno, node.end_lineno or node.lineno
            used = re.findall(r"(?<![\w.])\w+", "\n".join(lines[first - 1 : last]))
            if changed.isdisjoint(range(first, last + 2)) and words.isdisjoint(used):
                node.body = [ast.copy_location(ast.Pass(), node)]


def _is_bound(text: str, name: str) -> bool:
    module = parse_python(text) if name in text else None
    return any(
        (isinstance(one, ast.Name) and one.id == name and isinstance(one.ctx, ast.Store))
        or name in (getattr(one, field, None) for field in ("name", "asname"))
        or (isinstance(one, ast.arg) and one.arg == name)
        or (isinstance(one, ast.alias) and one.name.startswith(f"{name}."))
        for one in (ast.walk(module) if module else ())
    )


def _is_certain(file: File, line: int, column: int, name: str) -> bool:
    node = file.root.named_descendant_for_point_range((line - 1, column), (line - 1, column + 1))
    if node is None or text_of(node) != name or is_guarded(file, node):
        return False
    outer = {one.type for one in above(node)}
    if not _is_bound(file.text, name):
        return not (name.startswith("__") or ("string" in outer and "interpolation" not in outer))
    # An earlier turn of a loop may have set it, and annotations may be read late.
    if outer & {"for_statement", "while_statement", "type"}:
        return False
    return not re.search(rf"\b(del|global|nonlocal|except .* as) [\w, ]*\b{name}\b", file.text)


def _is_supplied(comparison: Comparison, edit: Edit, name: str, was_bound: bool) -> bool:
    """Whether the project puts it among the builtins, or another file does without it too."""
    after = comparison.after
    paths = sorted(one for one in after.paths if one.endswith((".py", ".toml", ".cfg", ".flake8")))
    holders = [one for one in after.holding([name], paths) if one != edit.path]
    if any(re.search(_PUT_IN_BUILTINS.replace("NAME", name), after.text(one)) for one in holders):
        return True
    if was_bound or name in sys.stdlib_module_names:
        return False
    # Code that is moved from a file brings its old faults with it.
    origins = [
        one.diff.old_path
        for one in comparison.edits
        if any(name in t for t in one.removed.values())
    ]
    texts = map(
        comparison.before.text, [one for one in (*origins, *holders[:5]) if one.endswith(".py")]
    )
    return any(name == one[2] for text in texts for one in _undefined(text, "") or ())
