"""Finding commits, and fetching what a CI job's clone lacks."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from orchestrator.forges.ci import full_history_advice
from orchestrator.forges.remote_git import over_network, remotes
from policies.errors import UsageError
from workers.git.running import Git, GitError

_DEEPENINGS = ("--deepen=50", "--deepen=1000", "--unshallow")
_FETCHABLE = re.compile(r"\w[\w./+@-]*")


class HistoryError(UsageError):
    """The clone lacks a commit, and fetching did not help."""


class History:
    def __init__(
        self,
        git: Git,
        say: Callable[[str], None],
        remote: str | None = None,
        credentials: Mapping[str, str] | None = None,
    ) -> None:
        self._git = git
        self._say = say
        known = remotes(git)
        self._remote = remote or ("origin" if "origin" in known else next(iter(known), None))
        self._credentials = credentials or {}
        self._failure = "" if self._remote else " It has no remote to fetch from."

    async def commit(self, name: str, advertised: str | None = None) -> str:
        """The commit that `name` means. `advertised` is a ref of the remote that leads to it."""
        if name.startswith("-") or not name.isprintable():
            raise UsageError(f"{name!r} is not a commit, branch or tag.")
        if found := self._find(name) or self._find(f"{self._remote}/{name}"):
            return found
        depth = ["--depth=1"] if self._shallow() else []
        for ref in filter(None, (name.removeprefix(f"{self._remote}/"), advertised)):
            if _FETCHABLE.fullmatch(ref) and await self._fetch(*depth, wanted=[ref]):
                by_id = re.fullmatch(r"[0-9a-f]{40,64}", name)
                if found := self._find(name if by_id else "FETCH_HEAD"):
                    return found
        if re.search(r"[~^]", name) and (found := await self._deepen(lambda: self._find(name), [])):
            return found
        raise self._lacks(f"no commit, branch or tag called {name!r}")

    async def merge_base(self, base: str, head: str) -> str:
        def look() -> str | None:
            found = self._git.run("merge-base", base, head, ok=(0, 1)).decode().strip()
            return found if found and not self._cut_off(found, base, head) else None

        if found := look() or await self._deepen(look, [base, head]):
            return found
        raise self._lacks(f"no common ancestor of {base[:12]} and {head[:12]}")

    def _cut_off(self, ancestor: str, *tips: str) -> bool:
        """Whether a nearer ancestor could lie beyond the end of a shallow clone."""
        if ancestor in tips or not self._shallow():
            return False
        return bool(self._git.run("rev-list", "--max-parents=0", *tips, "--not", ancestor))

    async def _deepen(self, look: Callable[[], str | None], wanted: list[str]) -> str | None:
        for more in _DEEPENINGS:
            if not self._shallow() or not await self._fetch(more, wanted=wanted):
                return None
            self._say("Deepened the shallow clone to find where the change starts.")
            if found := look():
                return found
        return None

    def _find(self, name: str) -> str | None:
        with suppress(GitError):
            return self._git.text("rev-parse", "--verify", "--quiet", f"{name}^{{commit}}")
        return None

    def _shallow(self) -> bool:
        return self._git.text("rev-parse", "--is-shallow-repository") == "true"

    async def _fetch(self, *options: str, wanted: list[str]) -> bool:
        if self._remote is None:
            return False
        quiet = ("--quiet", "--no-tags", "--no-recurse-submodules", "--upload-pack=git-upload-pack")
        try:
            arguments = (*quiet, *options, self._remote, *wanted)
            await over_network(self._git, "fetch", *arguments, env=self._credentials)
        except GitError as error:
            self._failure = f" Fetching failed ({str(error).splitlines()[0]})."
            return False
        return True

    def _lacks(self, what: str) -> HistoryError:
        advice = f" The clone is shallow: {full_history_advice()}." if self._shallow() else ""
        return HistoryError(f"This repository has {what}.{self._failure}{advice}")
