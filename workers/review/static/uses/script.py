"""JavaScript and TypeScript: imports, exports, a file's own names, and TypeScript's calls."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache, cached_property

from tree_sitter import Node

from workers.graph.files import File
from workers.graph.resolving import Bound
from workers.graph.script import Script
from workers.graph.syntax import Binding, Import, Module, is_field, nearest, text_of
from workers.review.static.comparison import Version
from workers.review.static.guards import is_guarded
from workers.review.static.uses.rules import Rules, Use, call_use, miscount, parts
from workers.review.static.uses.script_exports import Exports, exports_of, requests
from workers.review.static.uses.script_globals import may_be_global
from workers.review.static.uses.script_order import early_reads

_TYPED = (".ts", ".tsx", ".mts", ".cts")
_SUFFIX = re.compile(r"\.[cm]?[jt]sx?$")
_AMBIENT = (
    r"\b(window|global|globalThis|self)( as \w+\))?\.NAME *=|\bdeclare (\w+ )+NAME\b"
    r"|\bglobal \{(?s:.*?)\bNAME\b|/\* *globals? [^*]*\bNAME\b"
    r"|\b(Provide|Define)Plugin\((?s:.*?)\bNAME\b|\b(define|globals): *\{[^}]*\bNAME\b"
)
_AUGMENTED = r"""\bdeclare module ['"](?s:.*?)\b(interface|type|const|function|class|enum) NAME\b"""
_DECLARED = r"\b(import|infer|enum|namespace|function\*?) +NAME\b(?! from)|\[NAME( in|:) "
_SETTINGS = re.compile(r"([jt]sconfig[\w.-]*\.json|\.config\.\w+)$")
_IMPORTS_UNASKED = re.compile(r"nuxt|nitro|auto-import|unimport|\bwxt\b")
_READS = frozenset({"identifier", "type_identifier", "shorthand_property_identifier"})
_NO_READS = re.compile(r"(im|ex)port_specifier|nested_|jsx_namespace|type_predicate|infer_type")


class ScriptRules(Rules):
    language = "JavaScript and TypeScript"
    suffixes = (".js", ".jsx", ".mjs", ".cjs", *_TYPED)
    calls = {"call_expression": "function"}  # noqa: RUF012

    def __init__(self, version: Version) -> None:
        super().__init__(version)
        self._own_exports, self._in_order = cache(self._read_exports), cache(_in_order)

    def imports(self, file: File) -> Iterator[Use]:
        assert file.syntax
        for node in requests(file):
            spelling = text_of(node)[1:-1]
            if isinstance(file.syntax.module(file.path, spelling), Module):
                yield Use(node, spelling)
                clause = parts(node.parent)[0]
                if clause.type == "import_clause" and parts(clause)[0].type == "identifier":
                    yield from self._imported(file, parts(clause)[0], Import(spelling, "default"))
            elif self._is_missing(file, spelling) and _is_needed(file, node):
                why = "No file is there for it, so the import fails."
                alone = spelling.startswith(".") and not self.builds.is_named(_bare_name(spelling))
                yield Use(node, spelling, f"The module `{spelling}` does not exist", why, alone)

    def uses(self, file: File, name: Node) -> Iterator[Use]:
        assert file.syntax and name.parent
        own = file.syntax.binding(name)
        source = own.source if own else file.syntax.imported(name)
        found: list[Use] = []
        if isinstance(source, Import):
            found += self._imported(file, name, source) if source.member == text_of(name) else ()
        elif is_field(name, "property") and name.parent.type == "member_expression":
            found += self._of_namespace(file, name, name.parent)
        elif own is None and name.type in _READS and not _NO_READS.match(name.parent.type):
            found += self._bare(file, name)
        if file.path.endswith(_TYPED) and (call := self.call_of(name)):
            found += self._call(file, name, *call)
        if name.type in _READS and not file.root.has_error:
            found += self._in_order(file, text_of(name))
        yield from (one for one in found if not (one.fault and is_guarded(file, one.node)))

    def shape(self, binding: Binding) -> str:
        function = _function(binding)
        return text_of(function.child_by_field_name("parameters")) if function else binding.kind

    def unbound_names(self, path: str) -> set[str]:
        return self._exports(path, frozenset())[0]

    def _is_missing(self, file: File, spelling: str) -> bool:
        assert isinstance(file.syntax, Script)
        if not re.fullmatch(r"[\w.@~#$-]+/[\w./@-]*\w", spelling) or _is_made_up(file, spelling):
            return False
        if spelling.startswith("."):
            return self._lacks(file, posixpath.join(posixpath.dirname(file.path), spelling))
        # The alias may lead elsewhere now.
        if any(_SETTINGS.search(one) for one in self.version.edited):
            return False
        targets = file.syntax.aliased(file.path, spelling)
        return bool(targets) and all(self._lacks(file, one) for one in targets)

    def _lacks(self, file: File, target: str) -> bool:
        target = posixpath.normpath(target)
        stem = _SUFFIX.sub("", target)
        # A bundler may take any kind of file, and a folder may have a manifest or another index.
        folder, name = posixpath.split(stem)
        stems = {stem, posixpath.join(folder, name.partition(".")[0])} if "." in name else {stem}
        inside = (f"{stem}/index", f"{stem}/package")
        suffix = posixpath.splitext(stem if stem.endswith("css") else file.path)[1]
        if any(self.builds.has_source(one, suffix) for one in inside) or self.builds.ignores(
            target
        ):
            return False
        return not any(self.builds.may_make(one, suffix) for one in stems)

    def _imported(self, file: File, node: Node, source: Import) -> Iterator[Use]:
        assert file.syntax
        module = file.syntax.module(file.path, source.module)
        if not (isinstance(module, Module) and file.syntax.is_certain(file.path, source.module)):
            return
        path, subject = module.paths[0], f"{source.module} {source.member}"
        names, complete = self._exports(path, frozenset())
        if source.member in names:
            yield Use(node, subject)
        elif complete and (own := self._own_exports(path)) and _is_used(file, node):
            if source.member == "default" and own.is_common:
                return
            if own.is_common and self.anywhere(source.member, r"\.NAME *=(?!=)"):
                return
            if self.anywhere(source.member, _AUGMENTED) or _is_made_up(file, source.module):
                return
            what = "a default" if source.member == "default" else f"`{source.member}`"
            # A package's name or an alias may lead to another file than it seems to.
            alone = source.module.startswith(".") and not own.is_common
            why = "It is used here all the same."
            yield Use(node, subject, f"`{path}` does not export {what}", why, alone)

    def _of_namespace(self, file: File, name: Node, dotted: Node) -> Iterator[Use]:
        """To read what is not there is allowed, and a file that does may know whether to call."""
        receiver = dotted.child_by_field_name("object")
        if not (receiver and self.call_of(name)) or re.search(r"\?\.", text_of(dotted.parent)):
            return
        if re.search(rf"{re.escape(text_of(dotted))}\b(?![(<])", file.text):
            return
        bindings = file.bindings(text_of(receiver)) if receiver.type == "identifier" else []
        if len(bindings) == 1 and (source := bindings[0].source) and not source.member:
            yield from self._imported(file, name, Import(source.module, text_of(name)))

    def _bare(self, file: File, node: Node) -> Iterator[Use]:
        name = text_of(node)
        if bindings := file.bindings(name):
            if any(one.scope == file.root and one.lexical for one in bindings):
                yield Use(node, name)
            if any(one.lexical for one in bindings):
                return
        # Without imports or exports it is a script, which shares its names with others.
        is_module = any(requests(file)) or self._own_exports(file.path)
        is_tag = node.parent is not None and "jsx" in node.parent.type and is_field(node, "name")
        if may_be_global(name) or not is_module or file.root.has_error:
            return
        if is_tag and name.islower():
            return
        declared = _DECLARED.replace("NAME", re.escape(name))
        if re.search(declared, file.text) or self._imports_unasked or self._is_ambient(name):
            return
        why = "Its definition or import is gone from this file, which still uses it."
        yield Use(node, name, f"`{name}` is not defined", why, stands_alone=False)

    def _is_ambient(self, name: str) -> bool:
        declarations = [one for one in self.paths if ".d." in one]
        return bool(self.version.holding([name], declarations) or self.anywhere(name, _AMBIENT))

    @cached_property
    def _imports_unasked(self) -> bool:
        manifests = (one for one in self.version.paths if one.endswith("package.json"))
        return any(_IMPORTS_UNASKED.search(self.version.text(one)) for one in manifests)

    def _call(self, file: File, name: Node, call: Node, callee: Node) -> Iterator[Use]:
        """TypeScript counts arguments. JavaScript does not."""
        target, arguments = self.meaning(file, callee), call.child_by_field_name("arguments")
        if not (isinstance(target, Bound) and target.file.path.endswith(_TYPED)):
            return
        function, given = _function(target.binding), parts(arguments)
        listed = function.child_by_field_name("parameters") if function else None
        if not (listed and arguments and arguments.type == "arguments" and target.binding.lexical):
            return
        if target.file.root.has_error or file.root.has_error or "@ts-nocheck" in file.text:
            return
        if any(one.type == "spread_element" for one in given):
            return
        taken = [one for one in parts(listed) if not re.match(r"this\b", text_of(one))]
        rest = any(text_of(one).startswith("...") for one in taken)
        least = max((at for at, one in enumerate(taken, 1) if _is_required(one)), default=0)
        misfit = miscount(len(given), least, None if rest else len(taken))
        yield call_use(name, callee, target, misfit)

    def _exports(self, path: str, seen: frozenset[str]) -> tuple[set[str], bool]:
        """With whether these are certainly all."""
        own, file = self._own_exports(path), self.resolver.file(path)
        if path in seen or not (own and file and file.syntax):
            return set(), path in seen
        names, complete = set(own.names), True
        for module in (file.syntax.module(path, one) for one in own.stars):
            more = (
                self._exports(module.paths[0], seen | {path})
                if isinstance(module, Module)
                else None
            )
            names |= more[0] - {"default"} if more else set()
            complete &= bool(more and more[1])
        return names, complete

    def _read_exports(self, path: str) -> Exports | None:
        stem = _SUFFIX.sub("", path)
        places = {stem, stem.removesuffix("/index")}
        # Which of `a.js`, `a.d.ts` and `a.ios.js` an import means is up to the tools.
        twins = re.compile(r"(\.(d|ios|android|native|web|browser|node))?\.([cm]?[jt]sx?|vue|json)")
        rivals = (
            one
            for place in places
            for one in self.builds.namesakes(place)
            if one != path and twins.fullmatch(one, len(place))
        )
        file = None if any(rivals) else self.resolver.file(path)
        return exports_of(file) if file else None


def _in_order(file: File, name: str) -> list[Use]:
    fault, subject = f"`{name}` is used before it is set", f"the order of {name}"
    why = "Its declaration comes later, so this raises `ReferenceError`."
    early = [Use(one, subject, fault, why) for one in early_reads(file, name)]
    return early or [Use(one.name, subject) for one in file.bindings(name)[:1]]


def _bare_name(spelling: str) -> str:
    return posixpath.basename(spelling).partition(".")[0]


def _is_made_up(file: File, spelling: str) -> bool:
    """Whether the file that asks for a module also mocks it, writes it or looks for it."""
    name = re.escape(_bare_name(spelling))
    mocked = rf"""[mM]ock\w*\(\s*['"]{re.escape(spelling)}['"],"""
    return bool(
        re.search(rf"""{mocked}|(writeFile|copyFile|exists)\w*\(.*[/'"`]{name}\b""", file.text)
    )


def _function(binding: Binding) -> Node | None:
    holder = binding.name.parent
    if holder is None or holder.type == "function_declaration":
        return holder
    is_constant = holder.type == "variable_declarator" and text_of(holder.parent).startswith(
        "const"
    )
    value = holder.child_by_field_name("value") if is_constant and not binding.declared else None
    return value if value and value.type in ("arrow_function", "function_expression") else None


def _is_required(parameter: Node) -> bool:
    """One without a type is optional to a lax compiler, and so is one that takes `void`."""
    kind = text_of(parameter.child_by_field_name("type"))
    plain = parameter.type == "required_parameter" and not parameter.child_by_field_name("value")
    takes_void = re.search(r"[:|] *void\b|^: *[A-Z]\w?$", kind)
    return plain and bool(kind) and not takes_void and not text_of(parameter).startswith("...")


def _is_needed(file: File, request: Node) -> bool:
    clause = parts(request.parent)[0]
    if clause.type != "import_clause":
        return not is_guarded(file, request)
    names = set(re.findall(r"[\w$]+", text_of(clause))) - {"as", "type"}
    return not is_guarded(file, request) and any(len(file.occurrences(one)) > 1 for one in names)


def _is_used(file: File, node: Node) -> bool:
    """A compiler drops an import that nothing uses."""
    parent = node.parent
    if nearest(node, ("export_statement", "member_expression")) != file.root or parent is None:
        return True
    local = parent.child_by_field_name("alias") or parent.child_by_field_name("value") or node
    return len(file.occurrences(text_of(local))) > 1
