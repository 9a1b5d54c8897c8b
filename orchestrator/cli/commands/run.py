import re

from orchestrator.cli.flags import NO_FLAGS, RunFlags
from orchestrator.cli.piped_text import TextOrHyphen, given_text


def run(task: TextOrHyphen, /, *, flags: RunFlags = NO_FLAGS) -> int:
    """Have the supervisor carry out one task, with sub-agents.

    Args:
        task: What to do; `-` reads it from standard input.
    """
    from orchestrator.cli.running import run_job
    from orchestrator.jobs.run import RunTask
    from policies.errors import UsageError
    from policies.limits import MAX_TASK_CHARS

    # To let `-` through, the parser lets a mistyped flag through as well.
    if re.fullmatch(r"--?\w\S*", task):
        raise UsageError(f"Unknown option: {task}.")
    return run_job(RunTask(task=given_text(task, MAX_TASK_CHARS)), flags)
