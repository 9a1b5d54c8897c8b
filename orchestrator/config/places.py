"""Where ganger's own files are, and where the workspace is."""

import os
from pathlib import Path

import platformdirs

from policies.errors import UsageError


def user_config_file() -> Path:
    named = os.environ.get("GANGER_CONFIG")
    if named:
        return Path(os.path.expanduser(named))
    return platformdirs.user_config_path("ganger") / "config.toml"


def find_workspace(named: Path | str | None) -> Path:
    """The named folder, else the enclosing git root, else the current folder."""
    named = named or os.environ.get("GANGER_WORKSPACE")
    if named:
        folder = Path(os.path.expanduser(named))
        if not os.path.isdir(folder):
            problem = "is not a folder" if os.path.exists(folder) else "does not exist"
            raise UsageError(f"The workspace {folder} {problem}.")
        return folder.resolve()
    try:
        here = Path.cwd()
    except FileNotFoundError:
        raise UsageError("The current folder no longer exists.") from None
    return next((one for one in (here, *here.parents) if os.path.exists(one / ".git")), here)


def in_any_case(folder: Path, relative: str) -> Path:
    for part in relative.split("/"):
        if not os.path.exists(folder / part):
            part = next((name for name in listing(folder) if name.lower() == part.lower()), part)
        folder /= part
    return folder


def listing(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder), key=lambda name: (name.lower(), name))
    except OSError:
        return []
