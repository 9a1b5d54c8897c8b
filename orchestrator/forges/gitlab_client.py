"""The GitLab client: where the API is, and python-gitlab's calls with errors that name a cause."""

import os
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from orchestrator.forges.forge import ForgeError, Repository
from orchestrator.forges.remote_git import locate
from policies.errors import UsageError
from workers.git.running import Git
from workers.processes.threads import in_thread

if TYPE_CHECKING:
    from gitlab import Gitlab

_API = "/api/v4"
_RETRIES = 3
_READING: dict[str, Any] = {"retry_transient_errors": True, "max_retries": _RETRIES}
_NAME = re.compile(r"\d+|\w[\w.-]*(?:/[\w.-]*\w[\w.-]*)+", re.ASCII)
# A fork's pipeline belongs to the fork, and its merge request to the parent.
_PROJECT_VARIABLES = (
    "GITLAB_PROJECT", "CI_MERGE_REQUEST_PROJECT_PATH", "CI_MERGE_REQUEST_PROJECT_ID",
    "CI_PROJECT_PATH", "CI_PROJECT_ID",
)  # fmt: skip


def find_token() -> str | None:
    return os.environ.get("GITLAB_TOKEN", "").strip() or None


def find_api() -> str:
    """Only the environment names the API, so a remote cannot draw the token to its own host."""
    named = _first("GITLAB_URL", "CI_API_V4_URL", "CI_SERVER_URL") or "https://gitlab.com"
    if not re.fullmatch(r"https?://[^\s/@']+(/\S*)?", named):
        raise UsageError(f"GITLAB_URL must look like https://HOST, not {named!r}.")
    return named.rstrip("/").removesuffix(_API) + _API


def find_repository(git: Git) -> Repository:
    advice = "Set GITLAB_PROJECT to GROUP/NAME, and for your own server GITLAB_URL."
    server = Repository(forge="gitlab", api=find_api(), name="")
    found = locate(git, server, _first(*_PROJECT_VARIABLES), advice)
    if not _NAME.fullmatch(found.name):
        raise UsageError(f"{found.name!r} is not a project's id, or a path of the form GROUP/NAME.")
    return found


def _first(*variables: str) -> str | None:
    return next(filter(None, map(os.environ.get, variables)), None)


class GitLab:
    """One project's API. A path is below the project unless it starts with a slash."""

    def __init__(self, repository: Repository, token: str | None) -> None:
        # Slow to import, and most runs have no use for it.
        from gitlab import Gitlab

        if token and not re.fullmatch(r"[!-~]+", token):
            raise UsageError("GITLAB_TOKEN holds spaces or other characters that no token has.")
        self.repository, self.token = repository, token
        self._client = Gitlab(
            repository.api.removesuffix(_API),
            private_token=token,
            timeout=60,
            user_agent="ganger",
            # Behind a proxy, the link to the next page names another host.
            keep_base_url=True,
        )
        # A redirect would carry the token's header to wherever it leads.
        self._client.session.max_redirects = 0

    async def aclose(self) -> None:
        self._client.session.close()

    async def get(self, path: str, **query: str | int) -> Any:
        return await self._call("GET", path, lambda api, url: api.http_get(url, query, **_READING))

    async def listing(self, path: str, **query: str | int) -> list[Any]:
        def pages(api: "Gitlab", url: str) -> Any:
            return api.http_list(url, {"per_page": 100, **query}, get_all=True, **_READING)

        return list(await self._call("GET", path, pages))

    async def send(self, method: str, path: str, body: dict[str, Any]) -> Any:
        """A write that failed may have been made, so only throttling repeats one."""

        def write(api: "Gitlab", url: str) -> Any:
            return api.http_request(method, url, post_data=body, max_retries=_RETRIES).json()

        return await self._call(method, path, write)

    async def _call(self, method: str, path: str, call: Callable[["Gitlab", str], Any]) -> Any:
        from gitlab import GitlabError

        name = self.repository.name
        url = path if path.startswith("/") else f"/projects/{quote(name, safe='')}/{path}"
        try:
            answer = await in_thread(lambda: call(self._client, url.rstrip("/")))
        except GitlabError as error:
            status, hint = error.response_code, ""
            if status in (401, 403, 404):
                hint = f" Check that GITLAB_TOKEN has the api scope and access to {name}."
                hint = hint if self.token else " GITLAB_TOKEN is not set."
            reason = str(error.error_message)[:500].rstrip(".")
            what = f"{status or 'oddly'} to {method} {path or name}"
            raise ForgeError(f"GitLab answered {what}: {reason}.{hint}", status) from None
        except (OSError, ValueError) as error:
            raise ForgeError(f"Cannot use {self.repository.api}: {error}") from None
        if not isinstance(answer, dict | list):
            raise ForgeError(f"{self.repository.api} did not answer in JSON. Check GITLAB_URL.")
        return answer
