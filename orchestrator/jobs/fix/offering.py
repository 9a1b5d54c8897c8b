"""`--issue` and `--open-pr`: the goal comes from the forge, and the work goes back to it."""

import hashlib
import re
from contextlib import AbstractAsyncContextManager
from pathlib import Path

from orchestrator.config.settings import Settings
from orchestrator.current_run import Run
from orchestrator.displays.safe_text import one_line
from orchestrator.forges.choice import FORGES, find_repository, open_forge
from orchestrator.forges.forge import Forge, Offer
from orchestrator.forges.pushing import as_head, fork_of, push, push_remote
from orchestrator.jobs.fix.outcome import FixResult
from orchestrator.jobs.fix.report import for_reviewers
from orchestrator.jobs.fix.state import Trunk
from orchestrator.jobs.fix.tasks import Task, from_issue
from policies.capabilities import Capability
from policies.errors import UsageError
from policies.limits import cut
from workers.git.running import Git
from workers.protocol.events import Notice

_MARKER = "<!-- ganger-fix 1 {} {} -->"


def check_offer(settings: Settings, tasks_file: Path | None) -> None:
    """Whatever would stop the pull request is better known before the night than after it."""
    git = Git(settings.workspace)
    if Capability.PUBLISH not in settings.grants:
        raise UsageError("--open-pr pushes a branch, so it needs --allow publish.")
    if not git.is_repository() or push_remote(git, "ganger") is None:
        raise UsageError("--open-pr needs a git repository with a remote to push to.")
    repository = find_repository(git)
    if not (forge := FORGES[repository.forge]).git_credentials():
        raise UsageError(f"--open-pr needs a token in {forge.token_name}.")
    _refuse_fork(git, "ganger")
    listed = tasks_file and tasks_file.resolve().is_relative_to(settings.workspace)
    others = [f":(exclude,literal){tasks_file.resolve()}"] if tasks_file and listed else []
    if changed := git.text(
        "status", "--porcelain", "--ignore-submodules=dirty", "--", ".", *others
    ):
        raise UsageError(
            f"--open-pr would publish your uncommitted work, such as "
            f"{changed.splitlines()[0][3:]}. Commit it, stash it or ignore it."
        )


async def fetch_issue(run: Run, number: int) -> Task:
    async with _forge(run) as forge:
        return from_issue(number, *await forge.issue(number))


async def offer(run: Run, trunk: Trunk, result: FixResult, work: str, issue: int | None) -> Offer:
    """`work` names what was asked, so that a later run for the same finds this pull request."""
    assert result.branch
    assert trunk.commit
    git, key = Git(run.workspace), hashlib.sha256(ascii(work).encode()).hexdigest()[:16]
    met = [one for one in result.tasks if one.goal != "unmet"]
    title = result.tasks[0].title if result.tasks else "Make the checks pass"
    if len(result.tasks) > 1:
        title = f"{len(met)} of {len(result.tasks)} tasks: {(met or result.tasks)[0].title}"
    draft = not result.green or result.goal == "unmet"
    closing = f"{'Refs' if draft else 'Closes'} #{issue}\n\n" if issue else ""
    _refuse_fork(git, result.branch)
    ours = re.compile(_MARKER.format(key, "([0-9a-f]{40,64})"))
    async with _forge(run) as forge:
        body = f"{_MARKER.format(key, trunk.commit)}\n{closing}{for_reviewers(result)}"
        body, title = cut(body, forge.max_body_chars), one_line(title, 200)
        for earlier in await forge.own_offers():
            if pushed := ours.match(earlier.body):
                await push(git, trunk.commit, earlier.branch, forge.git_credentials(), pushed[1])
                return await forge.update_offer(earlier, title, body, draft=draft)
        await push(git, trunk.commit, result.branch, forge.git_credentials())
        head = as_head(git, result.branch, find_repository(git))
        return await forge.offer(head, trunk.snapshot.branch, title, body, draft=draft)


def _refuse_fork(git: Git, branch: str) -> None:
    repository = find_repository(git)
    fork = fork_of(git, branch, repository)
    if fork and not FORGES[repository.forge].offers_from_forks:
        raise UsageError(
            f"--open-pr would push to the fork {fork}, and on {repository.host} it cannot open a "
            f"request from there. Set remote.pushDefault to a remote of {repository.name}."
        )


def _forge(run: Run) -> AbstractAsyncContextManager[Forge]:
    return open_forge(find_repository(Git(run.workspace)), lambda text: run.emit(Notice(text=text)))
