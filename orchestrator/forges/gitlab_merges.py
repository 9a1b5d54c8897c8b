"""GitLab as a forge: its merge requests, their discussions, and which of those are settled."""

import base64
import re
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any, ClassVar
from urllib.parse import quote

from orchestrator.forges.forge import ForgeError, InlineComment, Offer, Post, Pull, Repository
from orchestrator.forges.gitlab_client import GitLab, find_api, find_repository, find_token
from orchestrator.forges.remote_git import git_credentials
from workers.diffs.writing import git_patch
from workers.git.running import Git

_DEVELOPER = 30
_SAME_PUSH_SECONDS = 10
_QUICK_ACTION = re.compile(r"^(?=/\w+(?:\s|$))", re.MULTILINE)


class GitLabForge(GitLab):
    max_body_chars: ClassVar[int] = 250_000
    pull_ref: ClassVar[str] = "refs/merge-requests/{}/head"
    suggestion: ClassVar[str] = "suggestion:-{}+0"
    token_name: ClassVar[str] = "GITLAB_TOKEN"
    offers_from_forks: ClassVar[bool] = False

    def __init__(self, repository: Repository, say: Callable[[str], None]) -> None:
        super().__init__(repository, find_token())

    @staticmethod
    def find_repository(git: Git) -> Repository:
        return find_repository(git)

    @staticmethod
    def git_credentials() -> dict[str, str]:
        token = find_token()
        return git_credentials(find_api(), token) if token else {}

    async def pull(self, number: int, described: Any = None) -> Pull:
        """`described` is the commit of a CI job, past which the merge request may have moved."""
        merge = await self.get(f"merge_requests/{number}")
        # GitLab fills these in a moment after the merge request is opened.
        base = (merge.get("diff_refs") or {}).get("start_sha")
        branch = f"repository/branches/{quote(merge['target_branch'], safe='')}"
        count = str(merge.get("changes_count") or 0)
        return Pull(
            repository=self.repository,
            number=number,
            title=merge.get("title") or "",
            description=merge.get("description") or "",
            base=base or (await self.get(branch))["commit"]["id"],
            head=described or merge["sha"],
            # Past its limit, GitLab says "1000+".
            files=int(count.rstrip("+")) + count.endswith("+"),
        )

    async def diff(self, number: int) -> tuple[bytes, int | None]:
        patches = [_as_diff(one) for one in await self.listing(f"merge_requests/{number}/diffs")]
        return "".join(patches).encode(errors="replace"), len(patches)

    async def file_at(self, commit: str, path: str) -> bytes | None:
        found = await self._if_there(f"repository/files/{quote(path, safe='')}", ref=commit)
        return base64.b64decode(found["content"]) if found else None

    async def own_posts(self, number: int) -> tuple[list[Post], list[Post]]:
        account = (await self.get("/user"))["id"]
        openings = (one["notes"][0] for one in await self._discussions(number))
        own = [one for one in openings if one["author"]["id"] == account and not one.get("system")]
        # Their markers tell the two kinds apart.
        summaries = [Post(one["id"], one["body"]) for one in own]
        return summaries, [Post(str(one.id), one.body) for one in summaries]

    async def settled_comments(self, number: int) -> set[str]:
        """A merge request's author can resolve threads too, and that settles nothing."""
        resolvers: dict[int, list[str]] = {}
        for discussion in await self._discussions(number):
            first, *replies = discussion["notes"]
            if first.get("resolved") and first.get("resolved_by") and not _by_push(first, replies):
                resolvers.setdefault(first["resolved_by"]["id"], []).append(str(first["id"]))
        settled: set[str] = set()
        for user, notes in resolvers.items():
            member = await self._if_there(f"members/all/{user}")
            if member and member["access_level"] >= _DEVELOPER:
                settled.update(notes)
        return settled

    async def post_review(
        self, pull: Pull, summary: str | None, inline: Sequence[InlineComment]
    ) -> None:
        merge = f"merge_requests/{pull.number}"
        versions = await self.listing(f"{merge}/versions") if inline else []
        version = next((one for one in versions if one["head_commit_sha"] == pull.head), None)
        if summary:
            await self.send("POST", f"{merge}/notes", {"body": _inert(summary)})
        for one in inline:
            body = _inert(one.body)
            if version and one.last:
                try:
                    placed = {"body": body, "position": _position(one, version)}
                    await self.send("POST", f"{merge}/discussions", placed)
                    continue
                except ForgeError as error:
                    if error.status not in (400, 422):
                        raise
            # A discussion without a line can still be resolved.
            body += f"\n\nIn {one.place}." if one.place else ""
            try:
                await self.send("POST", f"{merge}/discussions", {"body": body})
            except ForgeError as error:
                # With a status, what is there already would be posted again.
                raise ForgeError(str(error)) if error.status == 422 else error from None

    async def edit_summary(self, pull: Pull, summary: int | str, body: str) -> None:
        note = f"merge_requests/{pull.number}/notes/{summary}"
        await self.send("PUT", note, {"body": _inert(body)})

    async def issue(self, number: int) -> tuple[str, str]:
        found = await self.get(f"issues/{number}")
        return found["title"], found.get("description") or ""

    async def own_offers(self) -> list[Offer]:
        found = await self.listing("merge_requests", state="opened", scope="created_by_me")
        return [*map(_as_offer, found)]

    async def offer(
        self, head: str, base: str | None, title: str, body: str, *, draft: bool
    ) -> Offer:
        if not (base and await self._if_there(f"repository/branches/{quote(base, safe='')}")):
            base = (await self.get(""))["default_branch"]
        merge = {"source_branch": head, "target_branch": base, **_worded(title, body, draft=draft)}
        return _as_offer(await self.send("POST", "merge_requests", merge))

    async def update_offer(self, offer: Offer, title: str, body: str, *, draft: bool) -> Offer:
        words = _worded(title, body, draft=draft)
        return _as_offer(await self.send("PUT", f"merge_requests/{offer.number}", words))

    async def _discussions(self, number: int) -> list[Any]:
        found = await self.listing(f"merge_requests/{number}/discussions")
        return [one for one in found if one["notes"]]

    async def _if_there(self, path: str, **query: str) -> Any:
        try:
            return await self.get(path, **query)
        except ForgeError as error:
            if error.status != 404:
                raise
            return None


