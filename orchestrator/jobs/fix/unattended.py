"""Lasting with nobody there: staying awake, waiting for the server, and telling the user."""

import contextlib
import os
import shutil
from pathlib import Path
from subprocess import DEVNULL, PIPE

from orchestrator.current_run import Run
from orchestrator.displays.output import print_error
from orchestrator.jobs.fix.outcome import FixResult
from orchestrator.jobs.fix.report import markdown
from orchestrator.journal.events import ModelReplied
from workers.processes.children import running_child
from workers.processes.user_commands import run_user_command
from workers.protocol.events import Event

FIRST_CONTACT_SECONDS = 30
NOTIFY_SECONDS = 60
_STDERR = 2


def wait_for_server(run: Run) -> None:
    """A server that has never answered is more likely misspelt than away, so it gets less time."""
    patience = run.settings.fix.server_wait
    run.gate.patience = patience if run.resumed else min(patience, FIRST_CONTACT_SECONDS)

    def trust_once_it_answers(event: Event) -> None:
        if isinstance(event, ModelReplied):
            run.gate.patience = patience

    run.listeners.append(trust_once_it_answers)


def keeping_awake(wanted: bool) -> contextlib.AbstractAsyncContextManager[object]:
    """The inhibitor lasts as long as its command, a `cat` that is never given anything."""
    if not wanted or (command := _inhibitor()) is None:
        return contextlib.nullcontext()
    return running_child(*command, "cat", stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL)


async def notify(command: str, workspace: Path, result: FixResult) -> None:
    """Run the user's own command, with the report on its input. It cannot change the verdict."""
    facts = {
        "GANGER_RUN": result.run or "",
        "GANGER_STATUS": result.status,
        "GANGER_GREEN": str(result.green).lower(),
        "GANGER_BRANCH": result.branch or "",
        "GANGER_REPORT": result.report_file or "",
    }
    ran = await run_user_command(
        command,
        markdown(result),
        cwd=workspace,
        env=os.environ | facts,
        timeout=NOTIFY_SECONDS,
        stdout=_STDERR,
        # It may open the report in the user's own program.
        may_leave=True,
    )
    if ran.problem:
        print_error(f"The notify command {ran.problem}. {ran.errors}".strip())


def _inhibitor() -> list[str] | None:
    if shutil.which("caffeinate"):
        return ["caffeinate", "-i", "-s"]
    if shutil.which("systemd-inhibit") and os.path.isdir("/run/systemd/system"):
        return ["systemd-inhibit", "--what=sleep:idle", "--who=ganger", "--why=ganger fix"]
    return None
