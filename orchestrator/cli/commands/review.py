from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from orchestrator.cli.commands.verify import Verbatim
from orchestrator.cli.flags import NO_FLAGS, RunFlags


def review(
    *,
    base: str | None = None,
    head: str | None = None,
    diff: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    pr: int | None = None,
    fail_on: Literal["low", "medium", "high", "critical", "never"] | None = None,
    gate: Literal["all", "proven"] | None = None,
    prove: bool | None = None,
    check: Verbatim = None,
    no_model: bool | None = None,
    full: bool | None = None,
    confirm: bool | None = None,
    format: Literal["terminal", "markdown", "json", "sarif", "github", "gitlab"] = "terminal",
    output: Path | None = None,
    post: bool = False,
    flags: RunFlags = NO_FLAGS,
) -> int:
    """Review a diff: the working tree's, unless a flag or the CI job names another.

    Args:
        base: Review what has changed since the merge base with this ref.
        head: With --base, stop at this commit instead of the working tree.
        diff: Review this diff file. A hyphen reads stdin.
        pr: Review this pull request or merge request.
        fail_on: Exit 1 on a finding of this severity or above. Default: high.
        gate: Which findings can block: all, or those that code has proven. Default: all.
        prove: Run the base and the change in the sandbox, and compare them.
        check: With --prove, a command to run in place of the detected checks. Repeatable.
        no_model: Report only what code finds.
        full: Reuse nothing of a posted review.
        confirm: Have a second reviewer try to refute each finding.
        format: How to write the review. Default: terminal.
        output: Write that format to this file, and print the review for a person.
        post: Post the review on the pull request, with GITHUB_TOKEN or GITLAB_TOKEN.
    """
    import sys
    from dataclasses import replace

    from orchestrator.cli.running import run_job
    from orchestrator.config.places import find_workspace
    from orchestrator.displays.lines import write_line
    from orchestrator.displays.safe_text import one_line
    from orchestrator.jobs.review.input.selection import Selection
    from orchestrator.jobs.review.job import Review
    from policies.errors import UsageError

    if output is not None and (output.is_dir() or not output.absolute().parent.is_dir()):
        raise UsageError(f"--output needs a file in a folder that exists, not {output}.")
    if output is None and format == "json":
        flags = replace(flags, json=True)
    elif output is None and format != "terminal" and (flags.json or flags.events):
        raise UsageError(f"Only one format fits on stdout. Add --output FILE for {format}.")

    def say(text: str) -> None:
        write_line(one_line(text), sys.stderr)

    workspace = find_workspace(flags.workspace)
    change = Selection(workspace, say, base, head, diff, pr, post).find()
    job = Review(change=change, format=format, output=output and output.absolute(), post=post)
    chosen: dict[str, object] = {"checks": check}
    chosen |= {"fail_on": fail_on, "gate": gate, "confirm": confirm, "full": full}
    chosen |= {"prove": prove, "model": None if no_model is None else not no_model}
    own = {name: one for name, one in chosen.items() if one is not None}
    return run_job(job, flags, given={**flags.settings(), "workspace": workspace, "review": own})
