"""Python: imports, members of modules and classes, and calls."""

import posixpath
import re
import sys
from collections.abc import Iterator
from functools import cache

from tree_sitter import Node

from workers.graph.files import File
from workers.graph.resolving import Bound
from workers.graph.syntax import Binding, Import, Module, is_field, nearest, text_of
from workers.review.static.comparison import Version
from workers.review.static.guards import is_guarded
from workers.review.static.making import makes_modules, makes_names
from workers.review.static.uses import python_calls
from workers.review.static.uses.rules import Rules, Use, below, call_use

_IMPORTS = ("import_statement", "import_from_statement")
# A test's patch fails on a name that is not there, unless it says otherwise.
_PATCHED = (
    r"""\.NAME *(:[^=\n]+)?=(?!=)|(?<![\w.])setattr\([^)]*['"]NAME['"]"""
    r"""|['".]NAME['"](?s:.{0,200}?)\b(create=True|raising=False)"""
)
_DEFINED = r"""\b(def|class|as|import) NAME\b|\bNAME *(:|=(?!=))|\.NAME *,.*[^=]= |['"]NAME['"]"""
_ANSWERS_ANYTHING = re.compile(r"__getattr(ibute)?__|\bsetattr\(|__dict__|\bvars\(")


class PythonRules(Rules):
    language, suffixes = "Python", (".py",)
    calls = {"call": "function"}  # noqa: RUF012

    def __init__(self, version: Version) -> None:
        super().__init__(version)
        self._makes_names, self._makes_modules = cache(makes_names), cache(makes_modules)

    def imports(self, file: File) -> Iterator[Use]:
        for statement in below(file.root, _IMPORTS, rb"\bimport\b"):
            named = statement.children_by_field_name("module_name") or [
                one.child_by_field_name("name") or one
                for one in statement.children_by_field_name("name")
            ]
            for node in named:
                yield from self._module(file, node)

    def uses(self, file: File, name: Node) -> Iterator[Use]:
        parent = name.parent
        assert parent and file.syntax
        found: list[Use] = []
        if parent.type == "dotted_name" and isinstance(
            source := file.syntax.imported(name), Import
        ):
            module = file.syntax.module(file.path, source.module)
            if isinstance(module, Module) and file.syntax.is_certain(file.path, source.module):
                found += self._of_module(file, name, module, f"{source.module} {source.member}")
        elif is_field(name, "attribute") and not _is_set(parent):
            found += self._attribute(file, name, parent)
        if (call := self.call_of(name)) and (fit := python_calls.fit(self, file, *call)):
            found.append(call_use(name, call[1], *fit))
        yield from (one for one in found if not (one.fault and is_guarded(file, name)))

    def shape(self, binding: Binding) -> str:
        return super().shape(binding) + "".join(map(text_of, python_calls.fields(binding)))

    def unbound_names(self, path: str) -> set[str]:
        file = self.resolver.file(path)
        if not (file and file.syntax):
            return set()
        modules = (file.syntax.module(path, one) for one in python_calls.stars(file.text))
        paths = (one for module in modules if isinstance(module, Module) for one in module.paths)
        files = filter(None, map(self.resolver.file, paths))
        return {one.name for file in files for one in file.definitions if not one.parents}

    def _module(self, file: File, node: Node) -> Iterator[Use]:
        assert file.syntax
        spelling = text_of(node)
        if spelling.partition(".")[0] in sys.stdlib_module_names:
            return
        if isinstance(file.syntax.module(file.path, spelling), Module):
            if file.syntax.is_certain(file.path, spelling):
                yield Use(node, spelling)
            return
        # The longest part of it that is there.
        known, module = spelling, None
        while known.strip(".") and not isinstance(module, Module):
            known, _, name = known.rpartition(".")
            known += "." * (spelling.startswith(".") and not known.strip("."))
            module = file.syntax.module(file.path, known) if known else None
        if not spelling.strip(".") or is_guarded(file, node):
            return
        fault = f"The module `{spelling}` does not exist"
        if isinstance(module, Module):
            if file.syntax.is_certain(file.path, known) and self._lacks_file(module, name):
                why = "No file is there for it, so the import raises `ModuleNotFoundError`."
                yield Use(node, spelling, fault, why, self._stands_alone(module, name))
        elif not self._is_elsewhere(name):
            why = "Its file is gone, and no dependency takes its place."
            yield Use(node, spelling, fault, why, stands_alone=False)

    def _is_elsewhere(self, name: str) -> bool:
        spellings = {name, name.replace("_", "-")}
        return any(
            self.builds.is_named(one) or self.builds.may_make(one, ".py") for one in spellings
        )

    def _stands_alone(self, module: Module, name: str) -> bool:
        return bool(module.paths) and not (module.folder is not None and self.builds.is_named(name))

    def _lacks_file(self, module: Module, name: str) -> bool:
        stem = posixpath.normpath(f"{module.folder}/{name}")
        if module.folder is not None and self.builds.may_make(stem, ".py"):
            return False
        files = [self.whole(one) for one in module.paths]
        return all(one and not self._makes_modules(one) for one in files)

    def _of_module(self, file: File, node: Node, module: Module, subject: str) -> Iterator[Use]:
        name = text_of(node)
        assert file.syntax
        inner = file.syntax.submodule(module, name)
        has = True if inner else self._has(module, name, frozenset(), but=node)
        if has:
            yield Use(node, subject)
        elif has is False and self._lacks_file(module, name) and not self.anywhere(name, _PATCHED):
            place = module.paths[0] if module.paths else f"{module.folder}/"
            error = "AttributeError" if is_field(node, "attribute") else "ImportError"
            why = f"Nothing there defines or imports it, so this raises `{error}`."
            yield Use(
                node, subject, f"`{place}` has no `{name}`", why, self._stands_alone(module, name)
            )

    def _has(self, module: Module, name: str, seen: frozenset[str], but: Node) -> bool | None:
        """None if it cannot be told."""
        if not module.paths or module.paths[0] in seen:
            return False
        path = module.paths[0]
        file = self.resolver.file(path) if self.version.is_readable(path) else None
        if not (file and file.syntax):
            return None
        if any(one.scope == file.root and one.name != but for one in file.bindings(name)):
            return True
        hidden = rf"^\s*(global [\w, ]*|type +)\b{name}\b|\b{name} *:="
        if file.root.has_error or name.startswith("__") or self._makes_names(file):
            return None
        is_hidden = name in file.text and re.search(hidden, file.text, re.MULTILINE)
        if is_hidden or self._is_rebound(file, name):
            return None
        stars = (file.syntax.module(path, one) for one in python_calls.stars(file.text))
        answers = {
            self._has(one, name, seen | {path}, but) if isinstance(one, Module) else None
            for one in stars
        }
        return True if True in answers else None if None in answers else False

    def _is_rebound(self, file: File, name: str) -> bool:
        """By a stub beside it, or by a pattern that is not followed."""
        if re.search(rf"\b{name}\b", self.version.text(f"{file.path}i")):
            return True
        scopes = ("function_definition", "class_definition", "assignment", *_IMPORTS)
        return any(
            nearest(one, scopes) == file.root and _is_target(one) for one in file.occurrences(name)
        )

    def _attribute(self, file: File, node: Node, dotted: Node) -> Iterator[Use]:
        owner = self.meaning(file, dotted.child_by_field_name("object"))
        if isinstance(owner, Module):
            yield from self._of_module(file, node, owner, text_of(dotted))
            return
        kind, name = self.resolver.holder(owner), text_of(node)
        if not isinstance(kind, Bound) or name.startswith("__"):
            return
        line = [one for one in self.resolver.lineage(kind) if isinstance(one, Bound)]
        if any(one.scope == k.binding.body for k in line for one in k.file.bindings(name)):
            yield Use(node, text_of(dotted))
        elif self._lacks(kind, name):
            fault = f"`{text_of(kind.binding.name)}` has no `{name}`"
            why = "Nothing in the project defines it any more, so this raises `AttributeError`."
            yield Use(node, text_of(dotted), fault, why, stands_alone=False)

    def _lacks(self, kind: Bound, name: str) -> bool:
        """A subclass or any other code may add a member, so nothing at all may define it."""
        line = python_calls.plain_lineage(self, kind)
        own = "\n".join(text_of(one.binding.body) for one in line)
        if not line or f".{name} = " in own or _ANSWERS_ANYTHING.search(own):
            return False
        is_mixin = any("mixin" in text_of(one.binding.name).lower() for one in line)
        return not (is_mixin or self.anywhere(name, _DEFINED, by_line=True))


def _is_set(dotted: Node) -> bool:
    parent = dotted.parent
    return (
        parent is not None and parent.type == "assignment" and is_field(dotted, "left")
    ) or _is_target(dotted)


def _is_target(node: Node) -> bool:
    kinds = ("pattern_list", "tuple_pattern", "list_pattern", "as_pattern_target", "case_pattern")
    parent = node.parent
    return parent is not None and (
        parent.type in kinds or (parent.type == "for_statement" and is_field(node, "left"))
    )
