"""Describing the values of a call, and varying them a little.

It is copied into the sandbox and runs on the project's Python, so it needs only the standard
library. `outline` runs inside the tests, and so calls none of the project's code.
"""

from __future__ import annotations

import enum
import inspect
import itertools
import math
from collections import deque
from collections.abc import Iterator
from typing import Any

MAX_VARIATIONS = 24

_ATOMS = (type(None), bool, int, float, str, bytes)
_SEQUENCES = (list, tuple, set, frozenset, deque)
_ITEMS = 50
_NODES = 1_500
_ATOM_CHARS = 2_000
_SAMPLES: dict[str, tuple[Any, ...]] = {
    "bool": (True, False),
    "int": (0, 1),
    "float": (0.0, 1.5),
    "str": ("", "a"),
    "list": ([],),
    "dict": ({},),
}


def outline(value: Any, depth: int, *, exact: bool) -> str:
    """Objects go by their class. Unless `exact`, so do numbers and texts that are not empty."""
    kind = type(value)
    if kind in _ATOMS:
        return _atom(value) if exact else f"{kind.__name__}{bool(value)}"
    if issubclass(kind, type):
        return str(value.__name__)
    if depth and issubclass(kind, dict):
        pairs = itertools.islice(dict.items(value), _ITEMS)
        inner = [
            f"{outline(k, 0, exact=True)}:{outline(v, depth - 1, exact=exact)}" for k, v in pairs
        ]
    elif depth and kind in (list, tuple):
        inner = [outline(one, depth - 1, exact=exact) for one in value[:_ITEMS]]
    elif depth and not exact:
        # An object's settings tell one input from another.
        named = itertools.islice(_attributes(value).items(), _ITEMS)
        inner = [f"{k}:{outline(v, min(depth - 1, 1), exact=False)}" for k, v in named]
    else:
        inner = []
    return f"{kind.__name__}({','.join(inner if exact else sorted(set(inner)))})"


def is_literal(value: Any, depth: int = 6) -> bool:
    """Whether its `repr` makes it again."""
    if type(value) is float:
        return math.isfinite(value)
    if type(value) in _ATOMS:
        return True
    inner = [*value, *value.values()] if type(value) is dict else value
    plain = type(value) in (dict, list, tuple, set)
    return plain and depth > 0 and all(is_literal(one, depth - 1) for one in inner)


def render(value: Any, depth: int = 8, objects: int = 2) -> str:
    """As `repr`, but with an object's public attributes in place of its address."""
    left = [_NODES]

    def text(one: Any, depth: int, objects: int) -> str:
        left[0] -= 1
        if isinstance(one, _ATOMS) or isinstance(one, enum.Enum):  # noqa: SIM101
            return _atom(one)
        if depth < 0 or left[0] < 0:
            return "..."
        if isinstance(one, dict):
            pairs = (f"{text(k, 1, 0)}: {text(v, depth - 1, objects)}" for k, v in one.items())
            return "{" + ", ".join(itertools.islice(pairs, _NODES)) + "}"
        if isinstance(one, _SEQUENCES):
            items = [text(item, depth - 1, objects) for item in itertools.islice(one, _NODES)]
            if isinstance(one, (set, frozenset)):
                return "{" + ", ".join(sorted(items)) + "}" if items else "set()"
            return ("({})" if isinstance(one, tuple) else "[{}]").format(", ".join(items))
        public = sorted(item for item in _attributes(one).items() if item[0][:1] != "_")
        if public and objects:
            inside = (f"{name}={text(item, depth - 1, objects - 1)}" for name, item in public)
            return f"{type(one).__name__}({', '.join(inside)})"
        return f"{type(one).__name__}(...)" if public else _opaque(one)

    return text(value, depth, objects)


def state(arguments: dict[str, Any]) -> dict[str, str]:
    """What the arguments hold, by the expression that reaches it, nearest first."""
    found: dict[str, str] = {}
    waiting, seen = deque(arguments.items()), set()
    while waiting and len(found) < _NODES:
        path, value = waiting.popleft()
        if id(value) in seen:
            continue
        inner: list[tuple[str, Any]] = []
        if isinstance(value, dict):
            inner = [(f"{path}[{render(key, 1, 0)}]", one) for key, one in value.items()]
        elif isinstance(value, (list, tuple)):
            inner = [(f"{path}[{at}]", one) for at, one in enumerate(value)]
        elif not isinstance(value, enum.Enum):
            inner = [(f"{path}.{name}", one) for name, one in _attributes(value).items()]
        if inner or isinstance(value, (dict, list)):
            seen.add(id(value))
            waiting.extend(inner[:_ITEMS])
        found[path] = type(value).__name__ if inner else render(value, 1, 0)
    # What lies beyond the limit is unknown, which is not the same as absent.
    return found | {path: "?" for path, _ in waiting}


