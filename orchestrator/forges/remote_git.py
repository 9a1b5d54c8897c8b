"""Git commands that reach a remote: how they get the token, and how they are stopped."""

import asyncio
import base64
import os
import re
from collections.abc import Mapping
from urllib.parse import urlsplit

from orchestrator.forges.forge import Repository
from policies.errors import UsageError
from workers.git.running import Git, GitError, failure
from workers.processes.threads import in_thread

MAX_SECONDS = 600

_REMOTE = re.compile(
    r"(?:\w+://)?(?:[^@/]+@)?(?P<host>[^:/]+)(?::\d+/|[:/])(?P<name>(?:[^/]+/)+[^/]+?)(?:\.git)?/?"
)


def remotes(git: Git) -> dict[str, str]:
    """Each remote's address, `upstream` and `origin` first."""
    rows = os.fsdecode(git.run("config", "--get-regexp", r"^remote\..*\.url$", ok=(0, 1, 128)))
    found = re.findall(r"^remote\.([^-\s]\S*)\.url (.+)$", rows, re.MULTILINE)
    return dict(sorted(found, key=lambda row: (row[0] != "upstream", row[0] != "origin")))


def named_by(address: str) -> tuple[str, str]:
    """The host and the `owner/name` in a remote's address. A local path has neither."""
    found = _REMOTE.fullmatch(address)
    return (found["host"].lower(), found["name"]) if found else ("", "")


def hosted(git: Git, server: Repository) -> dict[str, str]:
    """The repository's name for each remote that is on the same server, in the same order."""
    named = ((remote, *named_by(address)) for remote, address in remotes(git).items())
    return {
        remote: name.removeprefix(server.root)
        for remote, host, name in named
        if host == server.host
    }


def locate(git: Git, server: Repository, given: str | None, advice: str) -> Repository:
    """The repository whose name is `given`, or else that of the first remote on the server."""
    if not (name := given or next(iter(hosted(git, server).values()), None)):
        raise UsageError(f"No git remote is on {server.host}. {advice}")
    return server.model_copy(update={"name": name})


def remote_of(git: Git, repository: Repository) -> str | None:
    known = hosted(git, repository).items()
    return next((one for one, name in known if name.lower() == repository.name.lower()), None)


def git_credentials(api: str, token: str | None) -> dict[str, str]:
    """Variables that authorise git at the token's own server only. Nothing is stored."""
    if not token:
        return {}
    server = urlsplit(api)
    key = f"http.{server.scheme}://{server.netloc.removeprefix('api.')}/.extraheader"
    basic = base64.b64encode(f"x-access-token:{token.strip()}".encode()).decode()
    # The empty value drops a header that actions/checkout stored; GitHub refuses two.
    values = (f"{key}=", f"{key}=Authorization: Basic {basic}")
    return {"GIT_CONFIG_PARAMETERS": " ".join(f"'{value}'" for value in values)}


async def over_network(git: Git, command: str, *arguments: str, env: Mapping[str, str]) -> str:
    """The command's output. Cancelling this ends it, with the transport that it started."""
    process = git.start(command, *arguments, env={**env, "LC_ALL": "C"})
    try:
        async with asyncio.timeout(MAX_SECONDS):
            output, errors = await in_thread(process.communicate)
    except TimeoutError:
        raise GitError(f"git {command} took more than {MAX_SECONDS} s.") from None
    finally:
        process.kill()
    if process.returncode:
        raise failure(command, process, errors)
    return os.fsdecode(output)
