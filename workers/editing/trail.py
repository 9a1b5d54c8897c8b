"""The record of one run's changes to one tree, kept in ganger's state folder."""

import hashlib
import json
import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from workers.editing.store import EditError, Entries, Entry, Store, replacing

FORMAT_VERSION = 1
KEPT_DAYS = 30


@dataclass(frozen=True)
class Step:
    """One change, of any number of paths."""

    number: int
    label: str
    agent: str
    at: float
    before: Entries
    after: Entries

    @property
    def paths(self) -> list[str]:
        """The paths worth naming: folders only if nothing else changed."""
        files = [
            path
            for path, old in self.before.items()
            if any(one and one.kind != "folder" for one in (old, self.after[path]))
        ]
        return files or list(self.before)


class Trail:
    def __init__(self, home: Path, run: str, root: Path) -> None:
        tree = hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
        self.folder = home / "edits" / f"{run}-{tree}"
        self.store = Store(self.folder / "contents")

    def create(self) -> None:
        for folder in (self.folder.parent.parent, self.folder.parent, self.folder / "contents"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def steps(self, newest_first: bool = False) -> Iterator[Step]:
        return (self._load(number) for number in sorted(self._numbers(), reverse=newest_first))

    def append(self, label: str, agent: str, before: Entries, after: Entries) -> Step:
        step = Step(max(self._numbers(), default=0) + 1, label, agent, time.time(), before, after)
        self.save(step)
        return step

    def save(self, step: Step) -> None:
        record = {"version": FORMAT_VERSION, **vars(step)}
        # Python's own JSON, unlike pydantic's, carries file names that are not UTF-8.
        with replacing(self._file(step.number)) as file:
            file.write(json.dumps(record, default=Entry.model_dump).encode())

    def remove(self, step: Step) -> None:
        self._file(step.number).unlink()

    def expired(self) -> list[Path]:
        """The folders of trails that no run has added to for `KEPT_DAYS`."""
        oldest = time.time() - KEPT_DAYS * 86_400
        others = (one for one in self.folder.parent.glob("*") if one != self.folder)
        return [one for one in others if os.path.exists(one) and one.stat().st_mtime < oldest]

    def _numbers(self) -> list[int]:
        return [int(file.stem) for file in self.folder.glob("[0-9]*.json")]

    def _file(self, number: int) -> Path:
        return self.folder / f"{number}.json"

    def _load(self, number: int) -> Step:
        file = self._file(number)
        try:
            record = json.loads(file.read_bytes())
            if (version := record.pop("version")) > FORMAT_VERSION:
                raise EditError(f"{file} has format {version}, from a newer ganger. Upgrade it.")
            for side in ("before", "after"):
                record[side] = {path: one and Entry(**one) for path, one in record[side].items()}
            return Step(**record)
        except (ValueError, KeyError, TypeError, AttributeError):
            raise EditError(f"The snapshot record {file} is damaged.") from None
