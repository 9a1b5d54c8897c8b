"""What a language must say of its uses for a broken one to be found."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import NamedTuple

from tree_sitter import Node

from workers.graph.files import File
from workers.graph.resolving import Bound, Meaning
from workers.graph.syntax import Binding, text_of
from workers.review.static.comparison import Version
from workers.review.static.uses.building import Builds

_BLANK = re.compile("comment|line_continuation")


class Use(NamedTuple):
    """One that is certainly sound or certainly broken. Any other is not listed."""

    node: Node
    subject: str
    """What is used, in words that are the same in both versions."""
    fault: str = ""
    """A finding's title."""
    why: str = ""
    stands_alone: bool = True
    """Whether the fault is certain even if the base does not show that this was ever sound."""

    @property
    def line(self) -> int:
        return self.node.start_point[0] + 1


class Rules:
    """One is made for each version of the project."""

    language = ""
    suffixes: tuple[str, ...] = ()
    calls: dict[str, str] = {}  # noqa: RUF012
    """For each kind of call, the field of what is called."""

    def __init__(self, version: Version) -> None:
        self.version, self.resolver = version, version.resolver
        self.builds = Builds(version)
        self.paths = sorted(one for one in version.paths if one.endswith(self.suffixes))
        self._holders = cache(lambda name: version.holding([name], self.paths))

    def imports(self, file: File) -> Iterable[Use]:
        """The modules that a file asks for."""
        raise NotImplementedError

    def uses(self, file: File, name: Node) -> Iterable[Use]:
        raise NotImplementedError

    def offers(self, file: File, name: str) -> list[tuple[str, str]]:
        """Each meaning that other code can reach by this name: its type, if any, and its shape."""
        found = ((self._owner(file, one), one) for one in file.bindings(name))
        return [(owner, self.shape(one)) for owner, one in found if owner is not None]

    def may_offer(self, file: File, name: Node) -> bool:
        """Whether other code can reach what is bound here."""
        if file.syntax is None:
            return True
        binding = file.syntax.binding(name)
        return binding is not None and self._owner(file, binding) is not None

    def shape(self, binding: Binding) -> str:
        holder = binding.name.parent
        parameters = holder.child_by_field_name("parameters") if holder else None
        return f"{binding.source or binding.kind}{text_of(parameters)}"

    def unbound_names(self, path: str) -> set[str]:
        """Those that a file has or offers and that no binding shows, as through a star."""
        return set()

    def whole(self, path: str) -> File | None:
        """A file of which every part can be read and parsed."""
        file = self.resolver.file(path) if self.version.is_readable(path) else None
        return None if file is None or file.root.has_error else file

    def anywhere(self, name: str, pattern: str, times: int = 1, *, by_line: bool = False) -> bool:
        """Whether the project has a pattern that often. `NAME` in it stands for the name."""
        wanted = re.compile(pattern.replace("NAME", re.escape(name)), re.MULTILINE)
        texts: Iterable[str] = map(self.version.text, self._holders(name))
        if by_line:
            texts = (line for text in texts for line in text.split("\n") if name in line)
        found = (one for text in texts for one in wanted.finditer(text))
        return len(list(islice(found, times))) == times

    def meaning(self, file: File, node: Node | None) -> Meaning:
        return self.resolver.meaning(file, node) if node else None

    def call_of(self, name: Node) -> tuple[Node, Node] | None:
        """The call in which this name is called, and the whole of what is called."""
        parent = name.parent
        dotted = parent and name.prev_sibling and name.prev_sibling.type in (".", "?.")
        callee = parent if parent and dotted else name
        call = callee.parent
        field = self.calls.get(call.type) if call else None
        return (
            (call, callee) if call and field and call.child_by_field_name(field) == callee else None
        )

    def _owner(self, file: File, binding: Binding) -> str | None:
        if binding.scope == file.root:
            return binding.owner
        holder = binding.scope.parent
        is_type = holder is not None and holder.type in ("class_definition", "type_spec")
        return text_of(holder.child_by_field_name("name")) if holder and is_type else None


def parts(node: Node | None) -> list[Node]:
    return [one for one in node.named_children if not _BLANK.search(one.type)] if node else []


def below(node: Node, kinds: Iterable[str], pattern: bytes) -> Iterator[Node]:
    """The nodes of these kinds that hold a match of the pattern as one of their own tokens."""
    for found in re.finditer(pattern, node.text or b""):
        token = node.descendant_for_byte_range(*(node.start_byte + at for at in found.span()))
        if token and token.parent and token.parent.type in kinds:
            yield token.parent


def call_use(name: Node, callee: Node, target: Bound, misfit: str) -> Use:
    subject = f"{text_of(callee)}()"
    if not misfit:
        return Use(name, subject)
    place = f"{target.file.path}:{target.binding.name.start_point[0] + 1}"
    fault = f"A call of `{text_of(name)}` {misfit}"
    return Use(name, subject, fault, f"The call does not fit the definition at `{place}`.")


def miscount(given: int, least: int, most: int | None) -> str:
    if given < least:
        return f"has too few arguments: {given}, where it needs {least}"
    if most is not None and given > most:
        return f"has too many arguments: {given}, where it takes {most}"
    return ""
