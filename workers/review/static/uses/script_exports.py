"""The names that a JavaScript or TypeScript file offers, where it spells them all out."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from tree_sitter import Node

from workers.graph.files import File
from workers.graph.syntax import text_of
from workers.review.static.uses.rules import below, parts

_NOT_LISTED = re.compile(
    r"\bexport *=|\bdeclare module\b|\bexport import\b|\bexport type \*|@flow\b"
)
_STAR = re.compile(r"""\bexport (?:type )?\* from *['"]([^'"]+)""")


class Exports(NamedTuple):
    names: frozenset[str]
    stars: tuple[str, ...] = ()
    """The modules whose names it passes on."""
    is_common: bool = False
    """Whether it is CommonJS."""


def exports_of(file: File) -> Exports | None:
    statements = [one for one in file.root.named_children if one.type == "export_statement"]
    assigned = [one for one in file.occurrences("exports") if _is_exports(one)]
    # A declaration file also exports what it does not say that it exports.
    if _NOT_LISTED.search(file.text) or ".d." in file.path or bool(statements) == bool(assigned):
        return None
    if file.root.has_error:
        # The grammar lags behind TypeScript. Even so, a file exports no word that it lacks.
        words = frozenset(re.findall(r"[\w$]+", file.text))
        return None if assigned else Exports(words, tuple(_STAR.findall(file.text)))
    if assigned:
        found = [_assigned(one) for one in assigned]
        names = frozenset(name for one in found for name in one or ())
        return None if None in found else Exports(names, is_common=True)
    stars = (one for one in statements if any(word.type == "*" for word in one.children))
    return Exports(
        frozenset(name for one in statements for name in _declared(one)),
        tuple(text_of(one.child_by_field_name("source"))[1:-1] for one in stars),
    )


def requests(file: File) -> Iterator[Node]:
    """The strings by which a file asks for modules."""
    for statement in file.root.named_children:
        if source := statement.child_by_field_name("source"):
            yield source
    for call in below(file.root, ("call_expression",), rb"\brequire(?=\()"):
        given = parts(call.child_by_field_name("arguments"))
        if len(given) == 1 and given[0].type == "string" and not file.bindings("require"):
            yield given[0]
    for word in below(file.root, ("import",), rb"\bimport(?=\()"):
        given = parts(word.next_named_sibling)
        yield from (one for one in given[:1] if one.type == "string")


def _declared(statement: Node) -> Iterator[str]:
    if any(one.type == "default" for one in statement.children):
        yield "default"
        return
    for part in parts(statement):
        if part.type == "export_clause":
            yield from (text_of(one.children[-1]).strip("'\"") for one in parts(part))
        elif part.type == "namespace_export":
            yield text_of(part.children[-1])
        elif part.type not in ("string", "decorator"):
            declaration = parts(part)[0] if part.type == "ambient_declaration" else part
            holders = [one for one in parts(declaration) if one.type == "variable_declarator"]
            for one in holders or [declaration]:
                yield from re.findall(r"[\w$]+", text_of(one.child_by_field_name("name")))


def _is_exports(name: Node) -> bool:
    return name.type == "identifier" or text_of(name.parent) == "module.exports"


def _assigned(name: Node) -> list[str] | None:
    """The names in `exports.a = …` or `module.exports = {a, b}`. Any other use may add more."""
    target = name if name.type == "identifier" else name.parent
    holder = target.parent if target else None
    if holder and holder.type == "member_expression":
        member = text_of(holder.child_by_field_name("property"))
        is_set = holder.parent is not None and holder.parent.child_by_field_name("left") == holder
        return [member] if is_set else []
    value = holder.child_by_field_name("right") if holder else None
    statement = holder.parent if holder else None
    if not (value and value.type == "object" and statement and "statement" in statement.type):
        return None
    keys = [
        one.child_by_field_name("key") or one.child_by_field_name("name") or one
        for one in parts(value)
    ]
    plain = all(one.type.endswith("identifier") or one.type == "string" for one in keys)
    return [text_of(one).strip("'\"") for one in keys] if plain else None
