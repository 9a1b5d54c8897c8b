"""What an agent works on."""

from pathlib import Path

from pydantic import field_validator

from policies.errors import GangerError
from policies.frozen import Frozen

SNAPSHOT_VERSION = 1


class Snapshot(Frozen):
    """The workspace as it stood at one moment. It is small, and can be kept in the journal."""

    version: int = SNAPSHOT_VERSION
    store: Path
    """The git directory that holds the files, outside the workspace."""
    tree: str
    """The git tree of the workspace's files, byte for byte."""
    head: str | None = None
    """The commit that was checked out. A plain folder or an unborn branch has none."""
    branch: str | None = None
    prefix: str = ""
    """Where the workspace lies in its repository: empty, or such as `packages/app/`."""
    copied: tuple[str, ...] = ()
    """Small ignored things, such as a generated `_version.py`, that each tree gets a copy of."""
    borrowed: tuple[str, ...] = ()
    """Large ignored things, such as `.venv`, that trees read in the workspace."""
    secrets: bool = False
    """Whether secret files inside the copied things are copied too."""

    @field_validator("version")
    @classmethod
    def _refuse_newer(cls, version: int) -> int:
        if version > SNAPSHOT_VERSION:
            raise GangerError("This snapshot was taken by a newer ganger. Upgrade to use it.")
        return version


class Source(Frozen):
    workspace: Path
    private: bool = False
    """Whether the agent gets a copy of its own, whose changes come back as a patch."""
    snapshot: Snapshot | None = None
    """What the copy is made of. Without one, it is the workspace as it stands."""
    patch: bytes = b""
    """A git patch that is applied to the copy first."""
