"""Whether a Python call fits the signature of what it calls."""

import re
from dataclasses import dataclass, field

from tree_sitter import Node

from workers.graph.files import File
from workers.graph.resolving import Bound
from workers.graph.syntax import nearest, text_of
from workers.review.static.uses.rules import Rules, parts

_EMPTY_BASES = re.compile(r"(\w+\.)?(object|ABC|Generic(\[.*)?|metaclass=(abc\.)?ABCMeta)", re.S)
_KEEP_SIGNATURE = re.compile(r"@(\w+\.)?(staticmethod|classmethod|(async)?contextmanager|final)")
_REPLACED = r"""\.NAME *=(?!=)|(setattr|patch)[\w.]*\([^)]*\bNAME['"]|\bglobal [\w, ]*\bNAME\b"""


@dataclass
class _Signature:
    positional: list[str] = field(default_factory=list)
    by_name: set[str] = field(default_factory=set)
    required: list[str] = field(default_factory=list)
    more_positional: bool = False
    more_by_name: bool = False


def fit(rules: Rules, file: File, call: Node, callee: Node) -> tuple[Bound, str] | None:
    """What is called and how the call misses it, if the first is certain."""
    target, arguments = rules.meaning(file, callee), call.child_by_field_name("arguments")
    if not (isinstance(target, Bound) and arguments and target.binding.kind != "value"):
        return None
    name = text_of(target.binding.name)
    function = _constructor(rules, target) if target.binding.kind == "class" else target
    definition = function.binding.name.parent if function else None
    if not (function and definition) or definition.has_error or call.has_error:
        return None
    if not all(map(_KEEP_SIGNATURE.fullmatch, _decorators(definition))):
        return None
    signature = _signature(definition)
    given = [arguments] if arguments.type == "generator_expression" else parts(arguments)
    implied = [1] if function is not target else _implied(definition, callee)
    misfits = [_misfit(signature, given, count) for count in implied]
    if not all(misfits):
        return function, ""
    if function is target and _may_be_overridden(rules, definition, callee, name):
        return None
    return (
        None if name != "__init__" and rules.anywhere(name, _REPLACED) else (function, misfits[0])
    )


def plain_lineage(rules: Rules, kind: Bound) -> list[Bound]:
    """A class and its bases, or none if a library, a decorator or a metaclass has a say in them."""
    line = [one for one in rules.resolver.lineage(kind) if isinstance(one, Bound)]
    for one in line:
        definition = one.binding.name.parent
        if one.binding.kind != "class" or definition is None or _decorators(definition):
            return []
        for base in parts(definition.child_by_field_name("superclasses")):
            found = rules.meaning(one.file, base.child_by_field_name("value") or base)
            is_ours = base.type != "keyword_argument" and found in line
            if not (is_ours or _EMPTY_BASES.fullmatch(text_of(base))):
                return []
    return line


def _constructor(rules: Rules, kind: Bound) -> Bound | None:
    line = plain_lineage(rules, kind)
    if not line or any(
        re.search("__new__|__init_subclass__", text_of(k.binding.body)) for k in line
    ):
        return None
    found = rules.resolver.member(kind, "__init__")
    return found if isinstance(found, Bound) and found.binding.kind == "function" else None


def _decorators(definition: Node) -> list[str]:
    holder = definition.parent
    decorated = holder is not None and holder.type == "decorated_definition"
    return [text_of(one).strip() for one in parts(holder)[:-1]] if decorated else []


def _class_of(definition: Node) -> Node | None:
    holder = definition.parent
    while holder and holder.type not in ("class_definition", "function_definition"):
        holder = holder.parent
    return holder if holder and holder.type == "class_definition" else None


def _implied(definition: Node, callee: Node) -> list[int]:
    """How many arguments Python may add. A class cannot always be told from its instance."""
    decorators, receiver = _decorators(definition), callee.child_by_field_name("object")
    if not _class_of(definition) or "@staticmethod" in decorators:
        return [0]
    if text_of(definition.child_by_field_name("name")) == "__new__" or receiver is None:
        return [0, 1]
    is_instance = text_of(receiver) == "self" or receiver.type == "call"
    return [1] if is_instance or "@classmethod" in decorators else [1, 0]


def _may_be_overridden(rules: Rules, definition: Node, callee: Node, name: str) -> bool:
    owner, receiver = _class_of(definition), text_of(callee.child_by_field_name("object"))
    if owner is None or receiver.partition("(")[0] == text_of(owner.child_by_field_name("name")):
        return False
    if receiver == "super()":
        caller = nearest(callee, ("class_definition",))
        return len(parts(caller.child_by_field_name("superclasses"))) != 1
    return rules.anywhere(name, r"\bdef NAME\b|^[ \t]+NAME *=", times=2)


def _signature(definition: Node) -> _Signature:
    found, by_name_only = _Signature(), False
    for one in parts(definition.child_by_field_name("parameters")):
        spelt = text_of(one)
        if spelt == "/":
            found.by_name.clear()
        elif spelt.startswith("**"):
            found.more_by_name = True
        elif spelt.startswith("*"):
            by_name_only, found.more_positional = True, spelt != "*"
        else:
            name = re.split(r"\W", spelt)[0]
            found.by_name.add(name)
            found.positional += [] if by_name_only else [name]
            found.required += [] if "default" in one.type else [name]
    return found


def _misfit(signature: _Signature, given: list[Node], implied: int) -> str:
    named = [
        text_of(one.child_by_field_name("name")) for one in given if one.type == "keyword_argument"
    ]
    spread = sum(text_of(one).startswith("*") for one in given)
    count = implied + len(given) - len(named) - spread
    filled = signature.positional[:count]
    for name in named:
        if name not in signature.by_name and not signature.more_by_name:
            return f"passes `{name}`, which it does not take"
        if name in filled and name in signature.by_name:
            return f"passes `{name}` twice"
    if count > len(signature.positional) and not signature.more_positional:
        most = len(signature.positional) - implied
        return f"has too many arguments: {count - implied}, where it takes {most}"
    missing = [one for one in signature.required if one not in filled and one not in named]
    return f"lacks the argument `{missing[0]}`" if missing and not spread else ""
