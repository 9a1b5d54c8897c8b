"""Python names that are used before anything sets them, by pyflakes less its known mistakes."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from pyflakes import messages
from pyflakes.checker import Checker

from workers.graph.files import File
from workers.graph.syntax import above, text_of
from workers.review.static.comparison import Comparison, Edit, Version
from workers.review.static.guards import is_guarded
from workers.review.static.making import makes_names
from workers.review.static.pruning import pruned
from workers.toolchains.python.census import parse_python

_NEIGHBOURS = 3
_NEWER = frozenset({"PythonFinalizationError", "ImportCycleError", "frozendict", "sentinel"})
# Of Python 2, and of the programs that run a file with names of their own.
_SUPPLIED = frozenset(
    "unicode basestring long xrange raw_input unichr reload cmp file buffer execfile intern reduce "  # noqa: SIM905
    "reveal_type reveal_locals _ gettext ngettext get_ipython display get_config c tags spark sc "
    "dbutils snakemake profile Import Export Return env".split()
)
_NOQA = re.compile(r"noqa(?!: *(?![^#]*F82)[A-Z])")
_GIVEN_NAMES = re.compile(
    r"builtins?(__)?[.,\[]|execfile\(|(flake8|ruff): *noqa|disable=.*undefined-variable|# MAGIC"
)
_PUT_IN_BUILTINS = (
    r"""builtins?_*(\.NAME *=|[\w.]*[,\[] *['"]NAME['"])|builtins *=[^=]{0,200}\bNAME\b"""
)


class _Unset(NamedTuple):
    line: int
    column: int
    name: str


def unset_names(comparison: Comparison, edit: Edit, new: File) -> Iterator[tuple[int, str]]:
    """Each one's first line and name."""
    old = comparison.before.resolver.file(edit.diff.old_path)
    lost = _globals_on(old, edit.removed) if old and old.syntax else set()
    found = [one for one in _undefined(new, lost, edit.changed) if one.name not in _NEWER]
    if not found or _GIVEN_NAMES.search(new.text) or makes_names(new):
        return
    reported = set()
    for one in sorted(found):
        if one.name not in reported and _is_certain(new, one):
            reported.add(one.name)
            if _is_new(comparison, edit, one.name):
                yield one.line, one.name


def _globals_on(file: File, lines: Iterable[int]) -> set[str]:
    """The names that these lines bind for the whole module."""
    assert file.syntax
    bindings = (file.syntax.binding(name) for line in lines for name in file.names_on(line))
    return {text_of(one.name) for one in bindings if one and one.scope == file.root}


def _undefined(file: File, words: set[str], lines: Collection[int] = ()) -> list[_Unset]:
    """To save time, pyflakes is given only the functions that hold one of these words or lines."""
    kept = set(lines)
    for word in filter(file.text.__contains__, ("global", *words)):
        alone = re.compile(rf"{word}(?<![\w.]{word})\b")
        kept.update(at for at, one in enumerate(file.lines, 1) if word in one and alone.search(one))
    if (module := parse_python(pruned(file, kept))) is None:
        return []
    try:
        found = Checker(module).messages
    except RecursionError:
        return []
    kinds = messages.UndefinedName, messages.UndefinedLocal
    return [_Unset(m.lineno, m.col, m.message_args[0]) for m in found if isinstance(m, kinds)]


def _is_certain(file: File, unset: _Unset) -> bool:
    line, column, name = unset
    node = file.root.named_descendant_for_point_range((line - 1, column), (line - 1, column + 1))
    if node is None or text_of(node) != name or name.startswith("__") or is_guarded(file, node):
        return False
    if _NOQA.search(file.lines[line - 1]):
        return False
    if re.search(rf"\b(del|global|nonlocal|except .* as) [\w, ]*\b{name}\b", file.text):
        return False
    outer = list(above(node))
    # Only a signature's annotations are sure to be evaluated, and not even those in every file.
    annotation = next((one for one in reversed(outer) if one.type == "type"), None)
    is_variables = annotation and annotation.parent and annotation.parent.type == "assignment"
    if annotation and (is_variables or "import annotations" in file.text):
        return False
    if not any(one.scope in outer for one in file.bindings(name)):
        return True
    # An earlier turn of a loop may have set it, and annotations may be read late.
    return not any(one.type in ("for_statement", "while_statement", "type") for one in outer)


def _is_new(comparison: Comparison, edit: Edit, name: str) -> bool:
    """False also where the name may be put in from outside the file."""
    before, after = comparison.before, comparison.after
    old = before.resolver.file(edit.diff.old_path)
    if old is None or (edit.diff.status != "added" and edit.before is None):
        return False
    if _is_inner_module(after, edit.path, name) or _is_installed(after, name):
        return False
    if name in _SUPPLIED and not old.bindings(name):
        return False
    givers = map(after.text, after.holding([name], comparison.about_builtins))
    if any(re.search(_PUT_IN_BUILTINS.replace("NAME", name), one) for one in givers):
        return False
    if bindings := old.bindings(name):
        was_global = any(one.scope == old.root for one in bindings)
        new = after.resolver.file(edit.path)
        return bool(was_global and new and not new.bindings(name)) or not _lacks(old, name)
    # A file that was given names from outside may be given more.
    if _undefined(old, set(), range(len(old.lines) + 1)):
        return False
    # Code that is moved brings its old faults with it, and a file's like may do without it too.
    moved = (one for one in comparison.edits if any(name in t for t in one.removed.values()))
    holders = list(before.holding([name], sorted(p for p in before.paths if p.endswith(".py"))))
    others = [*(one.diff.old_path for one in moved), *holders[:_NEIGHBOURS]]
    return not any(_lacks(before.resolver.file(one), name) for one in others if one in holders)


def _is_inner_module(version: Version, path: str, name: str) -> bool:
    """A package has each of its modules by name, once anything has imported from it."""
    inner = (path.replace("__init__", one) for one in (name, f"{name}/__init__"))
    return path.endswith("__init__.py") and not version.paths.isdisjoint(inner)


def _is_installed(version: Version, name: str) -> bool:
    """By gettext, among the builtins."""
    paths = (one for one in version.paths if one.endswith(".py"))
    users = version.holding(["gettext"], paths) if name in ("_", "gettext", "ngettext") else ()
    return any("install(" in version.text(one) for one in users)


def _lacks(file: File | None, name: str) -> bool:
    return file is not None and any(one.name == name for one in _undefined(file, {name}))
