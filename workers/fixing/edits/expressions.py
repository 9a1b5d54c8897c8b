"""Edits to the shape of an expression: its operators, conditions, operands and arguments."""

import re
from collections.abc import Iterator
from itertools import combinations

from tree_sitter import Node

from workers.fixing.edits.function import Edit, Function, field_of, member_of, parts, text_of

SWAP = "swap two values"

_OPERATION = re.compile(r"binary|comparison|boolean_op|assignment|update|(inc|dec)_st|range_ex")
_SEQUENCE = re.compile(r"argument_list|arguments|tuple\w*|list|array|(expression|pattern)_list")
_LOGICAL = frozenset({"and", "or", "&&", "||"})
_LITERAL = re.compile(r"integer|float|number|string|true|false|none|null|nil|literal")
# An operator, then what is most often meant in its place, then what is at times.
_OPERATORS = """
    <: <= >= > | == !=;  <=: < > >= | == !=;  >: >= <= < | == !=;  >=: > < <= | == !=
    ==: != | <= >= < >;  !=: == | < >;  ===: !== | ==;  !==: === | !=
    is: is_not | ==;  is_not: is | !=;  in: not_in |;  not_in: in |
    and: or |;  or: and |;  &&: OR |;  OR: && | ??;  ??: OR |
    +: - | * /;  -: + | * /;  *: / | + ** //;  /: * // | % -;  //: / | % *;  %: // / | *;  **: * |
    &: BAR | ^;  BAR: & | ^;  ^: & BAR |;  <<: >> |;  >>: << |;  ..: ..= |;  ..=: .. |
    +=: -= = | *=;  -=: += | =;  *=: /= | +=;  /=: *= //= |;  =: | +=;  ++: -- |;  --: ++ |
    &=: BAR= | ^=;  BAR=: &= | ^= =;  ^=: &= BAR= |
"""


def _spelt(word: str) -> str:
    return word.replace("_", " ").replace("OR", "||").replace("BAR", "|")


_INSTEAD = {
    _spelt(old): [(_spelt(new), odds) for row, odds in ((a, 0.4), (b, 0.05)) for new in row.split()]
    for old, a, b in re.findall(r"(\S+): ([^|]*)\|([^;\n]*)", _OPERATORS)
}


def expression_edits(function: Function) -> Iterator[Edit]:
    for node in function.nodes:
        if not node.is_named:
            yield from _operators(function, node)
            continue
        yield from _negations(function, node)
        yield from _inner_parts(function, node)
        yield from _swaps(function, node)
        yield from _off_by_one(function, node)
        if node.type in ("argument_list", "arguments"):
            yield from _arguments(function, node)


def _operator(node: Node | None) -> str:
    symbols = [one.type for one in node.children if not one.is_named] if node else []
    return symbols[0] if symbols else ""


def _operators(function: Function, token: Node) -> Iterator[Edit]:
    if token.parent and _OPERATION.search(token.parent.type):
        for new, odds in _INSTEAD.get(token.type, ()):
            if function.is_python or new not in ("//", "//="):
                yield function.replacing(token, new, "change an operator", odds)


def _is_condition(node: Node) -> bool:
    parent = node.parent
    if parent is None or node.type == "parenthesized_expression":
        return False
    if parent.type == "parenthesized_expression":
        return field_of(parent) == "condition" or _operator(parent.parent) in _LOGICAL
    if parent.type in ("conditional_expression", "if_clause", "assert_statement"):
        place = int(parent.type == "conditional_expression" and not field_of(parts(parent)[0]))
        return node == parts(parent)[place]
    return field_of(node) == "condition" or _operator(parent) in _LOGICAL


def _negations(function: Function, node: Node) -> Iterator[Edit]:
    operator, inner = _operator(node), parts(node)
    if operator in ("not", "!") and len(inner) == 1:
        yield function.replacing(node, text_of(inner[0]), "negate a condition", 0.6)
    elif _is_condition(node) and not _LITERAL.search(node.type):
        is_operation = bool(_OPERATION.search(node.type))
        # A comparison is better negated by its operator.
        if not is_operation or operator in _LOGICAL:
            text = f"({text_of(node)})" if is_operation else text_of(node)
            word = "not " if function.is_python else "!"
            yield function.replacing(node, word + text, "negate a condition", 0.3)


