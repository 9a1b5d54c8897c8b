"""Go: packages, their names, the members of their types, and calls."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache

from tree_sitter import Node

from workers.graph.files import File
from workers.graph.resolving import Bound
from workers.graph.syntax import Import, Module, is_field, nearest, text_of
from workers.review.static.comparison import Version
from workers.review.static.uses.rules import Rules, Use, call_use, miscount, parts

_PREDECLARED = frozenset(
    "any bool byte comparable complex64 complex128 error float32 float64 int int8 int16 int32 "  # noqa: SIM905
    "int64 rune string uint uint8 uint16 uint32 uint64 uintptr true false iota nil append cap "
    "clear close complex copy delete imag len make max min new panic print println real recover "
    "_".split()
)
_NEVER_BUILT = re.compile(r"^//( \+|go:)build .*(?<![!\w])(ignore|never)\b", re.MULTILINE)
_UNDEFINED = "The package does not compile."


class GoRules(Rules):
    language, suffixes = "Go", (".go",)
    calls = {"call_expression": "function"}  # noqa: RUF012

    def __init__(self, version: Version) -> None:
        super().__init__(version)
        self._package, self._declares = cache(self._find_package), cache(self._find_declaration)
        self._has_member = cache(self._find_member)

    def imports(self, file: File) -> Iterator[Use]:
        assert file.syntax
        for node in filter(None, (one.child_by_field_name("path") for one in _imports(file))):
            spelling = text_of(node)[1:-1]
            module = file.syntax.module(file.path, spelling)
            if not (isinstance(module, Module) and file.syntax.is_certain(file.path, spelling)):
                continue
            if module.paths:
                yield Use(node, spelling)
            elif _is_built(file) and not self._may_come_from_elsewhere(file, spelling):
                fault = f"The package `{spelling}` does not exist"
                yield Use(node, spelling, fault, "It has no files left.", stands_alone=False)

    def uses(self, file: File, name: Node) -> Iterator[Use]:
        parent = name.parent
        assert parent and file.syntax
        if file.root.has_error or not _is_built(file) or file.syntax.binding(name):
            return
        fields = file.syntax.members.get(parent.type)
        if fields and is_field(name, fields[1]):
            owner = self.meaning(file, parent.child_by_field_name(fields[0]))
            yield from self._member(name, self.resolver.holder(owner), text_of(parent))
        elif file.syntax.is_label(name):
            literal = nearest(name, ("literal_value",)).parent
            kind = self.meaning(file, literal.child_by_field_name("type") if literal else None)
            yield from self._member(name, kind, f"{text_of(name)}:") if _is_struct(kind) else ()
        elif name.type != "field_identifier" and parent.type not in (
            "package_clause",
            "import_spec",
        ):
            yield from self._bare(file, name)
        if call := self.call_of(name):
            yield from self._call(file, name, *call)

    def unbound_names(self, path: str) -> set[str]:
        file = self.resolver.file(path)
        return set(map(_imported_as, _imports(file))) if file else set()

    def _may_come_from_elsewhere(self, file: File, spelling: str) -> bool:
        manifests = [one for one in self.version.paths if posixpath.basename(one) == "go.mod"]
        for manifest in manifests:
            text = self.version.text(manifest)
            required = re.findall(r"(\S+) +v\d", text)
            if any(f"{spelling}/".startswith(f"{one}/") for one in required):
                return True
            for name in re.findall(r"^module +(\S+)", text, re.MULTILINE):
                folder = posixpath.dirname(manifest) + spelling.removeprefix(name)
                if spelling.startswith(name) and self._is_generated(folder.strip("/"), ()):
                    return True
        return False

    def _is_generated(self, folder: str, paths: tuple[str, ...]) -> bool:
        """Whether a package may have files that the repository does not keep."""
        if not paths and self.builds.ignores(f"{folder}/any.go".lstrip("/")):
            return True
        folders = [folder[:at] for at in range(len(folder) + 1) if folder[at : at + 1] in "/"]
        ignored = "\n".join(
            self.version.text(f"{one}/.gitignore".lstrip("/")) for one in ("", *folders)
        )
        return bool(re.search(r"(?m)^[^#!].*\.go\s*$", ignored)) or folder in self.version.paths

    def _may_be_made(self, paths: tuple[str, ...]) -> bool:
        beside = f"{posixpath.dirname(paths[0])}/".lstrip("/")
        texts = map(self.version.text, paths)
        return any("go:generate" in one for one in texts) or any(
            one.startswith(beside) and one.endswith((".proto", ".templ", ".y", ".tmpl", ".bazel"))
            for one in self.version.paths
        )

    def _find_declaration(self, paths: tuple[str, ...], name: str, owner: str) -> bool | None:
        """Under any build tag. None if it cannot be told."""
        for path in paths:
            if not self.version.is_readable(path):
                return None
            if name in self.version.text(path):
                if (file := self.whole(path)) is None:
                    return None
                if any(b.scope == file.root and b.owner == owner for b in file.bindings(name)):
                    return True
        return False

    def _lacking(
        self, node: Node, subject: str, fault: str, paths: tuple[str, ...]
    ) -> Iterator[Use]:
        if not self._is_generated(posixpath.dirname(paths[0]), paths):
            yield Use(node, subject, fault, _UNDEFINED, not self._may_be_made(paths))

    def _find_package(self, file: File) -> tuple[str, ...]:
        """With the files beside it that cannot be read, which may belong to it."""
        assert file.syntax
        folder = posixpath.dirname(file.path)
        beside = (one for one in self.paths if posixpath.dirname(one) == folder)
        unread = (one for one in beside if not self.version.is_readable(one))
        return file.path, *file.syntax.relatives(file.path, file.root), *unread

    def _member(self, node: Node, holder: object, subject: str) -> Iterator[Use]:
        name = text_of(node)
        if isinstance(holder, Module) and holder.paths:
            folder = posixpath.dirname(holder.paths[0])
            # A package's tests may export more of it to its outside tests.
            paths = tuple(one for one in self.paths if posixpath.dirname(one) == folder)
            has, place = self._declares(paths, name, ""), f"The package in `{folder or '.'}/`"
        elif isinstance(holder, Bound) and holder.binding.kind == "class":
            paths, place = self._package(holder.file), f"`{text_of(holder.binding.name)}`"
            has = self._has_member(holder, name)
        else:
            return
        if has:
            yield Use(node, subject)
        elif has is False:
            yield from self._lacking(node, subject, f"{place} has no `{name}`", paths)

    def _find_member(self, kind: Bound, name: str) -> bool | None:
        answer: bool | None = False
        for one in self.resolver.lineage(kind):
            body = one.binding.body if isinstance(one, Bound) else None
            if not (isinstance(one, Bound) and body and one.binding.kind == "class"):
                answer = None
                continue
            owner, paths = text_of(one.binding.name), self._package(one.file)
            has = self._declares(paths, name, owner)
            if has or any(b.scope == body for b in one.file.bindings(name)):
                return True
            # An embedded type is a field too, and methods may be declared on an alias.
            texts = "\n".join(map(self.version.text, paths))
            aliased = re.search(rf"\w += +{owner}\b(?![.({{\[])", texts)
            embedded = re.search(
                rf"(?m)^\s*\*?(\w+\.)?{name}\b|[{{;] *\*?(\w+\.)?{name}\b", text_of(body)
            )
            if (
                has is None
                or aliased
                or embedded
                or body.type not in ("struct_type", "interface_type")
            ):
                answer = None
        return answer

    def _bare(self, file: File, node: Node) -> Iterator[Use]:
        assert file.syntax
        name = text_of(node)
        if name in _PREDECLARED or _is_local(file, node):
            return
        sources = file.syntax.unbound(file.path, file.root, name)
        if imported := [one for one in sources if isinstance(one, Import)]:
            yield from () if imported[0].member else [Use(node, name)]
            return
        has = self._declares(paths := self._package(file), name, "")
        if has:
            yield Use(node, name)
        elif has is False and not (self._may_be_imported(file, node) or _is_misread(file, name)):
            yield from self._lacking(node, name, f"`{name}` is not defined", paths)

    def _may_be_imported(self, file: File, node: Node) -> bool:
        """A package's name need not be the end of its path. Then nothing uses that end."""
        if not (node.next_sibling and node.next_sibling.type == "."):
            return False
        plain = (one for one in _imports(file) if not one.child_by_field_name("name"))
        ends = map(_imported_as, plain)
        return not all(one.isidentifier() and self._qualifies(file, one) for one in ends)

    def _qualifies(self, file: File, name: str) -> bool:
        dotted = (
            n for n in file.occurrences(name) if n.next_sibling and n.next_sibling.type == "."
        )
        return any(not (n.prev_sibling or _is_local(file, n)) for n in dotted)

    def _call(self, file: File, name: Node, call: Node, callee: Node) -> Iterator[Use]:
        target = self.meaning(file, callee)
        if not isinstance(target, Bound) or (callee == name and _is_local(file, name)):
            return
        definition, given = target.binding.name.parent, parts(call.child_by_field_name("arguments"))
        listed = definition.child_by_field_name("parameters") if definition else None
        if listed is None or target.file.root.has_error or text_of(call).endswith("...)"):
            return
        # One call can stand for several values, and `T.method` takes its receiver as one more.
        if len(given) == 1 and given[0].type == "call_expression":
            return
        operand = callee.child_by_field_name("operand")
        receiver = self.meaning(file, operand)
        if (
            isinstance(receiver, Bound)
            and receiver.binding.kind == "class"
            and not text_of(operand).endswith("}")
        ):
            return
        fixed = [one for one in parts(listed) if not one.type.startswith("variadic")]
        least = sum(len(one.children_by_field_name("name")) or 1 for one in fixed)
        most = least if len(fixed) == len(parts(listed)) else None
        misfit = miscount(len(given), least, most)
        if not (misfit and self._has_twin(target)):
            yield call_use(name, callee, target, misfit)

    def _has_twin(self, function: Bound) -> bool:
        """One of the same name for another platform."""
        others = self._package(function.file)[1:]
        name, owner = text_of(function.binding.name), function.binding.owner
        return self._declares(others, name, owner) is not False


