"""JavaScript's and TypeScript's scopes and imports."""

import json
import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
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


def _kinds(words: str) -> frozenset[str]:
    return frozenset(words.split())


_BLOCKS = _kinds("statement_block for_statement for_in_statement switch_body catch_clause")
_CLASSES = _kinds("class_declaration abstract_class_declaration class interface_declaration")
_TYPES = _CLASSES | _kinds("enum_declaration internal_module type_alias_declaration")
_FUNCTIONS = _kinds("function_declaration generator_function_declaration function_signature")
_CALLABLES = _FUNCTIONS | _kinds(
    "function_expression generator_function arrow_function method_definition"
)
_MEMBERS = _kinds(
    "method_definition method_signature abstract_method_signature public_field_definition "
    "field_definition property_signature"
)
_PATTERNS = _kinds("object_pattern array_pattern rest_pattern")
_PATTERN_FIELDS = {
    "pair_pattern": "value",
    "assignment_pattern": "left",
    "object_assignment_pattern": "left",
    "required_parameter": "pattern",
    "optional_parameter": "pattern",
}
_REQUIRED = re.compile(r"""(?:require|await import)\(['"]([^'"]*)['"]\)(?:\.(\w+))?""")
_BASE_URL = re.compile(r'^\s*"baseUrl": *"([^"]*)"', re.MULTILINE)
_ALIAS = re.compile(r'"([^"*\s]+)\*": *\[([^]]*)\]')
_ENDINGS = (".ts", ".tsx", ".d.ts", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts")


class Script(Syntax):
    names = _kinds(
        "identifier type_identifier property_identifier private_property_identifier "
        "shorthand_property_identifier shorthand_property_identifier_pattern"
    )
    members = {  # noqa: RUF012
        "member_expression": ("object", "property"),
        "nested_type_identifier": ("module", "name"),
    }
    calls = {"call_expression": "function", "new_expression": "constructor"}  # noqa: RUF012
    wrappers = _kinds("type_annotation generic_type parenthesized_expression non_null_expression")
    heritage = _kinds("class_heritage extends_clause implements_clause extends_type_clause")

    def binding(self, name: Node) -> Binding | None:
        parent = name.parent
        assert parent
        field = parent.child_by_field_name
        if name in (field("name"), field("property")) and parent.parent:
            if parent.type in _TYPES:
                scope = parent if parent.type == "class" else nearest(parent, _BLOCKS)
                return Binding(name, scope, "class", field("body") or field("value"))
            if parent.type in _FUNCTIONS or parent.type == "function_expression":
                scope = nearest(parent, _BLOCKS) if parent.type in _FUNCTIONS else parent
                return Binding(name, scope, "function", hint=field("return_type"), declared=True)
            if parent.type in _MEMBERS:
                hint = field("return_type") or field("type") or field("value")
                return Binding(name, parent.parent, hint=hint, declared=True, lexical=False)
            if parent.type == "type_parameter":
                return Binding(name, parent.parent.parent or parent)
        if parent.type == "pair" and is_field(name, "key") and parent.parent:
            return Binding(name, parent.parent, hint=field("value"), lexical=False)
        return _import_binding(name, parent) or _variable(name)

    def imported(self, name: Node) -> Import | Outside | None:
        parent = name.parent
        if parent and parent.type == "pair_pattern" and is_field(name, "key"):
            holder = parent.parent and parent.parent.parent
            value = holder.child_by_field_name("value") if holder else None
            required = _REQUIRED.fullmatch(text_of(value))
            return Import(required[1], text_of(name)) if required and not required[2] else None
        if parent is None or parent.type not in ("import_specifier", "export_specifier"):
            return None
        module = _module_of(parent)
        return Import(module, text_of(name)) if module else None

    def is_label(self, name: Node) -> bool:
        return name.type in ("property_identifier", "shorthand_property_identifier_pattern")

    def reexported(self, root: Node, name: str) -> Iterator[Import | Node]:
        if name == "default" and (whole := self.whole(root)):
            yield whole
        for statement in (one for one in root.named_children if one.type == "export_statement"):
            words = {one.type for one in statement.children}
            if name == "default" and "default" in words:
                last = statement.named_children[-1]
                yield last.child_by_field_name("name") or last
            elif name == "default" and "export_clause" in words:
                clause = next(one for one in statement.children if one.type == "export_clause")
                listed = (one for one in clause.named_children if text_of(one).endswith(" default"))
                yield from (one.children[0] for one in listed)
            elif "*" in words and name != "default":
                yield Import(text_of(statement.child_by_field_name("source"))[1:-1], name)

    def whole(self, root: Node) -> Import | Node | None:
        for statement in reversed(root.named_children):
            value = statement.named_child(0) if statement.type == "expression_statement" else None
            targets = []
            while value and value.type == "assignment_expression":
                targets.append(text_of(value.child_by_field_name("left")))
                value = value.child_by_field_name("right")
            if value and "module.exports" in targets:
                if required := _REQUIRED.fullmatch(text_of(value)):
                    return Import(required[1], required[2] or "")
                return value.child_by_field_name("name") or value
        return None

    def module(self, path: str, spelling: str) -> Module | Outside | None:
        if spelling.startswith("."):
            # These name a folder, even if a file of its name lies beside it.
            index = ["index"] * (posixpath.basename(spelling) in ("", ".", ".."))
            return self._at(posixpath.join(posixpath.dirname(path), spelling, *index))
        for package, folder in self._packages.items():
            if f"{spelling}/".startswith(f"{package}/"):
                rest = spelling.removeprefix(package)
                return self._at(f"{folder}/src{rest}") or self._at(f"{folder}{rest}")
        if found := next(filter(None, map(self._at, self.aliased(path, spelling))), None):
            return found
        # Anything else may be an alias that a bundler's settings define.
        return OUTSIDE if spelling.startswith("node:") or self._is_dependency(spelling) else None

    def aliased(self, path: str, spelling: str) -> list[str]:
        """Where the nearest settings' `paths` lead, or else the custom for `@/` and `~/`."""
        for home in self._homes(path):
            settings = (posixpath.normpath(f"{home}/{one}sconfig.json") for one in "tj")
            text = "".join(self.project.text(one) for one in settings if one in self.project.paths)
            base = posixpath.join(home, *_BASE_URL.findall(text)[:1])
            for prefix, targets in sorted(_ALIAS.findall(text), reverse=True):
                if spelling.startswith(prefix):
                    rest = spelling.removeprefix(prefix)
                    starts = re.findall(r'"([^"*]*)\*"', targets)
                    return [posixpath.join(base, one + rest) for one in starts]
        is_custom = spelling.startswith(("@/", "~/"))
        return [f"{home}/src/{spelling[2:]}" for home in self._homes(path) if is_custom]

    def is_certain(self, path: str, spelling: str) -> bool:
        """A package that asks for a release of its neighbour may not get the one beside it."""
        name = "/".join(spelling.split("/")[: 1 + spelling.startswith("@")])
        released = re.compile(rf'"{re.escape(name)}": *"(?!workspace:|file:|link:|\*")')
        manifests = (posixpath.normpath(f"{one}/package.json") for one in self._homes(path))
        return name.startswith(".") or not any(
            released.search(self._manifests[m]) for m in manifests
        )

    def bases(self, binding: Binding) -> Iterable[Node]:
        waiting, found = [binding.name.parent], []
        while waiting:
            holder = waiting.pop()
            for child in holder.named_children if holder else ():
                if child.type in self.heritage:
                    waiting.append(child)
                elif holder and holder.type in self.heritage and child.type != "type_arguments":
                    found.append(child)
        return found

    def receiver(self, node: Node) -> tuple[Node, bool] | None:
        for outer in above(node) if node.type in ("this", "super") else ():
            if outer.type in _FUNCTIONS | {"function_expression", "object"}:
                return None
            if outer.type in _CLASSES:
                name = outer.child_by_field_name("name")
                return (name, node.type == "super") if name else None
        return None

    def _at(self, stem: str) -> Module | None:
        stem = re.sub(r"\.[cm]?[jt]sx?$", "", posixpath.normpath(stem))
        tried = (
            posixpath.normpath(one + end) for one in (stem, f"{stem}/index") for end in _ENDINGS
        )
        return next((Module((one,)) for one in tried if one in self.project.paths), None)

    def _homes(self, path: str) -> list[str]:
        folders = (posixpath.dirname(one) or "." for one in self._manifests)
        return sorted(
            (one for one in folders if one == "." or path.startswith(f"{one}/")), reverse=True
        )

    def _is_dependency(self, spelling: str) -> bool:
        name = "/".join(spelling.split("/")[: 1 + spelling.startswith("@")])
        return any(f'"{name}":' in text for text in self._manifests.values())

    @cached_property
    def _manifests(self) -> dict[str, str]:
        found = (one for one in self.project.paths if posixpath.basename(one) == "package.json")
        return {one: self.project.text(one) for one in sorted(found)}

    @cached_property
    def _packages(self) -> dict[str, str]:
        found = {}
        for path, text in self._manifests.items():
            with suppress(ValueError, KeyError, TypeError):
                found[str(json.loads(text)["name"])] = posixpath.dirname(path) or "."
        return found


def _module_of(node: Node) -> str:
    statement = nearest(node, ("import_statement", "export_statement"))
    return text_of(statement.child_by_field_name("source"))[1:-1]


def _import_binding(name: Node, parent: Node) -> Binding | None:
    members = {"import_clause": "default", "namespace_import": "", "namespace_export": ""}
    if parent.type not in (*members, "import_specifier", "export_specifier"):
        return None
    first, module = parent.child_by_field_name("name"), _module_of(parent)
    if name != (parent.child_by_field_name("alias") or first or name):
        return None
    root, lexical = nearest(name, ()), "export" not in parent.type
    if not module:
        return Binding(name, root, "import", hint=first, lexical=False) if name != first else None
    source = Import(module, members.get(parent.type, text_of(first)))
    return Binding(name, root, "import", source=source, lexical=lexical)


def _variable(name: Node) -> Binding | None:
    target, kind = name, None
    while (holder := target.parent) and (
        holder.type in _PATTERNS or is_field(target, _PATTERN_FIELDS.get(holder.type, "none"))
    ):
        kind = holder.child_by_field_name("type") if target == name else None
        target = holder
    if holder is None:
        return None
    if holder.type == "formal_parameters" or is_field(target, "parameter"):
        scope = holder.parent if holder.type == "formal_parameters" else holder
        return Binding(name, scope or holder, hint=kind, declared=True)
    if holder.type == "for_in_statement" and is_field(target, "left"):
        return Binding(name, holder) if holder.child_by_field_name("kind") else None
    if holder.type != "variable_declarator" or not is_field(target, "name"):
        return None
    scope, value = nearest(holder, _BLOCKS), holder.child_by_field_name("value")
    if holder.parent and holder.parent.type == "variable_declaration":
        # A `var` belongs to its whole function.
        bodies = (one for one in above(holder) if one.parent and one.parent.type in _CALLABLES)
        scope = next(bodies, nearest(holder, ()))
    if required := _REQUIRED.fullmatch(text_of(value)):
        key = name.parent.child_by_field_name("key") if name.parent else None
        member = required[2] or "" if target == name else text_of(key or name)
        return Binding(name, scope, "import", source=Import(required[1], member))
    if name.type == "shorthand_property_identifier_pattern":
        # It is some value's member of this very name, and so may be anything of ours.
        return Binding(name, scope, "import")
    if target != name:
        return Binding(name, scope)
    if value and value.type in ("object", "class"):
        return Binding(name, scope, "class", value.child_by_field_name("body") or value)
    kind = holder.child_by_field_name("type")
    constant = text_of(holder.parent).startswith("const")
    return Binding(name, scope, hint=kind or (value if constant else None), declared=bool(kind))
