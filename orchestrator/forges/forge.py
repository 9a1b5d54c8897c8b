"""What ganger needs from a code host."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol
from urllib.parse import urlsplit

from pydantic import Field

from policies.errors import GangerError
from policies.frozen import Frozen
from workers.diffs.model import Line
from workers.git.running import Git


class ForgeError(GangerError):
    """`status` 403 means that the token may not write, and 422 that a comment's line is refused."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Repository(Frozen):
    forge: str = "github"
    api: str
    name: str
    """As `owner/name`."""

    @property
    def host(self) -> str:
        return (urlsplit(self.api).hostname or "").removeprefix("api.")

    @property
    def root(self) -> str:
        """The path below which the server is served, as its remotes' addresses may have it."""
        below, api, _ = urlsplit(self.api).path.rpartition("/api/")
        return f"{below.strip('/')}/" if api and below else ""


class Pull(Frozen):
    repository: Repository
    number: int
    title: str
    description: str
    base: str
    head: str
    files: int


class Post(NamedTuple):
    id: int | str
    body: str


class InlineComment(NamedTuple):
    path: str
    old_path: str
    body: str
    last: Line | None = None
    """None for a comment on the whole file."""
    side: Literal["new", "old"] = "new"
    first: int = 0
    place: str = ""
    """Its place as Markdown, for a forge that posts it apart from a line that it refuses."""


class Offer(Frozen):
    """A pull request that ganger opened."""

    number: int
    url: str
    branch: str
    draft: bool
    body: str = Field(default="", exclude=True)
    node: str = Field(default="", exclude=True)


class Forge(Protocol):
    """One repository on a code host. It finds its token in the environment."""

    max_body_chars: ClassVar[int]
    pull_ref: ClassVar[str]
    """The git ref of a pull request's head, with {} for its number."""
    suggestion: ClassVar[str]
    """The name of a block that replaces a comment's lines. {} is how many lie above the last."""
    token_name: ClassVar[str]
    offers_from_forks: ClassVar[bool]
    token: str | None

    def __init__(self, repository: Repository, say: Callable[[str], None]) -> None: ...

    @staticmethod
    def find_repository(git: Git) -> Repository:
        """Raises `UsageError` if the workspace is not on this host."""

    @staticmethod
    def git_credentials() -> dict[str, str]: ...

    async def pull(self, number: int, described: Any = None) -> Pull:
        """`described` is the host's own description, where a CI job was given one."""

    async def diff(self, number: int) -> tuple[bytes, int | None]:
        """The diff and, if it had to be pieced together, how many files the host listed."""

    async def file_at(self, commit: str, path: str) -> bytes | None: ...

    async def own_posts(self, number: int) -> tuple[list[Post], list[Post]]:
        """The summaries and the inline comments that the token's own account wrote."""

    async def settled_comments(self, number: int) -> set[str]:
        """The ids of the comments that open a thread which a maintainer resolved."""

    async def post_review(
        self, pull: Pull, summary: str | None, inline: Sequence[InlineComment]
    ) -> None:
        """`summary` is None if the pull request has one already."""

    async def edit_summary(self, pull: Pull, summary: int | str, body: str) -> None: ...

    async def issue(self, number: int) -> tuple[str, str]:
        """Its title and its text."""

    async def own_offers(self) -> list[Offer]:
        """The open pull requests of the token's own account."""

    async def offer(
        self, head: str, base: str | None, title: str, body: str, *, draft: bool
    ) -> Offer:
        """`head` is a branch, or a fork's OWNER:BRANCH. A missing `base` means the default."""

    async def update_offer(self, offer: Offer, title: str, body: str, *, draft: bool) -> Offer: ...

    async def aclose(self) -> None: ...
