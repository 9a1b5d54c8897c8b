"""Pushing one branch, and nothing else, whatever the repository's config asks for."""

import os
import re
from collections.abc import Mapping

from orchestrator.forges.forge import Repository
from orchestrator.forges.github import find_api, find_token
from orchestrator.forges.remote_git import git_credentials, hosted, named_by, over_network, remotes
from policies.errors import GangerError
from workers.git.running import Git, GitError

_USUAL_DEFAULTS = ("main", "master", "trunk")
_ONLY_THIS = ("--no-follow-tags", "--recurse-submodules=no", "--receive-pack=git-receive-pack")


def current_branch(git: Git) -> str:
    ref = os.fsdecode(git.run("symbolic-ref", "--quiet", "HEAD", ok=(0, 1))).strip()
    if not ref.startswith("refs/heads/"):
        raise GangerError("No branch is checked out. Create one first.")
    return ref.removeprefix("refs/heads/")


def push_remote(git: Git, branch: str) -> str | None:
    keys = (f"branch.{branch}.pushRemote", "remote.pushDefault")
    chosen = (os.fsdecode(git.run("config", "--get", key, ok=(0, 1))).strip() for key in keys)
    known = remotes(git)
    return next((name for name in (*chosen, "origin", *known) if name in known), None)


async def push_branch(git: Git) -> tuple[str, str, str]:
    """Returns the remote, the branch and the commit."""
    branch = current_branch(git)
    commit = git.text("rev-parse", "--verify", f"refs/heads/{branch}")
    credentials = git_credentials(find_api(), find_token())
    return await push(git, commit, branch, credentials), branch, commit


def fork_of(git: Git, branch: str, repository: Repository) -> str:
    """The name of the fork that the branch is pushed to. Empty if that is the repository itself."""
    _, pushed_to = named_by(remotes(git).get(push_remote(git, branch) or "", ""))
    name, own = pushed_to.removeprefix(repository.root), repository.name
    if own.isdecimal():
        # A project's id stands in no address.
        own = next(iter(hosted(git, repository).values()), name)
    return name if name.lower() != own.lower() else ""


def as_head(git: Git, branch: str, repository: Repository) -> str:
    """How a pull request names a branch."""
    fork = fork_of(git, branch, repository)
    return f"{fork.partition('/')[0]}:{branch}" if fork else branch


async def push(
    git: Git, commit: str, branch: str, credentials: Mapping[str, str], replacing: str = ""
) -> str:
    """Returns the remote. Only the commit `replacing`, which must be the tip, is pushed over."""
    remote, ref = push_remote(git, branch), f"refs/heads/{branch}"
    if remote is None:
        raise GangerError("This repository has no remote to push to.")
    flags = (*_ONLY_THIS, *[f"--force-with-lease={ref}:{replacing}"] * bool(replacing))
    for address in git.text("remote", "get-url", "--push", "--all", remote).splitlines():
        asking = ("--symref", "--", address, "HEAD", "refs/heads/*")
        _refuse_default(branch, await over_network(git, "ls-remote", *asking, env=credentials))
    try:
        await over_network(git, "push", *flags, remote, f"{commit}:{ref}", env=credentials)
    except GitError as error:
        if "[rejected]" not in str(error):
            raise
        raise GangerError(
            f"{remote} has commits on {branch} that this branch lacks, and a push is never "
            "forced. Merge them first."
        ) from None
    return remote


def _refuse_default(branch: str, listing: str) -> None:
    default = re.search(r"^ref: refs/heads/(.+)\tHEAD$", listing, re.MULTILINE)
    if not listing:
        raise GangerError("The remote is empty, so this branch would become its default one.")
    if branch.lower() in ((default[1].lower(),) if default else _USUAL_DEFAULTS):
        raise GangerError(f"{branch} is the default branch, which is never pushed. Use another.")
