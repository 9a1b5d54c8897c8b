from pathlib import Path

from orchestrator.cli.commands.verify import Verbatim
from orchestrator.cli.flags import NO_FLAGS, RunFlags


def fix(
    goal: str = "",
    /,
    *,
    tasks: Path | None = None,
    issue: int | None = None,
    review: str | None = None,
    open_pr: bool = False,
    check: Verbatim = None,
    only: Verbatim = None,
    tolerate: Verbatim = None,
    max_rounds: int | None = None,
    attempts: int | None = None,
    protect: Verbatim = None,
    unprotect: Verbatim = None,
    apply: bool = False,
    detach: bool = False,
    notify: str | None = None,
    flags: RunFlags = NO_FLAGS,
) -> int:
    """Work until the checks pass and any goal is met, on a branch of its own.

    Args:
        goal: What to achieve. It counts as met only on evidence.
        tasks: A Markdown list of goals. Ticked items are skipped.
        issue: Take the goal from this issue on the forge.
        review: Take as tasks the proven findings of this review: a run's id, or its JSON file.
        open_pr: Push the branch and open a pull request. Needs --allow publish.
        check: A command to run in place of the detected checks. Repeatable.
        only: A glob over test ids. Only these must pass, and nothing may get worse. Repeatable.
        tolerate: A glob over the ids of tests that may stay red. Repeatable.
        max_rounds: Stop after this many rounds. Default: 50.
        attempts: Workers that try each round at once. Default: 1.
        protect: A glob of further files that may not change. Repeatable.
        unprotect: A glob of protected files that may change. Repeatable.
        apply: Put a green result into the checkout.
        detach: Run in the background, and print the run's id.
        notify: A shell command to run at the end, with the report on its input.
    """
    from orchestrator.cli.detaching import detach_job
    from orchestrator.cli.running import run_job
    from orchestrator.jobs.fix.from_review import named_review
    from orchestrator.jobs.fix.job import Fix
    from workers.text.decoding import well_formed

    job = Fix(
        goal=well_formed(goal),
        checks=tuple(check or ()),
        only=tuple(only or ()),
        tolerate=tuple(tolerate or ()),
        protect=tuple(protect or ()),
        unprotect=tuple(unprotect or ()),
        apply=apply,
        tasks=tasks and tasks.absolute(),
        issue=issue,
        review=named_review(review),
        open_pr=open_pr,
    )
    own = {"max_rounds": max_rounds, "attempts": attempts, "notify": notify}
    given = flags.settings() | {"fix": {key: one for key, one in own.items() if one is not None}}
    if detach:
        job.check_usage(job.load_settings(given))
    return (detach_job if detach else run_job)(job, flags, given=given)
