"""Code that expects to fail, or that runs only where it will not."""

import re

from tree_sitter import Node

from workers.graph.files import File
from workers.graph.syntax import above, is_field, text_of

# A linter's comment counts only if it may be about what is missing.
_EXCUSED = re.compile(
    r"(type|pyright|ty): *ignore|@ts-(ignore|expect-error)"
    r"|pylint: *disable.*(\ball\b|E\d|no-(member|name|value)|import-error|-arg|undefined|before)"
    r"|eslint-disable[\w-]*( *($|\*/|--)| .*(no-undef\b|unresolved|named|missing|before))"
)
_CAUGHT = re.compile(
    r"except *:|\b(Import|ModuleNotFound|Attribute|Name|Type|UnboundLocal)Error"
    r"|\b(Base)?Exception\b"
)
_EXPECTS = re.compile(r"(?i)raises|suppress|throw|rejects|xfail|expectedFailure")
_PROBES = re.compile(
    r"(?i)version|\bPY_?\d|\bis_?py|hasattr|getattr|\btypeof\b|\b(locals|globals|dir|vars)\("
    r"|^(False|0)$|platform|TYPE_CHECKING|MYPY|find_spec|exists(Sync)?\(|\bHA(S|VE)_|available"
)
_BRANCHING = frozenset(
    "if_statement elif_clause conditional_expression ternary_expression boolean_operator "  # noqa: SIM905
    "binary_expression".split()
)


def is_guarded(file: File, node: Node) -> bool:
    """In Python, JavaScript and TypeScript."""
    row = node.start_point[0]
    previous = file.lines[row - 1].strip() if row else ""
    if _EXCUSED.search(file.lines[row] + previous * previous.startswith(("//", "/*", "{/*"))):
        return True
    if re.search(rf"""hasattr\(.*['"]{re.escape(text_of(node))}['"]""", file.text):
        return True
    inner = node
    for outer in above(node):
        if _guards(outer, inner):
            return True
        inner = outer
    return False


def _guards(outer: Node, inner: Node) -> bool:
    if outer.type == "try_statement":
        clauses = (one for one in outer.children if one.type.startswith("except"))
        heads = "".join(_head(one) for one in clauses)
        if not is_field(inner, "body"):
            return "ImportError" in heads and inner.type != "finally_clause"
        return bool(outer.child_by_field_name("handler") or _CAUGHT.search(heads))
    if outer.type in _BRANCHING:
        tested = outer.child_by_field_name("condition") or outer.child_by_field_name("left")
        tested = tested or outer.named_children[1]
        return tested != inner and bool(_PROBES.search(text_of(tested)))
    if outer.type in ("with_statement", "decorated_definition"):
        return bool(_EXPECTS.search(_head(outer)))
    if outer.type in ("call", "call_expression") and is_field(inner, "arguments"):
        after = outer.next_named_sibling if outer.parent and "member" in outer.parent.type else None
        chain = text_of(outer.parent and outer.parent.parent)[-200:] if after else ""
        return bool(_EXPECTS.search(text_of(outer.child_by_field_name("function"))[-40:] + chain))
    return outer.type == "unary_expression" and text_of(outer).startswith("typeof")


def _head(statement: Node) -> str:
    return " ".join(map(text_of, statement.children[:-1])).replace("except :", "except:")
