"""Edits that put another name or literal in the place of one. The file itself supplies them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache

from tree_sitter import Node

from workers.fixing.edits.function import (
    BLOCKS,
    Edit,
    Function,
    field_of,
    is_use,
    member_of,
    text_of,
    walk,
)

_MAX_ALTERNATIVES = 8
_CONFUSED = """
    min max; Min Max; any all; some every; upper lower; toUpperCase toLowerCase; ToUpper ToLower
    startswith endswith; startsWith endsWith; HasPrefix HasSuffix; starts_with ends_with
    strip lstrip rstrip; trim trimStart trimEnd; TrimPrefix TrimSuffix; find rfind; split rsplit
    indexOf lastIndexOf; Index LastIndex; keys values items; append extend; push unshift; pop shift
    floor ceil round; first last; sorted reversed; copy deepcopy; get pop setdefault
    match search fullmatch; is_some is_none; is_ok is_err; isinstance issubclass; int float
    list set tuple dict; union intersection; break continue; True False; true false
"""
_OPPOSITES = {
    word: [other for other in group.split() if other != word]
    for group in re.split(r"[;\n]", _CONFUSED)
    for word in group.split()
}
_CONVERSIONS = ("list", "str", "type", "len", "abs")
_EMPTY = {True: ("None", "{}", "[]", '""', "0"), False: ("null", "undefined", "{}", "[]", "0")}
_QUOTED = re.compile(r"""(["'])([^"'\\\n{}]{0,40})\1""")


class Donors:
    """The names and strings of a function's file."""

    def __init__(self, function: Function) -> None:
        self.members: dict[str, dict[str, None]] = defaultdict(dict)
        self.globals: dict[bool, dict[str, None]] = {True: {}, False: {}}
        """By whether they are called."""
        self.strings: dict[str, None] = {}
        for node in walk(function.root):
            if node.type == "identifier":
                if node.parent and node.parent.type in ("call", "call_expression"):
                    self.globals[True][text_of(node)] = None
                elif text_of(node)[:1].isupper():
                    self.globals[False][text_of(node)] = None
            elif "string" in node.type and (quoted := _QUOTED.fullmatch(text_of(node))):
                self.strings[quoted[2]] = None
            elif node.named_child_count == 2 and (member := member_of(node)):
                self.members[_owner(node)][text_of(member)] = None


def name_edits(function: Function, donors: Donors, evidence: str) -> Iterator[Edit]:
    """`evidence` is what the failing tests say. A name or a string in it is the more likely."""
    for node in function.nodes:
        text = text_of(node) if node.end_byte - node.start_byte < 60 else ""
        if not node.child_count:
            for other in _OPPOSITES.get(text, ()) if "string" not in node.type else ():
                odds = 0.4 / len(_OPPOSITES[text])
                yield function.replacing(node, other, "use the opposite", odds)
        if not node.is_named:
            continue
        if is_use(node):
            yield from _variables(function, node, donors)
        elif member := member_of(node):
            known = _alike(text_of(member), donors.members[_owner(node)], evidence)
            yield from _each(function, member, known, "use another member", 0.2)
            if text_of(member) in function.variables:
                yield function.replacing(node, text_of(member), "use another variable", 0.1)
        elif re.fullmatch(r"-?\d+", text) and not re.search("string|content", node.type):
            numbers = {str(int(text) + 1): 1.0, str(int(text) - 1): 1.0, "0": 0.3}
            yield from _each(function, node, numbers, "change a number", 0.5)
        elif "string" in node.type and _QUOTED.fullmatch(text):
            yield from _strings(function, node, donors, evidence)
            if field_of(node) not in ("key", "subscript", "index"):
                yield from _each(function, node, _own_variables(function), "use a variable", 0.08)
        if text in (*_EMPTY[True], *_EMPTY[False], "nil") and "arg" not in node.type:
            yield from _constants(function, node)


def _owner(node: Node) -> str:
    """What is called is only put in the place of what is called."""
    return text_of(node.named_children[0])[-40:] + "(" * (field_of(node) == "function")


def _each(
    function: Function, node: Node, options: dict[str, float], kind: str, likelihood: float
) -> Iterator[Edit]:
    """The likelihood is shared out among the best options, by their weights."""
    others = (one for one in options if one != text_of(node))
    best = sorted(others, key=options.__getitem__, reverse=True)[:_MAX_ALTERNATIVES]
    whole = max(1, sum(options[one] for one in best))
    return (function.replacing(node, one, kind, likelihood * options[one] / whole) for one in best)


def _alike(name: str, options: Iterable[str], evidence: str = "") -> dict[str, float]:
    return {one: (0.1 + _likeness(name, one) ** 2) * (1 + (one in evidence)) for one in options}


@lru_cache(maxsize=1 << 16)
def _likeness(name: str, other: str) -> float:
    return SequenceMatcher(None, name, other).ratio()


def _own_variables(function: Function) -> dict[str, float]:
    """One that nothing reads is most likely missed somewhere."""
    return {
        name: 1 if function.uses[name] or name == "kwargs" else 4 for name in function.variables
    }


def _variables(function: Function, node: Node, donors: Donors) -> Iterator[Edit]:
    name, called = text_of(node), field_of(node) == "function"
    if name in function.variables and name != "self":
        yield from _each(function, node, _own_variables(function), "use another variable", 0.35)
        if node.parent and (node.parent.type == "return_statement" or field_of(node) == "right"):
            wrappers = [*_CONVERSIONS * function.is_python, *donors.globals[True]]
            calls = {f"{one}({name})": 1.0 for one in wrappers}
            yield from _each(function, node, calls, "wrap in a call", 0.15)
        if name in donors.members["self"]:
            yield function.replacing(node, f"self.{name}", "use another variable", 0.03)
    elif called or name[:1].isupper():
        known = _alike(name, donors.globals[called])
        yield from _each(function, node, known, "use another name", 0.06)
    elif name != "self" and field_of(node) != "object":
        yield from _each(function, node, _own_variables(function), "use another variable", 0.1)


def _strings(function: Function, node: Node, donors: Donors, evidence: str) -> Iterator[Edit]:
    old, quote = text_of(node)[1:-1], text_of(node)[0]
    # To return what a test expects is to hard-code it.
    is_result = not any("argument" in one.type or one.type == "pair" for one in _around(node))
    is_result &= any(one.type.startswith("return") for one in _around(node))
    said = {found[2] for found in _QUOTED.finditer("" if is_result else evidence)}
    near = {text_of(one)[1:-1] for one in function.nodes if "string" in one.type}
    options = {
        f"{quote}{one}{quote}": likeness * (1 + 2 * (one in near)) * (1 + 5 * (one in said))
        for one, likeness in _alike(old, {**donors.strings, **dict.fromkeys(sorted(said))}).items()
    }
    yield from _each(function, node, options, "change a string", 0.5 if old in said else 0.15)


def _around(node: Node) -> Iterator[Node]:
    while node.parent and node.parent.type not in BLOCKS:
        yield (node := node.parent)


def _constants(function: Function, node: Node) -> Iterator[Edit]:
    returned = bool(node.parent and node.parent.type.startswith("return"))
    odds = 0.4 if returned else 0.15
    yield from _each(function, node, _own_variables(function), "use a variable", odds)
    if function.path.endswith((".py", "js", ".ts")):
        empties = dict.fromkeys(_EMPTY[function.is_python], 1.0)
        yield from _each(function, node, empties, "change an empty value", odds)
        lists = {f"[{name}]": weight for name, weight in _own_variables(function).items()}
        yield from _each(
            function, node, lists if text_of(node) == "[]" else {}, "use a variable", 0.1
        )