def _is_built(file: File) -> bool:
    hidden = any(one.startswith(("_", ".")) for one in file.path.split("/"))
    return not (hidden or _NEVER_BUILT.search(file.text[:3_000]))


def _is_struct(kind: object) -> bool:
    body = kind.binding.body if isinstance(kind, Bound) else None
    return body is not None and body.type == "struct_type"


def _imports(file: File) -> Iterator[Node]:
    for declaration in (one for one in file.root.children if one.type == "import_declaration"):
        for one in parts(declaration):
            yield from parts(one) if one.type == "import_spec_list" else [one]


def _imported_as(spec: Node) -> str:
    path = re.sub(r"[/.]v\d+$", "", text_of(spec.child_by_field_name("path"))[1:-1])
    return text_of(spec.child_by_field_name("name")) or path.rpartition("/")[2]


def _is_misread(file: File, name: str) -> bool:
    """In a long list of parameters, the grammar takes the first names for types."""
    holders = (one.parent for one in file.occurrences(name) if one.parent)
    return any(
        not one.child_by_field_name("name") and sibling.child_by_field_name("name")
        for one in holders
        if one.type == "parameter_declaration"
        for sibling in parts(one.parent)
    )


def _is_local(file: File, node: Node) -> bool:
    """Whether its declaration binds the name anywhere, a receiver's type parameters included."""
    top = node
    while top.parent and top.parent != file.root:
        top = top.parent
    name, receiver = text_of(node), text_of(top.child_by_field_name("receiver"))
    inside = (one for one in file.bindings(name) if one.lexical and one.scope != file.root)
    return bool(re.search(rf"\[.*\b{name}\b", receiver)) or any(
        top.start_byte <= one.name.start_byte < top.end_byte for one in inside
    )
