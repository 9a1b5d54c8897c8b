"""A resolver for those who would rather have no answer than a likely one."""

from workers.graph.files import File
from workers.graph.resolving import Meaning, Resolver
from workers.graph.sources import Sources
from workers.graph.syntax import Binding, Import, Module


class CertainResolver(Resolver):
    def __init__(self, sources: Sources, parsed: dict[tuple[str, str], File]) -> None:
        """`parsed` holds files by path and text, and is shared with other versions' resolvers."""
        super().__init__(sources)
        self._parsed = parsed
        self._asking: set[tuple[Module, str]] = set()

    def holder(self, meaning: Meaning) -> Meaning:
        """The module or type in which a member of this is looked for."""
        return self._holder(meaning)

    def member(self, owner: Meaning, name: str) -> Meaning:
        return self._member(owner, name)

    def _parse(self, path: str) -> File | None:
        if file := super()._parse(path):
            file.root = self._parsed.setdefault((path, file.text), file).root
        return file

    def _chosen(self, file: File, bindings: list[Binding]) -> Meaning:
        """A name that is bound twice may be either, unless both import the same."""
        sources = {one.source for one in bindings}
        settled = len(bindings) == 1 or (len(sources) == 1 and None not in sources)
        return super()._chosen(file, bindings[:1]) if settled else None

    def _exported(self, module: Module, name: str) -> Meaning:
        """Modules that pass on each other's names are gone round once."""
        if (module, name) in self._asking:
            return None
        self._asking.add((module, name))
        try:
            return super()._exported(module, name)
        finally:
            self._asking.remove((module, name))

    def _imported(self, file: File, source: Import) -> Meaning:
        assert file.syntax
        module = file.syntax.module(file.path, source.module)
        if isinstance(module, Module):
            if not file.syntax.is_certain(file.path, source.module):
                return None
            if file.path not in module.paths and self._hides_submodule(module, source.member):
                return self._exported(module, source.member)
        return super()._imported(file, source)

    def _member(self, owner: Meaning, name: str) -> Meaning:
        holder = self._holder(owner)
        if isinstance(holder, Module) and self._hides_submodule(holder, name):
            return self._exported(holder, name)
        return super()._member(owner, name)

    def _hides_submodule(self, module: Module, name: str) -> bool:
        """A package's own name comes before its file of that name."""
        files = self._files(module.paths, name) if name and module.folder is not None else ()
        return any(one.scope == file.root for file in files for one in file.bindings(name))