def variations(
    signature: inspect.Signature, arguments: dict[str, Any], words: list[Any]
) -> dict[str, bool]:
    """Statements that each change one thing, and whether a caller could surely do the same.

    `words` are the constants and attribute names in the function.
    """
    each = []
    for name, value in arguments.items():
        parameter = signature.parameters[name]
        if parameter.kind is parameter.VAR_POSITIONAL:
            continue
        found = [*_declared(parameter, value), *_varied(name, value, words, 3, sure=True)]
        if parameter.kind is parameter.VAR_KEYWORD:
            found = [(statement, False) for statement, _ in found]
        each.append(sorted(found, key=lambda one: not one[1]))
    in_turn = (one for row in itertools.zip_longest(*each) for one in row if one)
    return dict(itertools.islice(in_turn, MAX_VARIATIONS))


def _declared(parameter: inspect.Parameter, value: Any) -> Iterator[tuple[str, bool]]:
    """What its default and its annotation allow."""
    note, default = parameter.annotation, parameter.default
    text = note.__name__ if isinstance(note, type) else str(note)
    kinds = text.replace("typing.", "").replace("Optional[", "None|").replace(" ", "").split("|")
    others = [default] if is_literal(default) else [None] * ("None" in kinds)
    if value is None:
        others += (one for kind in kinds for one in _SAMPLES.get(kind.split("[")[0].strip("]"), ()))
    for other in others:
        if type(other) is not type(value) or other != value:
            yield f"{parameter.name} = {other!r}", True


def _varied(
    path: str, value: Any, words: list[Any], depth: int, *, sure: bool
) -> Iterator[tuple[str, bool]]:
    yield from ((f"{path} = {one}", sure) for one in _neighbours(path, value, words))
    if not depth:
        return
    if isinstance(value, dict):
        keys = sorted((k for k in value if type(k) in (str, int)), key=lambda k: k not in words)
        for key in keys[:4]:
            yield f"del {path}[{key!r}]", sure
            yield from _varied(f"{path}[{key!r}]", value[key], words, depth - 1, sure=sure)
        absent = [one for one in words if isinstance(one, str) and one not in value]
        yield from ((f"{path}[{one!r}] = 'a'", False) for one in absent[:6])
    elif type(value) is list and value:
        yield from _varied(f"{path}[0]", value[0], words, depth - 1, sure=sure)
    else:
        # An object may keep its attributes in step, which this does not.
        for name, inner in _attributes(value).items():
            if name in words and inner is None:
                yield f"{path}.{name} = 1", False
            elif name in words:
                yield from _varied(f"{path}.{name}", inner, words, depth - 1, sure=False)


def _neighbours(path: str, value: Any, words: list[Any]) -> list[str]:
    """Values of the same type, since a function need not handle any other."""
    kind = type(value)
    others: list[Any] = []
    named = [one for one in words if type(one) is kind][:4]
    if kind is bool:
        others = [not value]
    elif kind in (int, float):
        others = [kind(0), kind(1), kind(-1), value + 1, value - 1]
        others += (one + step for one in named for step in (0, 1, -1))
    elif kind in (str, bytes) and len(value) < 200:
        space = " " if kind is str else b" "
        others = [kind(), value[:1], value.swapcase(), value + space, value[:-1], *named]
    elif kind in (list, tuple) and value:
        longer = [f"{path}[:1]", f"{path}[::-1]"] * (len(value) > 1)
        # A tuple is mostly a record, whose length is part of its type.
        return ["[]", *longer, f"{path} + {path}[:1]"] if kind is list else []
    elif kind in (dict, set, str, bytes):
        others = [kind()]
    return [*dict.fromkeys(repr(one) for one in others if one != value and is_literal(one))]


def _attributes(value: Any) -> dict[str, Any]:
    kind = type(value)
    if issubclass(kind, (type, type(enum), type(_atom))):
        return {}
    found: dict[str, Any] = {}
    for name in ("__dict__", *getattr(kind, "__slots__", ())):
        try:
            inner = object.__getattribute__(value, name)
        except Exception:
            continue
        found.update(inner if name == "__dict__" else {name: inner})
    return {name: one for name, one in found.items() if isinstance(name, str)}


def _atom(value: Any) -> str:
    huge = isinstance(value, int) and value.bit_length() > _ATOM_CHARS
    return (hex(value) if huge else repr(value))[:_ATOM_CHARS]


def _opaque(value: Any) -> str:
    if isinstance(value, type) or inspect.isroutine(value):
        return str(getattr(value, "__name__", "a function"))
    try:
        return repr(value)[:_ATOM_CHARS]
    except Exception:
        return f"{type(value).__name__}(...)"
