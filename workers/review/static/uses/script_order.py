"""A `let` or `const` that is read above its declaration, which raises `ReferenceError`."""

import re
from collections.abc import Iterator
from itertools import takewhile

from tree_sitter import Node

from workers.graph.files import File
from workers.graph.syntax import Binding, above

# What these hold runs later, or never.
_NOT_NOW = re.compile(
    r"function|method|class|signature|parameter|type|interface|enum|module|ambient|import"
    r"|export_clause|namespace"
)


def early_reads(file: File, name: str) -> Iterator[Node]:
    bindings = file.bindings(name)
    for binding in filter(_is_block_scoped, bindings):
        start, scope = binding.name.start_byte, binding.scope
        for node in takewhile(lambda one: one.start_byte < start, file.occurrences(name)):  # noqa: B023
            if node.start_byte >= scope.start_byte and _is_read(node):
                between = list(takewhile(lambda one: one != scope, above(node)))  # noqa: B023
                is_hidden = any(one.scope in between or one.name == node for one in bindings)
                if not (is_hidden or any(_NOT_NOW.search(one.type) for one in between)):
                    yield node


def _is_block_scoped(binding: Binding) -> bool:
    declarator = binding.name.parent
    declaration = declarator.parent if declarator else None
    is_lexical = declaration is not None and declaration.type == "lexical_declaration"
    return is_lexical and not any("ambient" in one.type for one in above(binding.name))


def _is_read(node: Node) -> bool:
    is_tag = node.parent is not None and node.parent.type.endswith("_element")
    return node.type in ("identifier", "shorthand_property_identifier") and not is_tag
