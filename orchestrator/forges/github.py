"""The GitHub client: where the API is, paging, throttling, and errors that name their cause."""

import asyncio
import os
import re
import time
from collections.abc import AsyncIterator, Callable
from typing import Any

import httpx2

from orchestrator.forges.forge import ForgeError, Repository
from orchestrator.forges.remote_git import locate
from policies.errors import UsageError
from workers.git.running import Git

MAX_PAGES = 100
MAX_WAIT_SECONDS = 600

_PUBLIC_API = "https://api.github.com"
_ATTEMPTS = 4
_NAME = re.compile(r"[\w-][\w.-]*/(?!\.\.?$)[\w.-]+", re.ASCII)


def find_token() -> str | None:
    return os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or None


def find_api() -> str:
    """Only the environment names the API, so a remote cannot draw the token to its own host."""
    host = os.environ.get("GH_HOST") or "github.com"
    implied = _PUBLIC_API if host == "github.com" else f"https://{host}/api/v3"
    api = (os.environ.get("GITHUB_API_URL") or implied).rstrip("/")
    if not re.fullmatch(r"https?://[^\s/@]+(/\S*)?", api):
        raise UsageError(f"GITHUB_API_URL must look like https://HOST/api/v3, not {api!r}.")
    return api


def find_repository(git: Git) -> Repository:
    advice = "Set GITHUB_REPOSITORY to OWNER/NAME, and for GitHub Enterprise set GITHUB_API_URL."
    server = Repository(api=find_api(), name="")
    found = locate(git, server, os.environ.get("GITHUB_REPOSITORY"), advice)
    if not _NAME.fullmatch(found.name):
        raise UsageError(f"{found.name!r} is not a repository name of the form OWNER/NAME.")
    return found


class GitHub:
    """One repository's API. A path is below the repository unless it starts with a slash."""

    def __init__(
        self, repository: Repository, token: str | None, say: Callable[[str], None] | None = None
    ) -> None:
        if token and not re.fullmatch(r"[!-~]+", token := token.strip()):
            raise UsageError("GITHUB_TOKEN holds spaces or other characters that no token has.")
        self.repository = repository
        self.token = token
        self._say = say or (lambda text: None)
        headers = {"Accept": "application/vnd.github+json", "User-Agent": "ganger"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        self._http = httpx2.AsyncClient(headers=headers, timeout=60)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def get(self, path: str, **query: str | int) -> Any:
        return _json(await self.request("GET", path, params=query or None))

    async def send(self, method: str, path: str, body: dict[str, Any]) -> Any:
        return _json(await self.request(method, path, json=body))

    async def pages(self, path: str, **query: str | int) -> AsyncIterator[Any]:
        """Every item of a listing."""
        response = await self.request("GET", path, params={"per_page": 100, **query})
        for _ in range(MAX_PAGES):
            for item in _json(response):
                yield item
            following = response.links.get("next", {}).get("url")
            if following is None:
                return
            # Only the query is followed: behind a proxy the link names another host.
            response = await self.request("GET", path, params=httpx2.URL(following).params)
        raise ForgeError(f"GitHub's list of {path} has more than {MAX_PAGES} pages.")

    async def graphql(self, query: str, **variables: Any) -> Any:
        answer = await self.send("POST", "/graphql", {"query": query, "variables": variables})
        if answer.get("errors"):
            raise ForgeError(f"GitHub refused a GraphQL query: {_reasons(answer)}")
        return answer["data"]

    async def login(self) -> str:
        """Whose token this is. An app's token may not ask the REST API."""
        try:
            return str((await self.get("/user"))["login"])
        except ForgeError as error:
            if error.status not in (403, 404):
                raise
        return str((await self.graphql("query { viewer { login } }"))["viewer"]["login"])

    async def request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        # A write that failed on its way back may have been made, so only throttling repeats one.
        repeatable = method != "POST" or path == "/graphql"
        for attempt in range(1, _ATTEMPTS + 1):
            last = attempt == _ATTEMPTS
            try:
                response = await self._http.request(
                    method, self._url(path), follow_redirects=True, **options
                )
            except httpx2.HTTPError as error:
                if last or not repeatable or isinstance(error, httpx2.ConnectError):
                    reason = str(error) or type(error).__name__
                    raise ForgeError(f"Cannot reach {self.repository.api}: {reason}") from None
                continue
            if (wait := throttled_for(response)) is not None:
                if last or wait > MAX_WAIT_SECONDS:
                    raise ForgeError(f"GitHub's rate limit is spent for {wait:.0f} s more.", 429)
                self._say(f"GitHub is throttling requests; waiting {wait:.0f} s.")
                await asyncio.sleep(wait)
            elif response.is_server_error and repeatable and not last:
                await asyncio.sleep(attempt**2 / 4)
            else:
                break
        if not response.is_success:
            raise self._refusal(method, path, response)
        return response

    def _url(self, path: str) -> str:
        api = self.repository.api
        if path == "/graphql":
            return api.removesuffix("/v3") + path
        if path.startswith("/"):
            return api + path
        return f"{api}/repos/{self.repository.name}/{path}".rstrip("/")

    def _refusal(self, method: str, path: str, response: httpx2.Response) -> ForgeError:
        status = response.status_code
        try:
            reason = _reasons(response.json())
        except (ValueError, AttributeError):
            reason = response.reason_phrase
        hint = ""
        if status in (401, 403, 404):
            hint = f" Check GITHUB_TOKEN and its access to {self.repository.name}."
            hint = hint if self.token else " GITHUB_TOKEN is not set."
        what = f"{method} {path or self.repository.name}"
        return ForgeError(f"GitHub answered {status} to {what}: {reason[:500]}.{hint}", status)


def throttled_for(response: httpx2.Response) -> float | None:
    """The seconds to wait, if the response is one of GitHub's ways of throttling."""
    if response.status_code not in (403, 429):
        return None
    headers = response.headers
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    reset = headers.get("x-ratelimit-reset", "")
    if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(1.0, int(reset) - time.time())
    return 60.0 if response.status_code == 429 or "rate limit" in response.text.lower() else None


def _json(response: httpx2.Response) -> Any:
    try:
        return response.json()
    except ValueError:
        raise ForgeError(
            f"{response.url.host} did not answer in JSON. Does GITHUB_API_URL end in /api/v3?"
        ) from None


def _reasons(answer: Any) -> str:
    details = [
        one if isinstance(one, str) else one.get("message") or one.get("code", "")
        for one in answer.get("errors") or ()
    ]
    return "; ".join(filter(None, [answer.get("message"), *details])).rstrip(".")
