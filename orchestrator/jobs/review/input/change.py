"""The change under review, settled before the run starts so that a resumed run sees the same."""

from orchestrator.forges.forge import Pull
from orchestrator.jobs.review.findings import Omission
from policies.frozen import Frozen


class Change(Frozen):
    diff: str
    base: str | None = None
    """The commit whose config and rules apply. Without one: the workspace, less the diff."""
    head: str | None = None
    """The commit that holds the changed files. Without one: the workspace."""
    uncommitted: bool = False
    """Whether the diff was taken from the workspace, against its last commit."""
    base_files: dict[str, str] | None = None
    """The base's config and rules, where they had to come from the forge."""
    title: str = ""
    description: str = ""
    messages: tuple[str, ...] = ()
    """Those of its commits, oldest first."""
    pull: Pull | None = None
    queued: Pull | None = None
    """In a merge queue, the pull request whose waivers hold."""
    missing: tuple[Omission, ...] = ()
    """What changed but is not in `diff`."""

    @property
    def commit(self) -> str:
        """The head's id, also where the clone lacks it. It is empty for a working tree."""
        return self.pull.head if self.pull and self.base_files is not None else self.head or ""

    @property
    def heading(self) -> str:
        """What its author calls it."""
        return self.title or "; ".join(one.partition("\n")[0] for one in self.messages)
