"""Python's scopes and imports."""

import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from tree_sitter import Node

from workers.graph.syntax import (
    OUTSIDE,
    Binding,
    Import,
    Module,
    Outside,
    Syntax,
    above,
    is_field,
    nearest,
    text_of,
)

_DEFINITIONS = ("function_definition", "class_definition", "lambda")
_PATTERNS = frozenset(
    "pattern_list tuple_pattern list_pattern list_splat_pattern dictionary_splat_pattern".split()  # noqa: SIM905
)
_PARAMETERS = frozenset({"typed_parameter", "default_parameter", "typed_default_parameter"})


class Python(Syntax):
    members = {"attribute": ("object", "attribute")}  # noqa: RUF012
    calls = {"call": "function"}  # noqa: RUF012
    wrappers = frozenset({"type", "parenthesized_expression", "await", "generic_type"})
    heritage = frozenset({"argument_list"})

    def binding(self, name: Node) -> Binding | None:
        parent = name.parent
        assert parent
        if parent.type in _DEFINITIONS and is_field(name, "name"):
            if parent.type == "class_definition":
                return Binding(name, _scope(parent), "class", parent.child_by_field_name("body"))
            returns = parent.child_by_field_name("return_type")
            return Binding(name, _scope(parent), "function", hint=returns, declared=True)
        if _is_captured(name, parent):
            return Binding(name, _scope(name))
        if parent.type in ("dotted_name", "aliased_import"):
            return _import_binding(name)
        target = name
        while target.parent and target.parent.type in _PATTERNS:
            target = target.parent
        return _parameter(name, target) or _assigned(name, target)

    def imported(self, name: Node) -> Import | Outside | None:
        dotted = name.parent
        if dotted is None or dotted.type != "dotted_name":
            return None
        statement = nearest(dotted, ("import_from_statement", "import_statement", "case_pattern"))
        if statement.type == "case_pattern":
            return None
        module = statement.child_by_field_name("module_name")
        is_member = module is not None and name.start_byte > module.end_byte
        return Import(text_of(module), text_of(name)) if is_member else OUTSIDE

    def is_label(self, name: Node) -> bool:
        return bool(
            name.parent and name.parent.type == "keyword_argument" and is_field(name, "name")
        )

    def sees(self, binding: Binding, use: Node) -> bool:
        owner = binding.scope.parent
        if owner is None or owner.type != "class_definition":
            return True
        since = binding.since or binding.name.end_byte
        return _scope(use) == binding.scope and use.start_byte >= since

    def unbound(self, path: str, root: Node, name: str) -> Iterable[Import]:
        stars = re.findall(r"^\s*from +([\w.]+) +import +\*", text_of(root), re.MULTILINE)
        return [Import(module, name) for module in reversed(stars)]

    def reexported(self, root: Node, name: str) -> Iterable[Import]:
        return self.unbound("", root, name)

    def module(self, path: str, spelling: str) -> Module | Outside | None:
        bare = spelling.lstrip(".")
        if dots := len(spelling) - len(bare):
            return self._at(posixpath.join(path, *[".."] * dots, *bare.split(".")))
        top, *rest = bare.split(".")
        roots = [
            root
            for root in self._roots.get(top, ())
            if path.startswith(f"{root}/") or top not in sys.stdlib_module_names
        ]
        # The nearest above the importer, else the shallowest.
        roots.sort(key=lambda root: -len(root) if path.startswith(f"{root}/") else len(root))
        found = (self._at(posixpath.join(root, top, *rest)) for root in roots)
        return next(filter(None, found), None) if roots else OUTSIDE

    def is_certain(self, path: str, spelling: str) -> bool:
        if not (top := spelling.partition(".")[0]):
            return True
        stems = [posixpath.join(root, top) for root in self._roots.get(top, ())]
        stems = [one for one in stems if (found := self._at(one)) and found.paths]
        stems = [one for one in stems if path.startswith(f"{one}/")] or stems
        if len(stems) != 1 or top in sys.stdlib_module_names:
            return False
        root, single = posixpath.dirname(stems[0]), f"{stems[0]}.py"
        # Beside `celery.py`, `import celery` may well mean the library that it sets up.
        if re.search(rf"(?m)^\s*(from|import) +{top}\b", self.project.text(single)):
            return False
        manifests = (posixpath.join(root, one) for one in ("pyproject.toml", "setup.py"))
        return (
            posixpath.basename(root) in ("", "src", "lib")
            or path.startswith(f"{root}/")
            or not self.project.paths.isdisjoint(manifests)
        )

    def submodule(self, module: Module, name: str) -> Module | None:
        return None if module.folder is None else self._at(posixpath.join(module.folder, name))

    def bases(self, binding: Binding) -> Iterable[Node]:
        listed = binding.name.parent and binding.name.parent.child_by_field_name("superclasses")
        found = [one for one in listed.named_children if one.type != "comment"] if listed else []
        return [
            one.child_by_field_name("value") or one
            for one in found
            if one.type != "keyword_argument"
        ]

    def receiver(self, node: Node) -> tuple[Node, bool] | None:
        if node.type == "call" and text_of(node.child_by_field_name("function")) == "super":
            name = nearest(node, ("class_definition",)).child_by_field_name("name")
            return (name, True) if name else None
        return None

    def _at(self, stem: str) -> Module | None:
        stem = posixpath.normpath(stem)
        if (start := posixpath.normpath(f"{stem}/__init__.py")) in self.project.paths:
            return Module((start,), stem)
        if f"{stem}.py" in self.project.paths:
            return Module((f"{stem}.py",))
        return Module((), stem) if stem in self._folders else None

    @cached_property
    def _folders(self) -> set[str]:
        found = {posixpath.dirname(path) for path in self.project.paths if path.endswith(".py")}
        return found | set(map(posixpath.dirname, found))

    @cached_property
    def _roots(self) -> dict[str, list[str]]:
        """For each top-level name, the folders that hold it and are no package themselves."""
        found = defaultdict(list)
        files = (path[:-3] for path in self.project.paths if path.endswith(".py"))
        for stem in sorted({*files, *self._folders}):
            root, name = posixpath.split(stem)
            if posixpath.join(root, "__init__.py") not in self.project.paths:
                found[name].append(root)
        return found


