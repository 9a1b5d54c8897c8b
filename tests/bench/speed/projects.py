"""What the explorers read: a generated project, or a clone of a real one."""

from pathlib import Path
from typing import NamedTuple

from tests.support.workspace import git, make_repository

EXPLORERS = 8
READS = 4
# Some peers read no more than 100 lines at once.
_LINES = 80


class File(NamedTuple):
    path: str
    sign: str
    """Text that shows that it was really read."""


class Part(NamedTuple):
    task: str
    files: list[File]


def generated(folder):
    constants = "".join(f"value_{line} = {line} * 1000\n" for line in range(_LINES))
    parts = [
        Part(
            f"Explore part {part} and describe it.",
            [File(f"part{part}/module{n}.py", f"END_OF_{part}_{n} = True") for n in range(READS)],
        )
        for part in range(EXPLORERS)
    ]
    texts = {file.path: f"{constants}{file.sign}\n" for part in parts for file in part.files}
    make_repository(folder, texts)
    return parts


def cloned(folder, clone):
    """Its largest Python files are dealt out, and a task has the words of their names."""
    git(folder.parent, "clone", "--quiet", clone, folder)
    paths = git(folder, "ls-files", "*.py").splitlines()
    paths.sort(key=lambda path: -(folder / path).stat().st_size)
    files = [
        File(path, max(map(str.strip, (folder / path).read_text().split("\n")[:_LINES]), key=len))
        for path in paths[: EXPLORERS * READS]
    ]
    parts = []
    for part in range(EXPLORERS):
        own = files[part::EXPLORERS]
        topics = ", ".join(Path(file.path).stem.replace("_", " ") for file in own)
        parts.append(Part(f"Explore part {part} and describe how it handles {topics}.", own))
    return parts