def _inner_parts(function: Function, node: Node) -> Iterator[Edit]:
    """An expression gives way to a part of itself."""
    inner, is_used = parts(node), bool(node.parent and node.parent.type != "expression_statement")
    if not is_used or field_of(node) == "function":
        return
    kept: list[tuple[Node, float]] = []
    if arguments := node.child_by_field_name("arguments"):
        kept += ((one, 0.06) for one in parts(arguments)[:2] if "keyword" not in one.type)
        receiver = parts(inner[0])[0] if member_of(inner[0]) else node.child_by_field_name("object")
        kept += [(receiver, 0.08)] if receiver else []
    elif re.search(r"binary|boolean_op", node.type) and len(inner) == 2:
        kept += ((one, 0.08) for one in inner)
    elif re.search(r"subscript|index_ex|slice_ex|unary", node.type) and field_of(node) != "left":
        kept += [(inner[0], 0.08)] if inner else []
    elif re.search(r"conditional_ex|ternary", node.type):
        kept += ((one, 0.02) for one in inner if not _is_condition(one))
    elif node.type in ("list", "array") and len(inner) == 1:
        kept += [(inner[0], 0.08)]
    for part, odds in kept:
        if not _LITERAL.search(part.type) and "splat" not in part.type:
            yield function.replacing(node, text_of(part), "leave out an operation", odds)


def _swaps(function: Function, node: Node) -> Iterator[Edit]:
    inner = parts(node)
    if _SEQUENCE.fullmatch(node.type) and len(inner) <= 5:
        values = [one.child_by_field_name("value") or one for one in inner]
        for first, second in combinations(values, 2):
            yield function.swapping(first, second, SWAP, 0.4 / (len(inner) - 1))
    elif re.search(r"binary|comparison|boolean_op", node.type) and len(inner) == 2:
        if _operator(node) in ("-", "/", "//", "%", "**", "in", "not in", "or", "||", "+"):
            yield function.swapping(inner[0], inner[1], SWAP, 0.1)
    elif node.type == "pair" and len(inner) == 2:
        yield function.swapping(inner[0], inner[1], SWAP, 0.02)


def _off_by_one(function: Function, node: Node) -> Iterator[Edit]:
    parent = node.parent
    if parent is None or not re.search(r"identifier|call|attribute|member_ex|selector", node.type):
        return
    is_index = field_of(node) in ("subscript", "index", "start", "end") or parent.type == "slice"
    is_index |= parent.type == "index_expression" and node != parts(parent)[0]
    is_bound = _operator(parent) in ("<", "<=", ">", ">=", "..") and _OPERATION.search(parent.type)
    called = parent.parent and parent.parent.child_by_field_name("function")
    is_argument = called is not None and parent.type in ("argument_list", "arguments")
    counts = is_argument and called and re.search(r"(range|slice|substring)$", text_of(called))
    if is_index or is_bound or counts or is_argument:
        odds = 0.1 if counts or parent.type == "slice" else 0.003 if is_argument else 0.03
        for sign in "+-":
            yield function.replacing(node, f"{text_of(node)} {sign} 1", "shift by one", odds)


def _arguments(function: Function, node: Node) -> Iterator[Edit]:
    given, text = parts(node), text_of(node)
    for number, one in enumerate(given):
        start = given[number - 1].end_byte if number else one.start_byte
        end = given[1].start_byte if not number and given[1:] else one.end_byte
        odds = 0.1 if "keyword" in one.type else 0.02
        yield function.replacing(one, "", "drop an argument", odds)._replace(start=start, end=end)
    if not text.startswith("("):
        return
    header = function.source[function.node.start_byte : function.body.start_byte].decode()
    for name in (one for one in function.variables if not function.uses[one] and one != "self"):
        stars = re.search(rf"(\*+|\.\.\.){re.escape(name)}\b", header)
        forms = [stars[0]] if stars else [name, *[f"{name}={name}"] * function.is_python]
        at = given[-1].end_byte if given else node.start_byte + 1
        for form in forms:
            edit = function.replacing(
                node, ", " * bool(given) + form, "pass one more argument", 0.06
            )
            yield edit._replace(start=at, end=at)