def _scope(node: Node) -> Node:
    """The body, or the module, in which a name here is bound."""
    inner = node
    for outer in above(node):
        if outer.type in _DEFINITIONS and is_field(inner, "body"):
            break
        inner = outer
    return inner


def _is_captured(name: Node, parent: Node) -> bool:
    """Whether a `case` pattern, or a tuple after `as`, binds it."""
    if parent.type == "dotted_name" and parent.named_child_count == 1 and parent.parent:
        return parent.parent.type in ("case_pattern", "keyword_pattern")
    if parent.type == "as_pattern":
        return name.prev_sibling is not None
    holders = (one for one in above(name) if one.type not in ("tuple", "list", "list_splat"))
    holder = next(holders)
    return parent.type == "splat_pattern" or (
        holder != parent and holder.type == "as_pattern_target"
    )


def _import_binding(name: Node) -> Binding | None:
    statement = nearest(name, ("import_from_statement", "import_statement"))
    clause, module = name.parent, statement.child_by_field_name("module_name")
    assert clause
    if clause.parent != statement or not is_field(clause, "name"):
        return None
    spelt = text_of(clause.child_by_field_name("name") or name)
    if clause.type == "dotted_name" and name != clause.named_children[0]:
        return None
    source = Import(text_of(module), spelt) if module else Import(spelt)
    return Binding(name, _scope(statement), "import", source=source)


def _parameter(name: Node, target: Node) -> Binding | None:
    holder = target.parent
    if holder and holder.type in _PARAMETERS and holder.named_children[0] == target:
        target, holder = holder, holder.parent
    if not (holder and holder.type.endswith("parameters") and (function := holder.parent)):
        return None
    hint, owner = target.child_by_field_name("type"), _scope(function).parent
    if owner and owner.type == "class_definition" and text_of(name) in ("self", "cls"):
        hint = owner.child_by_field_name("name")
    return Binding(name, function.child_by_field_name("body") or function, hint=hint, declared=True)


def _assigned(name: Node, target: Node) -> Binding | None:
    holder = target.parent
    if holder is None:
        return None
    if holder.type == "for_in_clause" and is_field(target, "left") and holder.parent:
        return Binding(name, holder.parent)
    binds = holder.type == "as_pattern_target" or (
        holder.type in ("assignment", "augmented_assignment", "for_statement", "named_expression")
        and (is_field(target, "left") or is_field(target, "name"))
    )
    scope = _scope(name) if binds else None
    shared = rf"\b(global|nonlocal) [\w, ]*\b{text_of(name)}\b"
    if scope is None or (scope.parent and re.search(shared, text_of(scope))):
        return None
    if holder.type != "assignment" or target != name:
        return Binding(name, scope)
    kind = holder.child_by_field_name("type")
    hint = kind or holder.child_by_field_name("right")
    return Binding(name, scope, hint=hint, declared=bool(kind), since=holder.end_byte)
