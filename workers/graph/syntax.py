"""What a language must say of its names for them to be resolved."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tree_sitter import Node

Kind = Literal["class", "function", "value", "import"]
Role = Literal["call", "import", "subclass", "mention"]


class Import(NamedTuple):
    module: str
    member: str = ""
    """Empty for the module itself."""


@dataclass(frozen=True)
class Binding:
    """One place where a name is given its meaning."""

    name: Node
    scope: Node
    kind: Kind = "value"
    body: Node | None = None
    """A class's members are bound in this."""
    hint: Node | None = None
    """A value's type or initialiser, or a function's return type: what has its members."""
    declared: bool = False
    """Whether the hint is a type, which holds whatever is assigned later."""
    source: Import | None = None
    owner: str = ""
    """The type that a method belongs to, where it is written apart from that."""
    since: int = 0
    """The byte from which it is visible."""
    lexical: bool = True
    """False for what only a dot or an import can reach."""


class Module(NamedTuple):
    paths: tuple[str, ...]
    folder: str | None = None
    """Where its sub-modules lie."""


class Outside:
    """Certainly nothing of this project's."""


OUTSIDE = Outside()


class Project(NamedTuple):
    paths: frozenset[str]
    text: Callable[[str], str]


class Syntax:
    """One is made for each project, so it may remember the project's layout."""

    names: frozenset[str] = frozenset({"identifier"})
    members: dict[str, tuple[str, str]] = {}  # noqa: RUF012
    """For each kind of dotted node, its fields before and after the dot."""
    calls: dict[str, str] = {}  # noqa: RUF012
    """For each kind of call, the field of what is called."""
    wrappers: frozenset[str] = frozenset()
    """Nodes that have the members of their first named child."""
    heritage: frozenset[str] = frozenset()
    shallowest_base_wins = False
    labels_may_be_constants = False

    def __init__(self, project: Project) -> None:
        self.project = project

    def binding(self, name: Node) -> Binding | None:
        raise NotImplementedError

    def imported(self, name: Node) -> Import | Outside | None:
        """For a name inside an import that binds nothing itself."""
        return None

    def is_label(self, name: Node) -> bool:
        """Such as a keyword argument: it names no variable, and perhaps a member."""
        return False

    def sees(self, binding: Binding, use: Node) -> bool:
        return binding.lexical and use.start_byte >= binding.since

    def unbound(self, path: str, root: Node, name: str) -> Iterable[Import | Module]:
        """Where else a bare name may come from. A module stands for its member of that name."""
        return ()

    def reexported(self, root: Node, name: str) -> Iterable[Import | Node]:
        """What a module offers under a name that it does not bind."""
        return ()

    def whole(self, root: Node) -> Import | Node | None:
        """The one thing that a module offers in place of itself."""
        return None

    def module(self, path: str, spelling: str) -> Module | Outside | None:
        raise NotImplementedError

    def is_certain(self, path: str, spelling: str) -> bool:
        """Whether `module` had no choice to make, which the environment could make otherwise."""
        return True

    def submodule(self, module: Module, name: str) -> Module | None:
        return None

    def bases(self, binding: Binding) -> Iterable[Node]:
        return ()

    def receiver(self, node: Node) -> tuple[Node, bool] | None:
        """For `this` and its like: the name of the class, and whether its bases alone are meant."""
        return None

    def relatives(self, path: str, root: Node) -> Iterable[str]:
        """The other files in which a type of this one may have methods."""
        return ()


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode(errors="replace") if node else ""


def above(node: Node) -> Iterator[Node]:
    parent = node.parent
    while parent is not None:
        yield parent
        parent = parent.parent


def nearest(node: Node, kinds: Iterable[str]) -> Node:
    """The closest node above of one of these kinds, or else the root."""
    found = node
    for found in above(node):
        if found.type in kinds:
            break
    return found


def is_field(node: Node, field: str) -> bool:
    return node.parent is not None and node in node.parent.children_by_field_name(field)
