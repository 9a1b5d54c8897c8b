"""Finding the uses that a change may have broken, and judging them in both versions."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import filterfalse, islice

from tree_sitter import Node

from workers.graph.files import File
from workers.graph.syntax import above, text_of
from workers.review.static.comparison import Comparison, Edit
from workers.review.static.uses.rules import Rules, Use

MAX_FILES_FOR_A_NAME = 100
_CROWD = 20
_PRECEDENTS = 3
_SUFFIX = re.compile(r"""\.\w+['"]$""")
_STANDS_FOR_FOLDER = ("__init__", "index", "mod")


class Search:
    """In one language."""

    def __init__(self, comparison: Comparison, kind: type[Rules]) -> None:
        self._comparison = comparison
        self._old, self._new = kind(comparison.before), kind(comparison.after)
        self._edits = [
            one
            for one in comparison.edits
            if one.path.endswith(kind.suffixes) or one.diff.old_path.endswith(kind.suffixes)
        ]
        self._uses_before = cache(self._read_before)
        self._imports_before = cache(lambda file: list(self._old.imports(file)))
        self.cut_short: list[str] = []
        """The names that too many files hold for all to be read."""

    def broken(self) -> Iterator[tuple[str, Use]]:
        wanted = self._holders()
        edited = {one.path: one for one in self._comparison.examined}
        for path in sorted(wanted.keys() | edited.keys()):
            edit = self._comparison.by_path.get(path)
            if (edit and edit.skipped) or not path.endswith(self._new.suffixes):
                continue
            if self._comparison.is_sample(path):
                continue
            if path in self._new.version.paths and (file := self._new.resolver.file(path)):
                touched = self._touched(file, edit) if edit else set()
                nodes = [one for name in wanted.get(path, ()) for one in file.occurrences(name)]
                nodes += [one for alias in _aliases(nodes) for one in file.occurrences(alias)]
                nodes += (one for line in touched for one in file.names_on(line))
                for use in (
                    *self._new.imports(file),
                    *_uses(self._new, file, dict.fromkeys(nodes)),
                ):
                    if use.fault and self._is_introduced(path, use, use.line in touched):
                        yield path, use

    def _is_introduced(self, path: str, use: Use, is_touched: bool) -> bool:
        before = self._before(self._comparison.old_path(path), use)
        if any(one.fault == use.fault for one in before):
            return False
        if any(one.subject == use.subject and not one.fault for one in before):
            return True
        if not (is_touched and use.stands_alone):
            return False
        # Code that was only moved here brings its old faults with it.
        line = self._new.version.text(path).split("\n")[use.line - 1].strip()
        origins = (one for one in self._edits if line in map(str.strip, one.removed.values()))
        was_broken = (
            u.fault
            for one in origins
            for u in self._before(one.diff.old_path, use)
            if u.subject == use.subject
        )
        return not (any(was_broken) or self._was_accepted(path, use))

    def _was_accepted(self, path: str, use: Use) -> bool:
        """Whether other files do the same already. Then it works in some way that is not seen."""
        word = re.findall(r"[\w$]+", _SUFFIX.sub("", text_of(use.node)))[-1:]
        holders = self._old.version.holding(word, self._old.paths)
        nearest = sorted(holders, key=lambda one: -len(posixpath.commonprefix([one, path])))
        others = islice(filterfalse(self._comparison.is_sample, nearest), _PRECEDENTS)
        return any(one.fault == use.fault for other in others for one in self._before(other, use))

    def _before(self, path: str, use: Use) -> list[Use]:
        return self._uses_before(path, text_of(use.node))

    def _read_before(self, path: str, name: str) -> list[Use]:
        file = self._old.resolver.file(path) if path in self._old.version.paths else None
        if file is None:
            return []
        return [*self._imports_before(file), *_uses(self._old, file, file.occurrences(name))]

    def _touched(self, file: File, edit: Edit) -> set[int]:
        """The added lines, and those on which a call begins whose arguments have changed."""
        lines = set(edit.added)
        for number in edit.changed:
            node = file.root.descendant_for_point_range((number - 1, 0), (number - 1, 0))
            for outer in (node, *above(node)) if node else ():
                if outer.type in ("argument_list", "arguments"):
                    lines.add(outer.start_point[0] + 1)
        return lines

    def _holders(self) -> dict[str, set[str]]:
        """For each file, the names in it whose meaning may have changed."""
        version, by_name = self._new.version, defaultdict(list)
        for path, names in version.holding(self._changed, self._new.paths).items():
            for name in names:
                by_name[name].append(path)
        found = defaultdict(set)
        for name, paths in sorted(by_name.items()):
            if len(paths) > _CROWD:
                near = [one for one in paths if self._is_near(one, name)]
                through = (one for one in paths if self._asks_package(one, name))
                paths = list(dict.fromkeys([*near, *through]))
            if len(paths) > MAX_FILES_FOR_A_NAME:
                self.cut_short.append(name)
            for path in paths[:MAX_FILES_FOR_A_NAME]:
                found[path].add(name)
        return found

    def _is_near(self, path: str, name: str) -> bool:
        """For a common word: whether the file also names where it comes from."""
        text, word = self._new.version.text(path), re.escape(name)
        for home, owner in self._changed[name]:
            beside = posixpath.dirname(home) == posixpath.dirname(path)
            if path == home or (beside and home.endswith(".go")) or (owner and owner in text):
                return True
            module = re.escape(_module_name(home))
            together = (
                rf"{module}((\.|::)[^;\n]*| import (\([^)]*|.*))\b{word}\b"
                rf"|{module}(/index)?(\.\w+)?['\"]"
            )
            if name == _module_name(home):
                together += rf"|(import|from|mod) .*\b{word}\b|/{word}\b"
            if not owner and re.search(together, text):
                return True
        return False

    def _asks_package(self, path: str, name: str) -> bool:
        """Whether the file takes the name from a package above its home, which may pass it on."""
        homes = (home for home, owner in self._changed[name] if not owner)
        folders = {re.escape(one) for home in homes for one in home.split("/")[:-1]}
        package, word = rf"\b({'|'.join(folders)})", rf"\b{re.escape(name)}\b"
        asked = (
            rf"{package}(\.|::| import (\([^)]*|.*)){word}"
            rf"|{word}[^{{}}]*\}} from .*{package}(/index(\.\w+)?)?['\"]"
        )
        return bool(folders and re.search(asked, self._new.version.text(path)))

    @cached_property
    def _changed(self) -> dict[str, set[tuple[str, str]]]:
        """Each name that is gone or has another shape, with the files and types that had it."""
        found = defaultdict(set)
        for edit in (one for one in self._edits if one.diff.status not in ("added", "copied")):
            home = edit.diff.old_path
            if edit.diff.status != "modified":
                found[_module_name(home)].add((home, ""))
            for name, owner in self._altered(edit):
                # A constructor is called by the name of its class, and a default by any name.
                spelt = {"__init__": [owner, name], "default": [_module_name(home)]}
                for one in spelt.get(name, [name]):
                    found[one].add((home, owner))
        return found

    def _altered(self, edit: Edit) -> Iterator[tuple[str, str]]:
        old = self._old.resolver.file(edit.diff.old_path)
        if old is None or not old.path.endswith(self._old.suffixes):
            return
        new = self._new.resolver.file(edit.path) if edit.diff.status != "deleted" else None
        # A file that moves to another folder leaves its package.
        moved = posixpath.dirname(old.path) != posixpath.dirname(edit.path)
        leaves = moved and old.path.endswith(".go")
        lines = range(1, len(old.lines) + 1) if leaves else edit.removed
        on_lines = (one for line in lines for one in old.names_on(line))
        names = {text_of(one) for one in on_lines if self._old.may_offer(old, one)}
        changed = {line.old for line in edit.diff.lines() if line.sign != " "}
        names.update(
            one.name
            for one in old.definitions
            if not changed.isdisjoint(range(one.first, one.last + 1))
        )
        for name in names:
            now = self._new.offers(new, name) if new and not leaves else []
            yield from ((name, one[0]) for one in self._old.offers(old, name) if one not in now)
        lost = self._old.unbound_names(old.path) - self._new.unbound_names(edit.path)
        yield from ((name, "") for name in lost)


def _uses(rules: Rules, file: File, nodes: Iterable[Node]) -> Iterator[Use]:
    for node in nodes:
        yield from rules.uses(file, node)


def _aliases(names: list[Node]) -> set[str]:
    """What imports call these instead."""
    holders = (outer for one in names for outer in islice(above(one), 2) if "import" in outer.type)
    return {text_of(alias) for one in holders if (alias := one.child_by_field_name("alias"))}


def _module_name(path: str) -> str:
    """The last word by which other files ask for this one."""
    folder, name = posixpath.split(path)
    stem = name.partition(".")[0]
    whole = (
        posixpath.basename(folder) if stem in _STANDS_FOR_FOLDER or name.endswith(".go") else stem
    )
    return max(re.split(r"[^\w$]", whole), key=len)
