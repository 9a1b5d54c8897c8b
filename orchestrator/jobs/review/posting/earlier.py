"""What earlier runs left on a pull request. Only what the token's own account wrote counts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from orchestrator.forges.github import GitHub, GitHubError
from orchestrator.forges.pulls import settled_comments
from orchestrator.jobs.review.findings import Finding
from orchestrator.jobs.review.posting.markers import Results, Thread, read_results, read_thread
from policies.options.review import Threshold
from workers.review.claims import rank

_ACTIONS_ACCOUNT = "github-actions"


@dataclass
class Earlier:
    fail_on: Threshold = "high"
    summary_id: int | None = None
    summary: str = ""
    results: Results = field(default_factory=dict)
    open: list[Thread] = field(default_factory=list)
    resolved: list[Thread] = field(default_factory=list)

    def has_comment(self, finding: Finding) -> bool:
        return self._settles(finding) or bool(_on_lines_of(finding, self.open))

    def settle(self, finding: Finding) -> Finding:
        return finding.model_copy(update={"resolved": self._settles(finding)})

    def _settles(self, finding: Finding) -> bool:
        """Whoever resolves a passing remark has not accepted a blocking problem on its line."""
        bar = rank(self.fail_on)
        return any(
            rank(thread.severity) >= bar or rank(finding.severity) < bar
            for thread in _on_lines_of(finding, self.resolved)
        )


def _on_lines_of(finding: Finding, threads: list[Thread]) -> list[Thread]:
    marks = set(finding.marks)
    return [thread for thread in threads if not marks.isdisjoint(thread.marks)]


async def read_earlier(
    github: GitHub, number: int, fail_on: Threshold, say: Callable[[str], None]
) -> Earlier:
    earlier, account = Earlier(fail_on), await _account(github)
    async for review in github.pages(f"pulls/{number}/reviews"):
        if _written_by(account, review) and (results := read_results(review["body"])) is not None:
            earlier.summary_id, earlier.summary = review["id"], review["body"]
            earlier.results = results
    threads = [
        (comment.get("node_id"), thread)
        async for comment in github.pages(f"pulls/{number}/comments")
        if _written_by(account, comment) and (thread := read_thread(comment["body"]))
    ]
    settled: set[str] = set()
    try:
        settled = await settled_comments(github, number) if threads else settled
    except GitHubError as error:
        say(f"Cannot tell which threads are resolved, so every finding counts. {error}")
    for comment_id, thread in threads:
        (earlier.resolved if comment_id in settled else earlier.open).append(thread)
    return earlier


async def _account(github: GitHub) -> str:
    try:
        return await github.login()
    except GitHubError as error:
        if error.status not in (403, 404):
            raise
        return f"{_ACTIONS_ACCOUNT}[bot]"


def _written_by(account: str, item: Any) -> bool:
    # GraphQL can name an app without the suffix that the REST API gives it.
    author = (item.get("user") or {}).get("login")
    return bool(item.get("body")) and author in (account, f"{account}[bot]")
