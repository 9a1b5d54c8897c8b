"""What the CI job that we run in is about."""

import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from policies.errors import UsageError

GITHUB_DEPTH = "set fetch-depth: 0 on actions/checkout"
GITLAB_DEPTH = 'set the variable GIT_DEPTH: "0"'


@dataclass(frozen=True)
class Trigger:
    """A pull request by its number, or two commits."""

    number: int | None = None
    pull: Any = None
    """What the job was told about the pull request, in its forge's own form."""
    base: str | None = None
    head: str | None = None
    title: str = ""
    description: str = ""
    queued: int | None = None
    """The pull request that a merge queue is trying."""


def in_github_actions() -> bool:
    return os.environ.get("GITHUB_ACTIONS") == "true"


def in_gitlab() -> bool:
    return bool(os.environ.get("GITLAB_CI"))


def full_history_advice() -> str:
    if in_github_actions():
        return GITHUB_DEPTH
    if in_gitlab():
        return GITLAB_DEPTH
    return f"run git fetch --unshallow; on GitHub {GITHUB_DEPTH}; on GitLab {GITLAB_DEPTH}"


def detect_trigger(*, posts: bool = False) -> Trigger | None:
    """GitLab's variables say all that is needed, so only a job that `posts` needs its API."""
    if path := os.environ.get("GITHUB_EVENT_PATH"):
        try:
            return _github(json.loads(Path(path).read_bytes()))
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise UsageError(f"Cannot read the event in GITHUB_EVENT_PATH: {error!r}") from None
    return _gitlab(posts=posts) if in_gitlab() else None


def _github(event: Any) -> Trigger:
    if pull := event.get("pull_request"):
        number = int(pull.get("number") or event["number"])
        base, head = pull["base"]["sha"], pull["head"]["sha"]
        return Trigger(number, {**pull, "number": number}, base, head)
    if "pull_request" in event.get("issue", {}):
        return Trigger(int(event["issue"]["number"]))
    if group := event.get("merge_group"):
        named = re.search(r"/pr-(\d+)-[0-9a-f]+$", group.get("head_ref") or "")
        queued = int(named[1]) if named else None
        return Trigger(base=group["base_sha"], head=group["head_sha"], queued=queued)
    if head := _commit(event.get("after")):
        default = event.get("repository", {}).get("default_branch")
        before = _commit(event.get("before"))
        # Against itself, the default branch would always look clean.
        if event.get("ref") == f"refs/heads/{default}":
            return Trigger(base=before, head=head)
        return Trigger(base=default if event.get("forced") else before or default, head=head)
    return Trigger()


def _gitlab(*, posts: bool) -> Trigger:
    def variable(name: str) -> str | None:
        return _commit(os.environ.get(f"CI_{name}"))

    default, number = variable("DEFAULT_BRANCH"), variable("MERGE_REQUEST_IID") or ""
    head = variable("MERGE_REQUEST_SOURCE_BRANCH_SHA") or variable("COMMIT_SHA")
    if posts and number.isdecimal():
        return Trigger(int(number), head)
    return Trigger(
        base=variable("MERGE_REQUEST_TARGET_BRANCH_SHA")
        or variable("MERGE_REQUEST_DIFF_BASE_SHA")
        or variable("COMMIT_BEFORE_SHA")
        or (None if variable("COMMIT_BRANCH") == default else default),
        head=head,
        title=os.environ.get("CI_MERGE_REQUEST_TITLE", ""),
        description=os.environ.get("CI_MERGE_REQUEST_DESCRIPTION", ""),
    )


def _commit(name: str | None) -> str | None:
    """Both services write zeros where there is no commit."""
    return name if name and name.strip("0") else None
