"""The one way in which files change."""

import contextlib
import fcntl
import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from workers.editing.rivals import ChangedMeanwhileError
from workers.editing.store import EditError, Entries, Entry, require_room
from workers.editing.switching import switch
from workers.editing.trail import Step, Trail
from workers.protocol.events import SUPERVISOR_ID
from workers.text.wording import spelt
from workers.toolkit.context import ToolContext

MAX_PATHS = 10_000

# The only way to read the umask is to set it, which is unsafe once tools run in threads.
os.umask(_UMASK := os.umask(0o077))


@dataclass(frozen=True)
class File:
    data: bytes
    executable: bool | None = None
    """None keeps the mode that the file has."""
    replaces: bytes | None = None
    """If given, the change is refused unless the file still holds exactly this."""
    creates: bool = False
    """If set, the change is refused where something stands at the path by now."""
    mode: int | None = None
    """The mode to start from, in place of the one that the path has or a new file gets."""


@dataclass(frozen=True)
class Link:
    target: str


@dataclass(frozen=True)
class Folder:
    pass


@dataclass(frozen=True)
class CopyOf:
    """Whatever stands at another path before the change."""

    path: str


Content = File | Link | Folder | CopyOf | Entry | None


class Editor:
    """Use it as `context.service(Editor)`. Its methods block; paths are relative to the root."""

    def __init__(self, context: ToolContext) -> None:
        self._root, self._agent, self._private = context.root, context.agent, context.tree.private
        self.trail = Trail(context.home, context.run, context.root)
        self._store = self.trail.store
        # One lock serves every workspace, since one can lie inside another.
        self._lock = self.trail.folder / "lock" if self._private else context.home / "edits.lock"
        self._changing = threading.Lock()
        self._closed = False
        self.is_barred: Callable[[str, bytes | None], bool] = lambda path, content: False
        self.refused: list[str] = []
        """The protected paths that a change was wanted to."""

    def commit(self, changes: Mapping[str, Content], label: str) -> Step | None:
        """Make every change or none; None deletes. Gives None if all was already so."""
        contents = {p: new.data if isinstance(new, File) else None for p, new in changes.items()}
        if protected := [path for path in changes if self.is_barred(path, contents[path])]:
            self.refused += protected
            raise EditError(f"Nothing was changed: {spelt(protected[0])} is protected.")
        with self._locked():
            copied = [one.path for one in changes.values() if isinstance(one, CopyOf)]
            self._check_size({*changes, *copied})
            before = self._capture(changes)
            after = {path: self._entry(path, new, before[path]) for path, new in changes.items()}
            after = self._with_parents(after)
            before |= self._capture(after.keys() - before.keys())
            with self._uninterrupted():
                step = self._record(label, before, after)
                if step:
                    self._switch(step.before, step.after, abandoning=step)
            return step

    @contextlib.contextmanager
    def recording(self, paths: list[str], label: str) -> Iterator[None]:
        """Snapshot `paths`, so that what another program does to them can be undone."""
        with self._locked():
            self._check_size(paths)
            before = self._capture(paths)
            with self._uninterrupted():
                # It stands only if this process dies first, and lets restore_file find the files.
                provisional = self._record(label, before, dict.fromkeys(paths))
                try:
                    yield
                finally:
                    self._record(label, before, self._capture(paths))
                    if provisional:
                        self.trail.remove(provisional)

    def amend(self, step: Step) -> None:
        """Count what has happened to its files since as a part of `step`, if it is the latest."""
        with self._locked():
            if step == next(self.trail.steps(newest_first=True), None):
                self.trail.save(replace(step, after=self._capture(step.after)))

    def undo(self) -> Step:
        """Take back the latest change. A sub-agent can take back only its own."""
        with self._locked():
            steps = self.trail.steps(newest_first=True)
            step = next((one for one in steps if self._agent in (one.agent, SUPERVISOR_ID)), None)
            if step is None:
                raise EditError("There is no change to undo.")
            now = self._capture(step.before)
            for path, entry in now.items():
                # A crash can leave a change half made, so either side is accepted.
                if entry not in (step.before[path], step.after[path]):
                    raise EditError(
                        f"{spelt(path)} has changed since that edit, and undoing would lose that. "
                        "restore_file can bring back an earlier version."
                    )
            wanted = self._with_parents(step.before)
            now |= self._capture(wanted.keys() - now.keys())
            with self._uninterrupted():
                self._switch(now, wanted, spare_folders=True)
                self.trail.remove(step)
            return step

    async def aclose(self) -> None:
        # The process does not wait for a tool's thread, so a change under way ends here first.
        with self._changing:
            self._closed = True
        # A private tree ends with its agent, and its snapshots with it.
        for folder in [self.trail.folder] if self._private else self.trail.expired():
            shutil.rmtree(folder, ignore_errors=True)

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        """Held for a whole change, against this run's other agents and against other runs."""
        self.trail.create()
        with self._lock.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @contextlib.contextmanager
    def _uninterrupted(self) -> Iterator[None]:
        with self._changing:
            if self._closed:
                raise EditError("Nothing was changed: the run has ended.")
            yield

    def _record(self, label: str, before: Entries, after: Entries) -> Step | None:
        changed = sorted(path for path in after if before[path] != after[path])
        if not changed:
            return None
        sides = ({path: side[path] for path in changed} for side in (before, after))
        return self.trail.append(label, self._agent, *sides)

    def _check_size(self, paths: Collection[str]) -> None:
        if len(paths) > MAX_PATHS:
            raise EditError(f"One change can touch at most {MAX_PATHS:,} paths.")
        places = (self._root / path for path in paths)
        require_room(sum(place.lstat().st_size for place in places if os.path.lexists(place)))

    def _capture(self, paths: Iterable[str]) -> Entries:
        return {
            path: self._store.capture(self._root / path)
            if all(self._is_folder(parent) for parent in _parents(path))
            else None
            for path in paths
        }

    def _is_folder(self, path: str) -> bool:
        return os.path.isdir(self._root / path) and not os.path.islink(self._root / path)

    def _entry(self, path: str, new: Content, old: Entry | None) -> Entry | None:
        match new:
            case File():
                return self._file_entry(path, new, old)
            case Link(target):
                return Entry(kind="link", digest=self._store.keep(os.fsencode(target)))
            case Folder():
                return old if old and old.kind == "folder" else _new_folder()
            case CopyOf(source):
                return self._capture([source])[source]
            case _:
                return new

    def _file_entry(self, path: str, new: File, old: Entry | None) -> Entry:
        expected = None if new.replaces is None else hashlib.sha256(new.replaces).hexdigest()
        if (expected and (old is None or old.digest != expected)) or (new.creates and old):
            raise EditError(f"{spelt(path)} changed just now. Read it again.")
        mode = old.mode if old and old.kind == "file" else 0o666 & ~_UMASK
        mode = mode if new.mode is None else new.mode
        if new.executable is not None and new.executable != bool(mode & 0o100):
            mode = mode | (mode & 0o444) >> 2 if new.executable else mode & ~0o111
        return Entry(kind="file", mode=mode, digest=self._store.keep(new.data))

    def _with_parents(self, wanted: Entries) -> Entries:
        """Add the folders that are missing. Nothing is ever written through a link."""
        whole = dict(wanted)
        for path in (path for path, entry in wanted.items() if entry):
            replaced = False
            for parent in _parents(path):
                if parent in whole:
                    whole[parent] = entry = whole[parent] or _new_folder()
                    replaced |= not self._is_folder(parent)
                    usable = entry.kind == "folder"
                elif replaced or not os.path.lexists(self._root / parent):
                    whole[parent], usable = _new_folder(), True
                else:
                    usable = self._is_folder(parent)
                if not usable:
                    raise EditError(f"{spelt(parent)} is not a folder, so {spelt(path)} cannot be.")
        return whole

    def _switch(
        self,
        old: Entries,
        new: Entries,
        *,
        spare_folders: bool = False,
        abandoning: Step | None = None,
    ) -> None:
        """Go from one state to the other. If that fails, go back and drop `abandoning`."""
        try:
            switch(self._root, self._store, old, new, spare_folders=spare_folders)
        except OSError as error:
            theirs = error.path if isinstance(error, ChangedMeanwhileError) else None
            ours = {path: old[path] for path in new if self._root / path != theirs}
            try:
                switch(self._root, self._store, self._capture(ours), ours, spare_folders=True)
            except OSError:
                raise EditError(
                    f"The change is half made: {error}. Once that is mended, undo_last_edit "
                    "puts every file back."
                ) from None
            if abandoning:
                self.trail.remove(abandoning)
            raise EditError(f"Nothing was changed: {error}") from None


def _new_folder() -> Entry:
    return Entry(kind="folder", mode=0o777 & ~_UMASK)


def _parents(path: str) -> list[str]:
    """The folders above a path, outermost first. Every path passes here before it is touched."""
    parts = path.split("/")
    if "\0" in path or any(part.lower() in ("", ".", "..", ".git") for part in parts):
        raise EditError(f"{spelt(path)} is not a path that can be changed.")
    return [str(parent) for parent in reversed(PurePosixPath(path).parents[:-1])]
