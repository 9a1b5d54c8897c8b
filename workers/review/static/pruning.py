"""Python less the bodies of the functions that do not matter, which compiles far sooner."""

from collections.abc import Iterator, Set

from tree_sitter import Node

from workers.graph.files import File


def pruned(file: File, kept: Set[int]) -> str:
    """A function stays if it holds one of these lines, or ends above one. No line moves."""
    lines = list(file.lines)
    for function in () if file.root.has_error else _functions(file.root):
        body = function.child_by_field_name("body")
        assert body
        (first, column), last = body.start_point, body.end_point[0]
        indent = lines[first][:column]
        if (
            body.child_count
            and indent.isspace()
            and kept.isdisjoint(range(function.start_point[0] + 1, last + 3))
        ):
            lines[first : last + 1] = [f"{indent}pass", *[""] * (last - first)]
    return "\n".join(lines)


def _functions(block: Node) -> Iterator[Node]:
    for statement in block.named_children:
        definition = statement.child_by_field_name("definition") or statement
        if definition.type == "function_definition":
            yield definition
        elif definition.type == "class_definition":
            for body in definition.children_by_field_name("body"):
                yield from _functions(body)
