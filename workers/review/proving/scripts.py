"""Python scripts that stand alone, and the command that runs one from the repository's root."""

import posixpath
import shlex
from collections.abc import Iterable
from pathlib import Path

from workers.review.proving.pair import Pair
from workers.review.proving.sides import Side
from workers.toolchains import python

PLUGINS = Path(python.__file__).parent
SECONDS = 60


def module_of(files: frozenset[str], path: str) -> tuple[str, str]:
    """The folder from which a file is imported, and its name from there."""
    folder = posixpath.dirname(path)
    while folder and f"{folder}/__init__.py" in files:
        folder = posixpath.dirname(folder)
    if folder == posixpath.dirname(path):
        folder = "src" if path.startswith("src/") else ""
    name = posixpath.relpath(path, folder or ".").removesuffix(".py").removesuffix("/__init__")
    return folder, name.replace("/", ".")


async def interpreter(pair: Pair) -> str:
    """The start of a command under which Python imports the changed code from the tree."""
    changed = (one.path for one in pair.code if one.path.endswith(".py"))
    folders = sorted({module_of(pair.head.files, path)[0] for path in changed} - {""})
    found = await pair.base.box.run("command -v python", timeout=SECONDS)
    path = f"PYTHONPATH={shlex.quote(':'.join(folders))} " * bool(folders)
    return path + ("python3" if found.exit_code else "python")


def as_command(reader: str, script: str) -> str:
    end = "END"
    while end in script.split("\n"):
        end += "_"
    return f"{reader} <<'{end}'\n{script.rstrip()}\n{end}"


def without_paths(sides: Iterable[Side], text: str) -> str:
    for side in sides:
        text = text.replace(f"{side.box.root}/", "").replace(str(side.box.temp), "$TMPDIR")
    return text