def _inert(text: str) -> str:
    """GitLab obeys a line such as `/approve`, in older releases also in some blocks of code."""
    return _QUICK_ACTION.sub(" ", text)


def _by_push(note: Any, replies: list[Any]) -> bool:
    """A project can have a push resolve the threads that it outdates, in the pusher's name."""
    if not note.get("resolved_at"):
        return False
    resolved = datetime.fromisoformat(note["resolved_at"])
    return any(
        abs(datetime.fromisoformat(one["created_at"]) - resolved).total_seconds()
        < _SAME_PUSH_SECONDS
        for one in replies
        if one.get("system") and one["body"].startswith("changed this ")
    )


def _position(one: InlineComment, version: Any) -> dict[str, Any]:
    """An unchanged line needs both of its numbers, and a changed one must have only one."""
    assert one.last
    commits = {f"{end}_sha": version[f"{end}_commit_sha"] for end in ("base", "start", "head")}
    numbers = {} if one.last.sign == "+" else {"old_line": one.last.old}
    numbers |= {} if one.last.sign == "-" else {"new_line": one.last.new}
    paths = {"old_path": one.old_path, "new_path": one.path}
    return {"position_type": "text", **commits, **paths, **numbers}


def _worded(title: str, body: str, *, draft: bool) -> dict[str, str]:
    return {"title": "Draft: " * draft + title, "description": _inert(body)}


def _as_offer(merge: Any) -> Offer:
    return Offer(
        number=merge["iid"],
        url=merge["web_url"],
        branch=merge["source_branch"],
        draft=bool(merge.get("draft")),
        body=merge.get("description") or "",
    )


def _as_diff(file: Any) -> str:
    status = "added" if file["new_file"] else "removed" if file["deleted_file"] else "modified"
    # The text is empty for a file that is too large, and only a notice for a binary one.
    hunks = file["diff"] if (file.get("diff") or "").startswith("@@") else None
    return git_patch(file["old_path"], file["new_path"], status, hunks)
