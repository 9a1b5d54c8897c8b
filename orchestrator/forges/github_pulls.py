"""GitHub as a forge: its pull requests, their reviews, and which of their threads are settled."""

import base64
from collections.abc import Callable, Sequence
from typing import Any, ClassVar
from urllib.parse import quote

from orchestrator.forges.forge import ForgeError, InlineComment, Offer, Post, Pull, Repository
from orchestrator.forges.github import MAX_PAGES, GitHub, find_api, find_repository, find_token
from orchestrator.forges.remote_git import git_credentials
from workers.diffs.writing import git_patch
from workers.git.running import Git
from workers.text.wording import counted

_THREADS = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved resolvedBy { login } comments(first: 1) { nodes { id } } }
    }
  } }
}"""


class GitHubForge(GitHub):
    max_body_chars: ClassVar[int] = 65_536
    pull_ref: ClassVar[str] = "refs/pull/{}/head"
    suggestion: ClassVar[str] = "suggestion"
    token_name: ClassVar[str] = "GITHUB_TOKEN"
    offers_from_forks: ClassVar[bool] = True

    def __init__(self, repository: Repository, say: Callable[[str], None]) -> None:
        super().__init__(repository, find_token(), say)

    @staticmethod
    def find_repository(git: Git) -> Repository:
        return find_repository(git)

    @staticmethod
    def git_credentials() -> dict[str, str]:
        return git_credentials(find_api(), find_token())

    async def pull(self, number: int, described: Any = None) -> Pull:
        pull = described or await self.get(f"pulls/{number}")
        return Pull(
            repository=self.repository,
            number=number,
            title=pull.get("title") or "",
            description=pull.get("body") or "",
            base=pull["base"]["sha"],
            head=pull["head"]["sha"],
            files=pull.get("changed_files") or 0,
        )

    async def diff(self, number: int) -> tuple[bytes, int | None]:
        try:
            accept = {"Accept": "application/vnd.github.diff"}
            return (await self.request("GET", f"pulls/{number}", headers=accept)).content, None
        except ForgeError as error:
            if error.status != 406:
                raise
        patches = [_as_diff(file) async for file in self.pages(f"pulls/{number}/files")]
        return "".join(patches).encode(errors="replace"), len(patches)

    async def file_at(self, commit: str, path: str) -> bytes | None:
        try:
            found = await self.get(f"contents/{quote(path)}", ref=commit)
        except ForgeError as error:
            if error.status == 404:
                return None
            raise
        return base64.b64decode(found.get("content", "")) if isinstance(found, dict) else None

    async def issue(self, number: int) -> tuple[str, str]:
        found = await self.get(f"issues/{number}")
        if "pull_request" in found:
            raise ForgeError(f"#{number} is a pull request, not an issue.")
        return found["title"], found.get("body") or ""

    async def own_offers(self) -> list[Offer]:
        account = await self._account()
        return [_as_offer(one) async for one in self.pages("pulls") if _is_by(one, account)]

    async def offer(
        self, head: str, base: str | None, title: str, body: str, *, draft: bool
    ) -> Offer:
        try:
            base = base and (await self.get(f"branches/{quote(base)}"))["name"]
        except ForgeError as error:
            if error.status != 404:
                raise
            base = None
        base = base or (await self.get(""))["default_branch"]
        pull = {"title": title, "body": body, "head": head, "base": base, "draft": draft}
        return _as_offer(await self.send("POST", "pulls", pull))

    async def update_offer(self, offer: Offer, title: str, body: str, *, draft: bool) -> Offer:
        await self.send("PATCH", f"pulls/{offer.number}", {"title": title, "body": body})
        if draft != offer.draft:
            # The REST API cannot change this.
            change = "convertPullRequestToDraft" if draft else "markPullRequestReadyForReview"
            call = f"{change}(input: {{pullRequestId: $id}}) {{ clientMutationId }}"
            await self.graphql(f"mutation($id: ID!) {{ {call} }}", id=offer.node)
        return offer.model_copy(update={"draft": draft})

    async def _account(self) -> str:
        try:
            return await self.login()
        except ForgeError as error:
            if error.status not in (403, 404):
                raise
            return "github-actions[bot]"

    async def own_posts(self, number: int) -> tuple[list[Post], list[Post]]:
        account = await self._account()

        async def written(listing: str, key: str) -> list[Post]:
            return [
                Post(one.get(key), one["body"])
                async for one in self.pages(f"pulls/{number}/{listing}")
                if one.get("body") and _is_by(one, account)
            ]

        return await written("reviews", "id"), await written("comments", "node_id")

    async def post_review(
        self, pull: Pull, summary: str | None, inline: Sequence[InlineComment]
    ) -> None:
        comments = [_as_comment(one, getattr(one.last, one.side)) for one in inline if one.last]
        body = summary or f"{counted(len(inline), 'new finding')}. The summary above is up to date."
        review = {"commit_id": pull.head, "event": "COMMENT", "body": body, "comments": comments}
        await self.send("POST", f"pulls/{pull.number}/reviews", review)
        # A review's own comments must each have a line.
        for one in (one for one in inline if not one.last):
            whole = {"commit_id": pull.head, "path": one.path, "subject_type": "file"}
            try:
                await self.send("POST", f"pulls/{pull.number}/comments", whole | {"body": one.body})
            except ForgeError as error:
                # With a status, the review that is there would be posted again.
                raise ForgeError(str(error)) from None

    async def edit_summary(self, pull: Pull, summary: int | str, body: str) -> None:
        await self.send("PUT", f"pulls/{pull.number}/reviews/{summary}", {"body": body})

    async def settled_comments(self, number: int) -> set[str]:
        """A pull request's author can resolve threads too, and that settles nothing."""
        owner, name = self.repository.name.split("/")
        resolvers: dict[str, list[str]] = {}
        after = None
        for _ in range(MAX_PAGES):
            data = await self.graphql(_THREADS, owner=owner, name=name, number=number, after=after)
            threads = data["repository"]["pullRequest"]["reviewThreads"]
            for thread in threads["nodes"]:
                if thread["isResolved"] and thread["resolvedBy"]:
                    opening = [comment["id"] for comment in thread["comments"]["nodes"]]
                    resolvers.setdefault(thread["resolvedBy"]["login"], []).extend(opening)
            if not threads["pageInfo"]["hasNextPage"]:
                break
            after = threads["pageInfo"]["endCursor"]
        settled: set[str] = set()
        for login, comments in resolvers.items():
            if await self._may_write(login):
                settled.update(comments)
        return settled

    async def _may_write(self, login: str) -> bool:
        try:
            access = await self.get(f"collaborators/{quote(login, safe='')}/permission")
        except ForgeError as error:
            if error.status == 404:
                return False
            raise
        return access.get("permission") in ("admin", "write")


def _is_by(item: Any, account: str) -> bool:
    # GraphQL can name an app without the suffix that the REST API gives it.
    return (item.get("user") or {}).get("login") in (account, f"{account}[bot]")


def _as_offer(pull: Any) -> Offer:
    return Offer(
        number=pull["number"],
        url=pull["html_url"],
        branch=pull["head"]["ref"].rpartition(":")[2],
        draft=bool(pull.get("draft")),
        body=pull.get("body") or "",
        node=pull["node_id"],
    )


def _as_diff(file: Any) -> str:
    # A renamed file without a patch may be unchanged, binary or huge. GitHub does not say which.
    new = file["filename"]
    old = file.get("previous_filename") or new
    return git_patch(old, new, file.get("status", ""), file.get("patch"))


def _as_comment(one: InlineComment, last: int) -> dict[str, Any]:
    side = "RIGHT" if one.side == "new" else "LEFT"
    start = {"start_line": one.first, "start_side": side} if one.first < last else {}
    return {"path": one.path, "line": last, "side": side, **start, "body": one.body}
