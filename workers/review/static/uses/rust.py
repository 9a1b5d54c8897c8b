"""Rust: modules' files, and paths within a crate. Macros leave little else certain."""

import posixpath
import re
from collections.abc import Iterator
from itertools import takewhile

from tree_sitter import Node

from workers.graph.files import File
from workers.graph.syntax import above, is_field, text_of
from workers.review.static.uses.rules import Rules, Use, parts

_ROOTS = ("lib.rs", "main.rs")
_STARTS = ("crate", "super", "self")
_WHY = "The crate does not compile."


class RustRules(Rules):
    language, suffixes = "Rust", (".rs",)

    def imports(self, file: File) -> Iterator[Use]:
        folder, own = posixpath.split(file.path)
        for item in file.root.named_children:
            node = item.child_by_field_name("name")
            if item.type != "mod_item" or not node or item.child_by_field_name("body"):
                continue
            # Any file may be the root of a crate, and then its modules lie beside it.
            name = text_of(node).removeprefix("r#")
            stems = [posixpath.join(folder, *one, name) for one in ((), (own[:-3],))]
            if any(map(self._file_of, stems)):
                yield Use(node, f"mod {name}")
            elif not (_is_conditional(item) or any(self.builds.may_make(s, ".rs") for s in stems)):
                fault = f"The module `{name}` has no file"
                alone = own in (*_ROOTS, "mod.rs") and not self.builds.is_named(name)
                yield Use(node, f"mod {name}", fault, _WHY, alone)

    def uses(self, file: File, name: Node) -> Iterator[Use]:
        steps = _path_to(name)
        if steps[1:] and _has_module(file, steps[0]):
            steps.insert(0, "self")
        roots = self._roots(file.path) if steps[0] in _STARTS and steps[1:] else []
        place = self._place(file.path, roots) if roots else None
        if place is None or not (steps := _from_root(steps, place, name)):
            return
        subject, folder = "::".join(steps), posixpath.dirname(roots[0])
        inner = self._file_of(posixpath.join(folder, *steps[:-1])) if steps[:-1] else None
        paths = [inner] if inner else [] if steps[:-1] else roots
        files = [self.whole(one) for one in paths]
        if any(one and _may_declare(one, steps[-1]) for one in files):
            yield Use(name, subject)
        elif files and all(one and _is_closed(one, steps[-1]) for one in files):
            is_macro = not steps[:-1] and self.anywhere(steps[-1], r"macro_rules! *NAME\b")
            if not is_macro and not any(map(_is_conditional, above(name))):
                fault = f"`{paths[0]}` has no `{steps[-1]}`"
                yield Use(name, subject, fault, _WHY, stands_alone=False)

    def offers(self, file: File, name: str) -> list[tuple[str, str]]:
        return [("", "")] * _may_declare(file, name)

    def _place(self, path: str, roots: list[str]) -> list[str] | None:
        """The modules from the root down to a file, if each is declared by the one above."""
        folder = posixpath.dirname(roots[0])
        inside = path.removeprefix(f"{folder}/").removesuffix(".rs").removesuffix("/mod")
        steps, parents = [] if path in roots else inside.split("/"), roots
        for at, step in enumerate(steps, 1):
            if not any(
                re.search(rf"\bmod +(r#)?{re.escape(step)}\b", self.version.text(one))
                for one in parents
            ):
                return None
            # A module without a file is written out in the one above.
            own = self._file_of(posixpath.join(folder, *steps[:at]))
            parents = [own] if own else parents
        return steps

    def _file_of(self, stem: str) -> str | None:
        return next((p for p in (f"{stem}.rs", f"{stem}/mod.rs") if p in self.version.paths), None)

    def _roots(self, path: str) -> list[str]:
        before, found, after = f"/{path}".rpartition("/src/")
        roots = (f"{before}/src/{one}"[1:] for one in _ROOTS)
        is_ours = found and not after.startswith("bin/")
        return [one for one in roots if one in self.version.paths] if is_ours else []


def _path_to(name: Node) -> list[str]:
    """The steps up to a name, through the braces of a `use`."""
    parent, node = name.parent, name
    if parent and parent.type.startswith("scoped_") and is_field(name, "name"):
        node = parent
    if is_field(name, "alias"):
        return [""]
    lists = (one for one in above(node) if one.type == "use_list" and one.parent)
    heads = [text_of(one.parent and one.parent.child_by_field_name("path")) for one in lists]
    return re.split(r"\s*::\s*", "::".join(filter(None, [*reversed(heads), text_of(node)])))


def _from_root(steps: list[str], place: list[str], name: Node) -> list[str]:
    """Nothing if the path starts inside a module that is written out in the file."""
    if steps[0] == "crate":
        return steps[1:]
    ups = len(list(takewhile("super".__eq__, steps)))
    outer = ups - sum(one.type == "mod_item" for one in above(name))
    return place[: len(place) - outer] + steps[ups or 1 :] if 0 <= outer <= len(place) else []


def _has_module(file: File, name: str) -> bool:
    return bool(re.search(rf"(?m)^(pub\S* )?mod {re.escape(name)};", file.text))


def _may_declare(file: File, name: str) -> bool:
    return any(
        text_of(item.child_by_field_name("name")) == name
        or (item.type == "use_declaration" and re.search(rf"\b{name}\b(?!::)", text_of(item)))
        for item in file.root.named_children
    )


def _is_closed(file: File, name: str) -> bool:
    """Whether no star, macro or foreign block can give a module that name."""
    for item in parts(file.root):
        text = text_of(item)
        if item.type in ("macro_invocation", "expression_statement", "foreign_mod_item"):
            return False
        if item.type == "use_declaration" and "*" in text:
            return False
        if item.type in ("attribute_item", "extern_crate_declaration") and name in text:
            return False
        # A derive makes such names as `ConfigBuilder` from `Config`.
        own = text_of(item.child_by_field_name("name"))
        if item.type in ("struct_item", "enum_item", "trait_item") and own in name:
            return False
    return True


def _is_conditional(item: Node) -> bool:
    before = item.prev_named_sibling
    while before and (before.type == "attribute_item" or "comment" in before.type):
        if re.match(r"#\[(path|cfg(?!\(test\)))", text_of(before)):
            return True
        before = before.prev_named_sibling
    return False
