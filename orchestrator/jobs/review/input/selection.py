"""From the flags, or the CI job's event, to the change that they mean."""

import asyncio
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from orchestrator.forges.choice import all_git_credentials, find_repository, open_forge
from orchestrator.forges.ci import Trigger, detect_trigger
from orchestrator.forges.forge import Forge, ForgeError, Pull
from orchestrator.forges.remote_git import remote_of
from orchestrator.jobs.review.findings import Omission
from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.history import History, HistoryError
from orchestrator.jobs.review.input.local import commit_messages, empty_tree, local_diff
from policies.errors import UsageError
from workers.diffs.text import check_size, diff_text, read_capped
from workers.git.running import Git
from workers.text.decoding import well_formed
from workers.text.wording import counted

_BASE_FILES = ("ganger.toml", "pyproject.toml", "AGENTS.md", ".gitattributes")


@dataclass
class Selection:
    workspace: Path
    say: Callable[[str], None]
    base: str | None = None
    head: str | None = None
    diff: str | None = None
    pr: int | None = None
    post: bool = False
    follows_ci: bool = True
    """Whether a CI job's event names the change, where no flag does, and its token is used."""

    def __post_init__(self) -> None:
        self.git = Git(self.workspace)
        self._no_clone = f"{self.workspace} is not in a git repository."
        if self.pr is not None and not (isinstance(self.pr, int) and self.pr > 0):
            raise UsageError("--pr takes a pull request's number.")
        if self.pr is not None and (self.base or self.head):
            raise UsageError("--pr names its own base and head, so leave out --base and --head.")
        if self.diff is not None and (self.head or self.base):
            raise UsageError("--diff is the whole change, so leave out --base and --head.")
        if self.head and not self.base:
            raise UsageError("--head needs --base.")
        if self.base == "":
            raise UsageError("--base is empty. Give it a commit, branch or tag.")

    def find(self) -> Change:
        """It runs git and blocks, so a running loop calls it in a thread."""
        return asyncio.run(self.change())

    async def change(self) -> Change:
        explicit = self.base or self.diff is not None or not self.follows_ci
        trigger = None if explicit and not self.post else detect_trigger(posts=self.post)
        if self.pr is not None and (trigger is None or trigger.number != self.pr):
            trigger = Trigger(self.pr)
        if trigger and trigger.number:
            return await self._pull(trigger.number, trigger)
        if self.post:
            raise UsageError("--post needs a pull request or merge request: add --pr N.")
        if self.diff is not None:
            return Change(diff=self._given(self.diff))
        if not self.git.is_repository():
            raise UsageError(self.git.distrust() or f"{self._no_clone} Use --diff FILE.")
        history = self._history()
        if self.base:
            return self._unless_amiss(await self._range(history, self.base, self.head))
        if trigger and trigger.base:
            about = {"title": trigger.title, "description": trigger.description}
            change = await self._range(history, trigger.base, trigger.head)
            change = change.model_copy(update={key: well_formed(one) for key, one in about.items()})
            return await self._in_queue(change, trigger.queued) if trigger.queued else change
        return self._working_tree(in_ci=trigger is not None)

    async def _in_queue(self, change: Change, number: int) -> Change:
        """What was waived on the pull request would otherwise throw it out of the queue."""
        try:
            async with open_forge(find_repository(self.git), self.say) as forge:
                pull = await forge.pull(number) if forge.token else None
        except (ForgeError, UsageError) as error:
            self.say(f"Cannot read pull request {number}, so nothing is waived. {error}")
            return change
        about = {"title": pull.title, "description": pull.description} if pull else {}
        return change.model_copy(update={**about, "queued": pull})

    def _unless_amiss(self, change: Change) -> Change:
        """Some events check out a pull request's base, which --base would find clean."""
        if change.diff or not self.follows_ci:
            return change
        commits = self.git.run("rev-list", "-1", f"{change.base}..{change.head or 'HEAD'}", "--")
        if not commits and (trigger := detect_trigger()) and trigger.number:
            raise UsageError(
                f"This job is about pull request {trigger.number}, but has checked out nothing "
                f"beyond {self.base}. Leave out --base, and the pull request is fetched."
            )
        return change

    def _history(self, remote: str | None = None) -> History:
        credentials = all_git_credentials() if self.follows_ci else None
        return History(self.git, self.say, remote, credentials)

    def _working_tree(self, *, in_ci: bool) -> Change:
        head = self.git.run("rev-parse", "--verify", "--quiet", "HEAD", ok=(0, 1)).decode().strip()
        diff = local_diff(self.git, head or empty_tree(self.git), None)
        if in_ci and not diff:
            raise UsageError("This CI job's event names no change. Give --base REF or --pr N.")
        return Change(diff=diff, uncommitted=True)

    async def _range(
        self, history: History, base: str, head: str | None, ref: str | None = None
    ) -> Change:
        tip = await history.commit(head or "HEAD", ref)
        base = await history.commit(base)
        head = head and tip
        start = await history.merge_base(base, tip)
        diff, messages = local_diff(self.git, start, head), commit_messages(self.git, start, tip)
        return Change(diff=diff, base=base, head=head, messages=messages)

    def _given(self, name: str) -> str:
        if name == "-":
            if sys.stdin is None or sys.stdin.isatty():
                raise UsageError("--diff - reads a diff from a pipe, and there is none.")
            return diff_text(read_capped(sys.stdin.buffer))
        try:
            check_size(Path(name).stat().st_size)
            with Path(name).open("rb") as file:
                return diff_text(read_capped(file))
        except OSError as error:
            raise UsageError(f"Cannot read the diff {name}: {error.strerror}.") from None

    async def _pull(self, number: int, trigger: Trigger) -> Change:
        cloned = self.git.is_repository()
        if cloned and self.git.text("rev-parse", "--show-prefix"):
            raise UsageError("A pull request is reviewed from the repository's root. Change -C.")
        async with open_forge(find_repository(self.git), self.say) as forge:
            if self.post and not forge.token:
                raise UsageError(f"--post needs a token in {forge.token_name}.")
            pull = await forge.pull(number, trigger.pull)
            try:
                if not cloned:
                    raise HistoryError(self.git.distrust() or self._no_clone)
                change = await self._local_pull(forge, pull)
            except HistoryError as lack:
                change = await self._remote_pull(forge, pull, lack)
        about = {"pull": pull, "title": pull.title, "description": pull.description}
        return change.model_copy(update=about)

    async def _local_pull(self, forge: Forge, pull: Pull) -> Change:
        remote = remote_of(self.git, pull.repository)
        history = self._history(remote)
        ref = forge.pull_ref.format(pull.number)
        if self.diff is None:
            return await self._range(history, self.base or pull.base, self.head or pull.head, ref)
        base, head = await history.commit(pull.base), await history.commit(pull.head, ref)
        return Change(diff=self._given(self.diff), base=base, head=head)

    async def _remote_pull(self, forge: Forge, pull: Pull, lack: HistoryError) -> Change:
        if self.base:
            raise lack
        try:
            found = {name: await forge.file_at(pull.base, name) for name in _BASE_FILES}
            data, listed = await forge.diff(pull.number) if not self.diff else (b"", None)
            latest = (await forge.pull(pull.number)).head
        except ForgeError as error:
            raise HistoryError(f"{lack} The API could not stand in: {error}") from None
        if latest != pull.head and not self.diff:
            raise HistoryError(f"{lack} The API has moved on from {pull.head[:12]}.")
        check_size(len(data))
        self.say(f"{lack} Using the forge's API instead, so reviewers may lack the changed files.")
        missing = []
        if listed is not None and listed < pull.files:
            why = f"the API does not list {counted(pull.files - listed, 'more file')}; use a clone"
            missing.append(Omission(path=".", why=why))
        return Change(
            diff=self._given(self.diff) if self.diff else diff_text(data),
            base_files={name: diff_text(one) for name, one in found.items() if one is not None},
            missing=tuple(missing),
        )
