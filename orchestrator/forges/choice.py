"""The code hosts that ganger knows, under the names with which repositories are stored."""

from collections.abc import Callable
from contextlib import aclosing

from orchestrator.forges.ci import in_gitlab
from orchestrator.forges.forge import Forge, Repository
from orchestrator.forges.github_pulls import GitHubForge
from orchestrator.forges.gitlab_merges import GitLabForge
from policies.errors import UsageError
from workers.git.running import Git

FORGES: dict[str, type[Forge]] = {"github": GitHubForge, "gitlab": GitLabForge}


def open_forge(repository: Repository, say: Callable[[str], None]) -> "aclosing[Forge]":
    return aclosing(FORGES[repository.forge](repository, say))


def all_git_credentials() -> dict[str, str]:
    """Each token is for its own server alone, so git can hold them all."""
    found = [one for forge in FORGES.values() for one in forge.git_credentials().items()]
    return {name: " ".join(value for key, value in found if key == name) for name, _ in found}


def find_repository(git: Git) -> Repository:
    refusals = []
    for forge in [GitLabForge] if in_gitlab() else FORGES.values():
        try:
            return forge.find_repository(git)
        except UsageError as error:
            refusals.append(str(error))
    raise UsageError(" ".join(refusals))
