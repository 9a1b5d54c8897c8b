"""One parsed file, and the places in it where a name stands as code."""

import re
from functools import cached_property

from tree_sitter import Node

from workers.graph.syntax import Binding, Syntax
from workers.index.definitions import Definition, definitions, parse
from workers.index.languages import Language

_PLAIN_NAMES = ("identifier", "constant", "name")
_WORD = re.compile(rb"[\w$\x80-\xff]+")


class File:
    def __init__(self, path: str, text: str, language: Language, syntax: Syntax | None) -> None:
        """Without a `syntax`, names are found and not resolved."""
        self.path, self.text, self.syntax = path, text, syntax
        self._source = text.encode(errors="replace")
        self._language = language
        self._bindings: dict[str, list[Binding]] = {}

    @cached_property
    def root(self) -> Node:
        return parse(self._language, self._source)

    @cached_property
    def definitions(self) -> list[Definition]:
        return definitions(self.path, self.text, self.root)

    @cached_property
    def lines(self) -> list[str]:
        return self.text.split("\n")

    def is_name(self, node: Node) -> bool:
        if self.syntax:
            return node.type in self.syntax.names
        return node.type.endswith(_PLAIN_NAMES) and not node.child_count

    def occurrences(self, name: str) -> list[Node]:
        """A comment or a string is one node, and so is no name."""
        found = []
        for match in re.finditer(
            re.escape(name.encode(errors="replace")) + rb"(?!\w)", self._source
        ):
            node = self.root.named_descendant_for_byte_range(*match.span())
            if node and node.byte_range == match.span() and self.is_name(node):
                found.append(node)
        return found

    def names_on(self, number: int) -> list[Node]:
        """Those on one line."""
        line = "".join(self.lines[number - 1 : number]).encode(errors="replace")
        spans = (
            ((number - 1, one.start()), (number - 1, one.end())) for one in _WORD.finditer(line)
        )
        nodes = (self.root.named_descendant_for_point_range(*span) for span in spans)
        return [node for node in nodes if node and self.is_name(node)]

    def bindings(self, name: str) -> list[Binding]:
        if name not in self._bindings:
            found = map(self.syntax.binding, self.occurrences(name)) if self.syntax else ()
            self._bindings[name] = list(filter(None, found))
        return self._bindings[name]
