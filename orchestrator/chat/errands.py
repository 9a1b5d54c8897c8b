"""What the user runs beside the conversation, which is then told the gist: a job, or a command."""

import asyncio
import json
import os
from subprocess import DEVNULL, PIPE, STDOUT
from typing import Any

from orchestrator.chat.screen import Screen
from orchestrator.conversation.supervisor import Supervisor
from orchestrator.current_run import Run
from orchestrator.jobs.execution import execute, open_run
from orchestrator.jobs.job import Job
from policies.errors import UsageError
from policies.limits import cut
from workers.processes.children import running_child
from workers.processes.threads import in_thread
from workers.protocol.messages import Message
from workers.sandbox.capture import Capture, Lines
from workers.text.escapes import plain

_TOLD_CHARS = 2_000
_QUIET_SECONDS = 0.1


class JobFlags:
    """The chat's own flags, as `/model` has changed them."""

    def __init__(self, run: Run) -> None:
        record = run.journal.get(run.id)
        self.values: dict[str, Any] = json.loads(record.flags) if record else {}


async def run_job(supervisor: Supervisor, screen: Screen, job: Job, typed: str) -> None:
    """It is a run of its own, which `show` and `resume` know."""
    chat, files = supervisor.run, supervisor.context.files
    here = {"workspace": str(files.root), "allow": sorted(files.grants)}
    flags = chat.service(JobFlags).values | here
    if files.root != chat.settings.workspace:
        # --trust speaks for the folder that the user named, not for one that the model moved to.
        flags["trust"] = False
    settings = await in_thread(lambda: job.load_settings(flags))
    run = open_run(settings, [screen.hear_of_job], beside=chat)
    try:
        result = await execute(job, run, flags)
    except asyncio.CancelledError:
        screen.note(f"To go on with it: ganger resume {run.id}")
        raise
    text = "\n".join(filter(None, (result.error, job.as_text(result))))
    screen.note(text, "")
    screen.note(f"All of it: ganger show {result.run}")
    _tell(supervisor, typed, cut(text, _room(supervisor)))


async def run_command(supervisor: Supervisor, screen: Screen, command: str) -> None:
    """The user has typed it, so it needs no grant and gets no sandbox."""
    if not command or "\0" in command:
        raise UsageError("Put a command after the !, such as: !git status")
    capture, lines = Capture(_room(supervisor)), Lines(lambda line: screen.note(plain(line), ""))
    shell, folder = os.environ.get("SHELL") or "/bin/sh", supervisor.context.files.cwd
    options: dict[str, Any] = {"stdin": DEVNULL, "stdout": PIPE, "stderr": STDOUT, "cwd": folder}
    async with running_child(shell, "-c", command, **options) as child:
        while chunk := await _more_output(child):
            capture.feed(chunk)
            lines.feed(chunk)
            # A flood of output must leave room to hear Esc.
            await asyncio.sleep(0)
        code = await child.wait()
    lines.close()
    screen.note(f"Exit {code}", "yellow" if code else "dim")
    _tell(supervisor, command, f"Exit {code}\n{capture.text()}")


async def _more_output(child: asyncio.subprocess.Process) -> bytes:
    """What it has left in the background may hold the pipe open, so its own end counts too."""
    assert child.stdout
    while True:
        has_ended = child.returncode is not None
        try:
            async with asyncio.timeout(_QUIET_SECONDS):
                return await child.stdout.read(1 << 12)
        except TimeoutError:
            if has_ended:
                return b""


def _room(supervisor: Supervisor) -> int:
    return min(_TOLD_CHARS, supervisor.context.files.output_chars)


def _tell(supervisor: Supervisor, typed: str, text: str) -> None:
    supervisor.conversation.add(Message(role="user", text=f"I ran `{cut(typed, 300)}`:\n{text}"))
