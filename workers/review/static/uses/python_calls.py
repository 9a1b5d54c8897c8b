"""Whether a Python call fits the signature of what it calls."""

import re
from dataclasses import dataclass, field

from tree_sitter import Node

from workers.graph.files import File
from workers.graph.resolving import Bound
from workers.graph.syntax import Binding, nearest, text_of
from workers.review.static.uses.rules import Rules, parts

_STAR = re.compile(r"(?:^|[;:])[ \t]*from +([\w.]+) *import *\*")
_EMPTY_BASES = re.compile(r"(\w+\.)?(object|ABC|Generic(\[.*)?|metaclass=(abc\.)?ABCMeta)", re.S)
_KEEP_SIGNATURE = re.compile(
    r"@(\w+\.)?(staticmethod|classmethod|(async)?contextmanager|final|override|lru_cache(\(.*)?)"
    r"|@functools\.cache"
)
_KEEP_METHODS = re.compile(r"@(\w+\.)?(dataclass(\(.*)?|final|total_ordering)", re.S)
_DATACLASS = re.compile(r"@(dataclasses\.)?dataclass(\([^()]*\))?")
_STANDARD = re.compile(r"^(from|import) dataclasses\b", re.MULTILINE)
_REPLACED = r"""\.NAME *=(?!=)|(?<![\w.])setattr\([^)]*\bNAME['"]|\bglobal [\w, ]*\bNAME\b"""
_PATCHED = r"""(setattr|patch)[\w.]*\([^)]*\bNAME['"]"""


@dataclass
class _Signature:
    positional: list[str] = field(default_factory=list)
    by_name: set[str] = field(default_factory=set)
    required: list[str] = field(default_factory=list)
    more_positional: bool = False
    more_by_name: bool = False


def stars(text: str) -> list[str]:
    """The modules from which everything is imported."""
    lines = (one for one in text.split("\n") if "*" in one and "import" in one)
    return [module for one in lines for module in _STAR.findall(one)]


def fit(rules: Rules, file: File, call: Node, callee: Node) -> tuple[Bound, str] | None:
    """What is called and how the call misses it, if the first is certain."""
    target, arguments = rules.meaning(file, callee), call.child_by_field_name("arguments")
    if not (isinstance(target, Bound) and arguments and target.binding.kind != "value"):
        return None
    given = [arguments] if arguments.type == "generator_expression" else parts(arguments)
    found = None if call.has_error else _judged(rules, target, callee, given)
    if found is None or not found[1]:
        return found
    name, binding = text_of(target.binding.name), target.binding
    # A star further down may bring a faster version with another signature.
    below = (target.file.root.text or b"")[binding.name.end_byte :].decode(errors="replace")
    if binding.scope == target.file.root and stars(below):
        return None
    is_patched = re.search(_PATCHED.replace("NAME", name), file.text)
    return None if name != "__init__" and (is_patched or rules.anywhere(name, _REPLACED)) else found


def _judged(
    rules: Rules, target: Bound, callee: Node, given: list[Node]
) -> tuple[Bound, str] | None:
    if record := _record(target):
        return target, _misfit(record, given, 0)
    function = _constructor(rules, target) if target.binding.kind == "class" else target
    definition = function.binding.name.parent if function else None
    if not (function and definition) or definition.has_error or _may_be_wrapped(definition):
        return None
    signature = _signature(definition)
    implied = [1] if function is not target else _implied(definition, callee)
    misfits = [_misfit(signature, given, count) for count in implied]
    if not all(misfits):
        return function, ""
    name = text_of(target.binding.name)
    if function is target and _may_be_overridden(rules, definition, callee, name):
        return None
    return function, misfits[0]


def _may_be_wrapped(definition: Node) -> bool:
    """By a decorator of its own or of its class, or by a metaclass."""
    if owner := _class_of(definition):
        bases = text_of(owner.child_by_field_name("superclasses"))
        if re.search(r"metaclass *=(?! *(abc\.)?ABCMeta)", bases):
            return True
        if not all(map(_KEEP_METHODS.fullmatch, _decorators(owner))):
            return True
    return not all(map(_KEEP_SIGNATURE.fullmatch, _decorators(definition)))


def fields(binding: Binding) -> list[Node]:
    """A class's annotated assignments."""
    statements = (one for one in parts(binding.body) if one.type == "expression_statement")
    found = (one for statement in statements for one in parts(statement))
    return [one for one in found if one.type == "assignment" and one.child_by_field_name("type")]


def _record(kind: Bound) -> _Signature | None:
    """The constructor of a plain dataclass or named tuple, which takes its fields."""
    definition, body = kind.binding.name.parent, kind.binding.body
    if not (definition and body) or definition.has_error:
        return None
    decorators = "".join(_decorators(definition))
    bases = text_of(definition.child_by_field_name("superclasses"))
    is_dataclass = (
        _DATACLASS.fullmatch(decorators) and not bases and _STANDARD.search(kind.file.text)
    )
    if not (is_dataclass or (not decorators and re.fullmatch(r"\((typing\.)?NamedTuple\)", bases))):
        return None
    own = fields(kind.binding)
    is_steered = re.search(r"(?i)kw_only|\binit *=|\*\*", "".join([decorators, *map(text_of, own)]))
    is_branching = any(one.type.endswith(("if_statement", "try_statement")) for one in parts(body))
    if is_steered or is_branching or re.search(r"__(init|new)__", text_of(body)):
        return None
    if re.search(r"\bpydantic\b", kind.file.text):
        return None
    found = _Signature()
    for one in own:
        name, value = (text_of(one.child_by_field_name(side)) for side in ("left", "right"))
        if "ClassVar" not in text_of(one.child_by_field_name("type")):
            found.positional.append(name)
            found.by_name.add(name)
            # A property of its name would be its default.
            found.required += [] if value or f"def {name}(" in text_of(body) else [name]
    return found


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
    return rules.anywhere(name, r"\bdef NAME\b|^[ \t]+NAME *=", times=2, by_line=True)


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
