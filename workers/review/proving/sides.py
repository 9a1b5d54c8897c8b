"""One version of the project in its sandbox. Every run finds it as the first one did."""

import os
import shutil
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from workers.checks.caching import keep_caches, restore_caches
from workers.checks.protection import lineage
from workers.checks.running import Checker
from workers.git.inventory import list_files
from workers.processes.threads import to_the_end
from workers.runners.results import Check, CheckResult
from workers.runners.toolchain import Flags, Selection
from workers.sandbox.sandbox import Sandbox
from workers.toolkit.context import ToolContext
from workers.trees.ignored import between, is_litter, is_output
from workers.trees.private import modified, put_back


class Content(NamedTuple):
    data: bytes
    mode: int = 0o644


Overlay = Mapping[str, Content | None]
"""Files to stand in for the tree's own. None takes one away."""
Part = tuple[str, Selection]


class Side:
    def __init__(self, context: ToolContext) -> None:
        self.context, self.root = context, context.root
        self.box = context.service(Sandbox)
        # Git also lists a file whose deletion is not committed.
        listed = list_files(context.git)
        self.files = frozenset(path for path in listed if os.path.lexists(self.root / path))

    def contents(self, paths: Iterable[str]) -> Overlay:
        return {path: self._read(path) for path in paths}

    async def run(
        self,
        check: Check,
        overlay: Overlay | None = None,
        *,
        timeout: float | None = None,
        flags: Flags | None = None,
        part: Part | None = None,
        tidy: bool = False,
    ) -> CheckResult:
        there = set(between(self.root, self.files))
        async with self.standing_in(overlay or {}) as checker:
            result = await checker.run(check, timeout=timeout, flags=flags, part=part)
        # What a build leaves is for the checks after it. What tests leave could decide a rerun.
        if tidy or result.runner:
            self._remove_all_but(there)
        return result

    @asynccontextmanager
    async def standing_in(self, overlay: Overlay, *, tidy: bool = False) -> AsyncIterator[Checker]:
        originals, there = self.contents(overlay), set(between(self.root, self.files))
        try:
            for path, content in overlay.items():
                self._write(path, content)
            yield Checker(self.context)
        finally:
            for path, content in originals.items():
                self._write(path, content)
        tree = self.context.tree
        await to_the_end(lambda: put_back(tree, modified(tree)))
        if tidy:
            self._remove_all_but(there)

    def take_caches(self, other: "Side") -> None:
        """Start from what the other's compilers have built."""
        with tempfile.TemporaryDirectory(dir=self.box.temp) as name:
            keep_caches(other.context, kept := Path(name))
            if any(kept.iterdir()):
                restore_caches(self.context, kept)
                # A build that goes by times would take that output for newer than these sources.
                for path in self.files:
                    if os.path.realpath(file := self.root / path) == str(file):
                        os.utime(file)

    @contextmanager
    def folder(self, *plugins: Path) -> Iterator[Path]:
        """A folder that commands can use, with each plugin in it as `ganger_NAME.py`."""
        with tempfile.TemporaryDirectory(dir=self.box.temp, ignore_cleanup_errors=True) as name:
            for plugin in plugins:
                shutil.copyfile(plugin, Path(name, f"ganger_{plugin.name}"))
            yield Path(name)

    def _remove_all_but(self, kept: set[str]) -> None:
        # The first command makes the places at which the workspace's dependencies are mounted.
        lent = {folder for path in self.context.tree.borrowed for folder in lineage(path)}
        for path in set(between(self.root, self.files)) - kept - lent:
            if not (is_output(f"{path}/") or is_litter(self.root / path)):
                self._write(path, None)

    def _read(self, path: str) -> Content | None:
        file = self.root / path
        if os.path.realpath(file) != str(file) or not file.is_file():
            return None
        return Content(file.read_bytes(), file.stat().st_mode)

    def _write(self, path: str, content: Content | None) -> None:
        file = self.root / path
        # The change may have put a link on the way, which must not be written through.
        if os.path.realpath(file) != str(file):
            return
        with suppress(OSError):
            if file.is_dir():
                shutil.rmtree(file)
            file.unlink(missing_ok=True)
            if content is not None:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(content.data)
                file.chmod(content.mode)
            # An empty folder would still be a package to Python.
            elif not any(file.parent.iterdir()):
                os.removedirs(file.parent)
