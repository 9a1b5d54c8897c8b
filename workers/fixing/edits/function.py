"""One function as a syntax tree, and an edit to it."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tree_sitter import Node

from workers.index.definitions import parse
from workers.index.languages import language_of

BLOCKS = frozenset({"block", "statement_block", "statement_list", "compound_statement"})
_BINDING = re.compile(r"assignment|declarat|_spec$|^for_|range_clause|named_expression")
_PATTERN = re.compile(r"pattern|^(tuple|list|expression_list)$")
_MEMBER_FIELDS = ("attribute", "property", "field")


class Edit(NamedTuple):
    kind: str
    likelihood: float
    """Roughly how often such an edit is the repair, where its line is at fault."""
    start: int
    end: int
    text: str
    rows: range | None
    """The lines of which one must have run for it to matter. None for any in the function."""

    def applied(self, source: bytes) -> bytes:
        return source[: self.start] + self.text.encode() + source[self.end :]


def text_of(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def walk(node: Node) -> Iterator[Node]:
    """In source order, without comments and types, which no test can tell apart."""
    pending = [node]
    while pending:
        yield (one := pending.pop())
        pending += (c for c in reversed(one.children) if not (c.is_extra or _is_type(c)))


def parts(node: Node) -> list[Node]:
    return [one for one in node.named_children if not one.is_extra]


def field_of(node: Node) -> str:
    """What the node is to its parent."""
    parent = node.parent
    return (parent and parent.field_name_for_child(parent.children.index(node))) or ""


def member_of(node: Node) -> Node | None:
    """The `b` of `a.b`."""
    named = parts(node)
    return named[1] if len(named) == 2 and field_of(named[1]) in _MEMBER_FIELDS else None


def is_target(node: Node) -> bool:
    """Whether the name is given a value here."""
    while node.parent and _PATTERN.search(node.parent.type):
        if node.parent.type == "as_pattern_target":
            return True
        node = node.parent
    binds = node.parent and _BINDING.search(node.parent.type)
    return bool(binds) and field_of(node) in ("left", "name", "pattern")


def is_use(node: Node) -> bool:
    if node.type == "shorthand_property_identifier":
        return True
    if node.type != "identifier" or field_of(node) in (*_MEMBER_FIELDS, "name"):
        return False
    return not is_target(node) or bool(node.parent and "augmented" in node.parent.type)


def is_docstring(node: Node) -> bool:
    return node.type == "expression_statement" and [one.type for one in parts(node)] == ["string"]


def statement_rows(node: Node) -> range:
    """The lines of the statement around the node, up to any block of its own."""
    while node.parent and node.parent.type not in BLOCKS and not node.type.endswith("if_clause"):
        node = node.parent
    if node.type == "if_clause" and node.parent:
        return statement_rows(node.parent)
    block = next((one for one in node.children if one.type in BLOCKS), None)
    last = (block.prev_sibling or node) if block else node
    return range(node.start_point[0] + 1, last.end_point[0] + 2)


def _is_type(node: Node) -> bool:
    return node.type in ("type", "type_annotation", "type_arguments", "type_parameters")


class Function:
    def __init__(self, path: str, source: bytes, root: Node, node: Node, body: Node) -> None:
        self.path, self.source, self.root, self.node, self.body = path, source, root, node, body
        self.is_python = path.endswith(".py")

    @classmethod
    def at(cls, path: str, source: bytes, first: int) -> "Function | None":
        """The function whose definition starts on that line."""
        language = language_of(path)
        pending = [root := parse(language, source)] if language else []
        while pending:
            node = pending.pop()
            body = node.child_by_field_name("body")
            takes = any(map(node.child_by_field_name, ("parameters", "parameter", "declarator")))
            if body and takes and node.start_point[0] + 1 >= first:
                return cls(path, source, root, node, body)
            pending += (one for one in reversed(node.children) if one.end_point[0] + 1 >= first)
        return None

    @cached_property
    def nodes(self) -> list[Node]:
        docstrings = {one.id for s in parts(self.body) if is_docstring(s) for one in walk(s)}
        return [one for one in walk(self.body) if one.id not in docstrings]

    @cached_property
    def parameters(self) -> list[str]:
        heads = filter(None, map(self.node.child_by_field_name, ("receiver", "parameters")))
        names = (n for head in heads for n in walk(head) if n.type == "identifier")
        return [text_of(one) for one in names if field_of(one) not in ("value", "right")]

    @cached_property
    def variables(self) -> list[str]:
        bound = (text_of(one) for one in self.nodes if one.type == "identifier" and is_target(one))
        return [name for name in dict.fromkeys([*self.parameters, *bound]) if name != "_"]

    @cached_property
    def uses(self) -> Counter[str]:
        return Counter(text_of(one) for one in self.nodes if is_use(one))

    @cached_property
    def blocks(self) -> list[list[Node]]:
        """The statements of each block."""
        found = (parts(one) for one in self.nodes if one.type in BLOCKS)
        return [one for one in found if one and one[0].type not in BLOCKS]

    def replacing(self, node: Node, text: str, kind: str, likelihood: float) -> Edit:
        return Edit(kind, likelihood, node.start_byte, node.end_byte, text, statement_rows(node))

    def swapping(self, first: Node, second: Node, kind: str, likelihood: float) -> Edit:
        between = self.source[first.end_byte : second.start_byte].decode()
        text, rows = text_of(second) + between + text_of(first), statement_rows(first)
        return Edit(kind, likelihood, first.start_byte, second.end_byte, text, rows)
