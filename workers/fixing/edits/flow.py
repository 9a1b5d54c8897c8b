"""What reading alone shows to be wrong with the order of a function's statements."""

import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from workers.fixing.edits.function import (
    Function,
    is_docstring,
    is_target,
    is_use,
    parts,
    text_of,
    walk,
)

_LEAVES = re.compile(r"(return|raise|throw|break|continue)_(statement|expression)")
_OWN_SCOPE = re.compile(r"comprehension|generator_expression|lambda|function|closure|func_literal")
# These count before their place, or can be jumped to.
_HOISTED = re.compile(r"(function|class|type|interface)\w*_(declaration|item|alias)|label|case")


def leaves(statement: Node) -> bool:
    inner = parts(statement)[:1] if statement.type == "expression_statement" else []
    return any(_LEAVES.fullmatch(one.type) for one in (statement, *inner))


def unreachable(function: Function) -> Iterator[Node]:
    for block in function.blocks:
        end = next((n for n, one in enumerate(block) if leaves(one)), len(block))
        after = (one for one in block[end + 1 :] if not _HOISTED.search(one.type))
        yield from (one for one in after if not is_docstring(one))


def sets(statement: Node) -> set[str]:
    names = (one for one in walk(statement) if one.type == "identifier" and is_target(one))
    return {text_of(one) for one in names if not _in_own_scope(one, statement)}


def needs(statement: Node) -> set[str]:
    """The variables that it reads without having set them itself."""
    own: set[str] = set()
    found: set[str] = set()
    # An assignment takes effect at its end, and a comprehension's variable at its start.
    for node in sorted(filter(_is_name, walk(statement)), key=lambda n: _moment(n, statement)):
        if is_use(node):
            found.update({text_of(node)} - own)
        else:
            own.add(text_of(node))
    return found


def links(function: Function, block: Sequence[Node]) -> Iterator[tuple[int, int]]:
    """Pairs of a statement and one that must come before it, to give a variable its value."""
    if len(block) < 2:
        return
    start = block[0].start_byte
    earlier = (n for n in function.nodes if n.start_byte < start and _is_name(n) and is_target(n))
    known = {*function.parameters, *map(text_of, earlier)}
    needed = [needs(one) - known for one in block]
    setters: dict[str, int] = {}
    for number, statement in enumerate(block):
        for name in sets(statement) - needed[number]:
            setters.setdefault(name, number)
    for number, names in enumerate(needed):
        yield from ((number, setters[name]) for name in sorted(names) if name in setters)


def misplaced(function: Function) -> list[Node]:
    """The statements that can never run, or that read a variable before anything sets it."""
    early = (
        block[reader]
        for block in function.blocks
        for reader, setter in links(function, block)
        if reader < setter and not _OWN_SCOPE.search(block[reader].type)
    )
    return [*unreachable(function), *early]


def _is_name(node: Node) -> bool:
    return is_use(node) or (node.type == "identifier" and is_target(node))


def _in_own_scope(node: Node, statement: Node) -> Node | None:
    around = node.parent
    while around and around.start_byte >= statement.start_byte and around != statement.parent:
        if _OWN_SCOPE.search(around.type):
            return around
        around = around.parent
    return None


def _moment(name: Node, statement: Node) -> int:
    if is_use(name):
        return name.start_byte
    if scope := _in_own_scope(name, statement):
        return scope.start_byte - 1
    around = name.parent
    while around and "pattern" in around.type:
        around = around.parent
    return around.end_byte if around and "assignment" in around.type else name.start_byte
