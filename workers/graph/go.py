"""Go's scopes and packages."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from tree_sitter import Node

from workers.graph.syntax import (
    OUTSIDE,
    Binding,
    Import,
    Module,
    Outside,
    Syntax,
    is_field,
    nearest,
    text_of,
)

_BLOCKS = frozenset(
    "block if_statement for_statement expression_switch_statement type_switch_statement "  # noqa: SIM905
    "expression_case type_case default_case communication_case".split()
)
_FUNCTIONS = (
    "function_declaration",
    "method_declaration",
    "func_literal",
    "function_type",
    "method_elem",
    "type_spec",
)
_PACKAGE = re.compile(r"^package (\w+)", re.MULTILINE)
_IMPORT = re.compile(r'^(?:import)?\s*(?:([\w.]+) +)?"([^"\s]+)"', re.MULTILINE)


class Go(Syntax):
    names = frozenset({"identifier", "type_identifier", "field_identifier", "package_identifier"})
    members = {  # noqa: RUF012
        "selector_expression": ("operand", "field"),
        "qualified_type": ("package", "name"),
    }
    calls = {"call_expression": "function"}  # noqa: RUF012
    wrappers = frozenset(
        "pointer_type generic_type parenthesized_expression composite_literal unary_expression "  # noqa: SIM905
        "expression_list".split()
    )

    shallowest_base_wins = True
    labels_may_be_constants = True

    def binding(self, name: Node) -> Binding | None:
        parent = name.parent
        assert parent
        if not is_field(name, "name"):
            return _short_variable(name, parent)
        field, scope = parent.child_by_field_name, nearest(parent, _BLOCKS)
        if parent.type in ("function_declaration", "method_declaration"):
            owner = re.search(r"(\w+)(?:\[.*\])?\s*\)$", text_of(field("receiver")))
            result = field("result")
            if result and result.type == "parameter_list" and result.named_children:
                result = result.named_children[0].child_by_field_name("type")
            of = owner[1] if owner else ""
            return Binding(
                name, scope, "function", hint=result, declared=True, owner=of, lexical=not of
            )
        if parent.type in ("type_spec", "type_alias"):
            return Binding(name, scope, "class", field("type"))
        if parent.type in ("field_declaration", "method_elem"):
            holder = nearest(parent, ("struct_type", "interface_type"))
            return Binding(
                name, holder, hint=field("type") or field("result"), declared=True, lexical=False
            )
        if parent.type.endswith("parameter_declaration"):
            return Binding(
                name,
                nearest(parent, _FUNCTIONS),
                hint=field("type"),
                declared=True,
                since=parent.end_byte,
            )
        if parent.type in ("var_spec", "const_spec"):
            alone = len(parent.children_by_field_name("name")) == 1
            hint = field("type") or (field("value") if alone else None)
            return Binding(
                name, scope, hint=hint, declared=True, since=parent.end_byte * bool(scope.parent)
            )
        return None

    def is_label(self, name: Node) -> bool:
        """The key in a literal may be a field or a constant. That of a map is the latter."""
        element = name.parent
        if not (element and element.type == "literal_element" and is_field(element, "key")):
            return False
        literal = nearest(element, ("literal_value",)).parent
        kind = literal.child_by_field_name("type") if literal else None
        return not text_of(kind).startswith(("map[", "["))

    def unbound(self, path: str, root: Node, name: str) -> Iterator[Import | Module]:
        heads = (text_of(one) for one in root.named_children if one.type == "import_declaration")
        for alias, spelling in _IMPORT.findall("\n".join(heads)):
            if alias == ".":
                yield Import(spelling, name)
            elif name == (alias or re.sub(r"[/.]v\d+$", "", spelling).rpartition("/")[2]):
                yield Import(spelling)
        yield Module(tuple(self.relatives(path, root)))

    def relatives(self, path: str, root: Node) -> Iterable[str]:
        package = self._package(path)
        beside = self._files[posixpath.dirname(path)]
        return [one for one in beside if one != path and self._package(one) == package]

    def module(self, path: str, spelling: str) -> Module | Outside | None:
        for module, folder in self._modules:
            if f"{spelling}/".startswith(f"{module}/"):
                files = self._files[f"{folder}{spelling.removeprefix(module)}".strip("/")]
                return Module(tuple(one for one in files if not one.endswith("_test.go")))
        return OUTSIDE if self._modules or "." not in spelling else None

    def is_certain(self, path: str, spelling: str) -> bool:
        """Another module of the repository may be required at a release."""
        theirs = (folder for name, folder in self._modules if f"{spelling}/".startswith(f"{name}/"))
        ours = (folder for _, folder in self._modules if path.startswith(f"{folder}/"))
        return next(theirs, None) == max(ours, key=len, default="")

    def bases(self, binding: Binding) -> Iterator[Node]:
        body = binding.body
        listed = body.named_children[0] if body and body.type == "struct_type" else body
        for one in listed.named_children if listed else ():
            embedded = one.type == "field_declaration" and not one.child_by_field_name("name")
            if embedded or one.type == "type_elem":
                yield one.named_children[0]

    def _package(self, path: str) -> str:
        found = _PACKAGE.search(self.project.text(path))
        return found[1] if found else ""

    @cached_property
    def _files(self) -> defaultdict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(one for one in self.project.paths if one.endswith(".go")):
            found[posixpath.dirname(path)].append(path)
        return found

    @cached_property
    def _modules(self) -> list[tuple[str, str]]:
        """The longest name first."""
        files = (one for one in self.project.paths if posixpath.basename(one) == "go.mod")
        found = [
            (name, posixpath.dirname(one))
            for one in files
            for name in re.findall(r"^module +(\S+)", self.project.text(one), re.MULTILINE)
        ]
        return sorted(found, reverse=True)


def _short_variable(name: Node, listed: Node) -> Binding | None:
    holder = listed.parent
    if listed.type != "expression_list" or holder is None:
        return None
    if holder.type == "type_switch_statement" and is_field(listed, "alias"):
        return Binding(name, holder)
    if not (is_field(listed, "left") and any(one.type == ":=" for one in holder.children)):
        return None
    first = holder.type == "short_var_declaration" and listed.named_children[0] == name
    hint = holder.child_by_field_name("right") if first else None
    return Binding(name, nearest(holder, _BLOCKS), hint=hint, declared=True, since=holder.end_byte)
