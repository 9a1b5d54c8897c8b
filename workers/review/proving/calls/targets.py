"""Which functions to call, and from whose calls their arguments come."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from workers.review.proving.pair import Function, Pair
from workers.review.proving.sides import Content, Overlay, Side
from workers.toolchains.python import census

MAX_TARGETS = 40

_MAX_CALLERS = 3
_MAX_LENDERS = 8
_SAMPLES = {"str": "a", "int": 1, "float": 1.5, "bool": True, "list": [], "dict": {}}
_WATCH = '@__import__("ganger_call_probe").watch({!r})\n'


@dataclass(eq=False)
class Target:
    """A function or method that both versions have."""

    path: str
    old_path: str
    name: str
    old: census.Function
    new: census.Function
    changed: Function | None

    @property
    def key(self) -> str:
        return f"{self.path}:{self.name}"

    @property
    def owner(self) -> tuple[str, str]:
        return self.path, self.name.rpartition(".")[0]

    @property
    def keeps_its_signature(self) -> bool:
        return ast.dump(self.old.args) == ast.dump(self.new.args)

    @cached_property
    def samples(self) -> dict[str, object]:
        """A value for each required parameter that is annotated with a plain type."""
        given = (one for one in ast.walk(self.new.args) if isinstance(one, ast.arg))
        notes = {one.arg: ast.unparse(one.annotation) for one in given if one.annotation}
        kinds = {name: re.split(r"[\[ ]", note)[0] for name, note in notes.items()}
        return {n: _SAMPLES[k] for n, k in kinds.items() if n in self.required and k in _SAMPLES}

    @property
    def is_public(self) -> bool:
        parts = [*self.path.removesuffix(".py").split("/"), *self.name.split(".")]
        return not any(one.startswith("_") and not one.endswith("__") for one in parts)

    @cached_property
    def parameters(self) -> list[str]:
        given = self.new.args
        every = (*given.posonlyargs, *given.args, given.vararg, *given.kwonlyargs, given.kwarg)
        return [one.arg for one in every if one]

    @cached_property
    def required(self) -> set[str]:
        given = self.new.args
        positional = [*given.posonlyargs, *given.args]
        named = zip(given.kwonlyargs, given.kw_defaults, strict=True)
        needed = positional[: len(positional) - len(given.defaults)]
        return {one.arg for one in (*needed, *(name for name, default in named if not default))}

    @cached_property
    def words(self) -> list[object]:
        """Its constants and attribute names, with those that only one version has first."""
        old, new = list(_words(self.old)), list(_words(self.new))
        return sorted(dict.fromkeys([*new, *old]), key=lambda one: one in old and one in new)

    def mentions(self, names: set[str]) -> bool:
        said = (
            getattr(one, "id", None) or getattr(one, "attr", None) for one in ast.walk(self.new)
        )
        return not names.isdisjoint(said)


def find_targets(pair: Pair) -> list[Target]:
    """All that the changed files have in both versions."""
    changed = {(one.path, one.new.qualified): one for one in pair.functions}
    found = []
    for edit in (one for one in pair.code if one.path.endswith(".py")):
        olds, news = _functions(edit.before), _functions(edit.after)
        for name in (one for one in news if one in olds):
            same = _code(olds[name]) == _code(news[name])
            function = None if same else changed.get((edit.path, name))
            found.append(
                Target(edit.path, edit.diff.old_path, name, olds[name], news[name], function)
            )
    return found


def callers(targets: list[Target], callee: Target) -> list[Target]:
    """The nearest public functions of its file that lead to a private one."""
    beside = [one for one in targets if one.path == callee.path]
    reached, found = [callee], list[Target]()
    for one in reached:
        if not one.is_public:
            new = [c for c in beside if c not in reached and c.mentions({one.new.name})]
            reached += new
            found += (caller for caller in new if caller.is_public)
    return found[:_MAX_CALLERS]


def lenders(targets: list[Target], target: Target) -> list[Target]:
    """Its neighbours whose parameters have the names of all that it needs and has no sample of."""
    needed = target.required - target.samples.keys()
    fitting = [
        one
        for one in targets
        if one is not target and one.owner == target.owner
        if needed <= set(one.parameters) and one.new.name != "__init__"
    ]
    shared = set(target.parameters).intersection
    return sorted(fitting, key=lambda one: -len(shared(one.parameters)))[:_MAX_LENDERS]


def watching(side: Side, targets: Iterable[Target], *, old: bool) -> Overlay:
    """Their files, each with a line more above each of them."""
    marks: dict[str, dict[int, str]] = {}
    for one in targets:
        node, path = (one.old, one.old_path) if old else (one.new, one.path)
        marks.setdefault(path, {})[node.lineno] = one.key
    overlay = {}
    for path, content in side.contents(marks).items():
        if content:
            lines = content.data.splitlines(keepends=True)
            for at, key in marks[path].items():
                indent = re.split(rb"\S", lines[at - 1])[0]
                lines[at - 1] = indent + _WATCH.format(key).encode() + lines[at - 1]
            overlay[path] = Content(b"".join(lines), content.mode)
    return overlay


def unshifted(targets: Iterable[Target], path: str, line: int) -> int:
    """The head's own number for a line of a watched file."""
    for at in sorted(one.new.lineno for one in targets if one.path == path):
        line -= at < line
    return line


def _functions(text: str | None) -> dict[str, census.Function]:
    module = census.parse_python(text or "")
    found = census.python_functions(module) if module else {}
    # A property's setter is its namesake.
    return {name.replace("::", "."): node for name, (node, _) in found.items()}


def _body(node: census.Function) -> list[ast.stmt]:
    return node.body[1:] if ast.get_docstring(node) is not None else node.body


def _code(node: census.Function) -> list[str]:
    """What decides its behaviour, which a docstring and annotations do not."""
    defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
    names = [one.arg for one in ast.walk(node.args) if isinstance(one, ast.arg)]
    return [*names, *map(ast.dump, (*defaults, *_body(node)))]


def _words(node: census.Function) -> Iterator[object]:
    for one in (inner for statement in _body(node) for inner in ast.walk(statement)):
        if isinstance(one, ast.Constant) and type(one.value) in (int, str):
            # A large number could make a slow call out of any function.
            if len(repr(one.value)) < (4 if isinstance(one.value, int) else 30):
                yield one.value
        elif isinstance(one, ast.Attribute):
            yield one.attr
