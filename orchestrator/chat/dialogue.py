"""The chat's own loop: read a message, run it so that Ctrl-C can stop it, and read the next."""

import asyncio
import re
import signal
from collections.abc import Coroutine
from itertools import takewhile
from typing import Any

from prompt_toolkit.patch_stdout import patch_stdout

from orchestrator.chat.approvals import Approvals
from orchestrator.chat.commands import COMMANDS, ONLY_SHOW, TAKE_NO_WORDS
from orchestrator.chat.errands import run_command
from orchestrator.chat.keyboard import Keyboard
from orchestrator.chat.prompt import Prompt
from orchestrator.chat.screen import Screen
from orchestrator.conversation.supervisor import Supervisor
from orchestrator.current_run import SIGNAL_STOPS, Run
from orchestrator.jobs.tasks import checked_task
from orchestrator.journal.events import TurnFinished, TurnStarted
from policies.capabilities import Grants
from policies.errors import GangerError, did_you_mean
from policies.roles import SUPERVISOR
from workers.editing.editor import Editor
from workers.editing.history import unified_diff
from workers.protocol.events import SUPERVISOR_ID, Event, ToolFinished
from workers.protocol.messages import BudgetError, Message

_LEAVE = ("/exit", "/quit")
_COMMAND = re.compile(r"(/[a-z]+)(?:\s+(.*))?", re.DOTALL)
# `![` begins a picture in pasted Markdown.
_SHELL = re.compile(r"!(?!\[[^ ])(.*)", re.DOTALL)
_METER_CELLS = 10
_DIFF_LINES = 60


class Dialogue:
    def __init__(self, run: Run, by_flag: Grants) -> None:
        self._run = run
        self._keyboard = Keyboard(self._interrupt)
        self._screen = Screen(self._keyboard)
        self._supervisor = supervisor = run.service(Supervisor)
        supervisor.attended = True
        supervisor.on_text = self._screen.stream
        supervisor.guard = Approvals(supervisor, self._screen, by_flag, self._interrupt).guard
        supervisor.interjections = self._interjections
        self._prompt = Prompt(supervisor.context.files, [*COMMANDS, _LEAVE[0]], self._status)
        self._work: asyncio.Task[None] | None = None
        self._model, self._is_open = "", False
        self._last_shown = self._newest_change()

    async def hold(self) -> None:
        run, screen = self._run, self._screen
        run.listeners += [screen.hear, self._show_changes]
        with screen.working():
            await self._supervisor.open()
        self._is_open = True
        screen.note(f"ganger in {run.workspace}, run {run.id}. /help lists the commands.")
        self._recap()
        asyncio.get_running_loop().add_signal_handler(signal.SIGINT, self._interrupt)
        try:
            while (text := await self._next_message()) not in _LEAVE:
                if text:
                    await self._interruptibly(self._handle(text))
        except EOFError:
            return
        finally:
            self._is_open = False

    async def _next_message(self) -> str:
        keyboard = self._keyboard
        if keyboard.queued:
            return self._taken(keyboard.queued[0])
        self._model = (await self._run.gate.profile(SUPERVISOR)).name
        draft, keyboard.draft = keyboard.draft, ""
        with patch_stdout(raw=True):
            return await self._prompt.read(draft)

    def _interjections(self) -> list[str]:
        """A command, or a message that may not fit, waits for the turn's end, as all after it."""
        if self._work is not None and self._work.cancelling():
            return []
        limit = self._supervisor.context.files.output_chars
        queued = [one for one in self._keyboard.queued if one not in ONLY_SHOW]
        said = takewhile(lambda one: _is_message(one) and len(one) < limit, queued)
        return [self._prompt.as_meant(self._taken(one)) for one in said]

    def _taken(self, text: str) -> str:
        self._keyboard.queued.remove(text)
        self._prompt.remember(text)
        self._screen.note(f"› {text}", "")
        return text

    def _give_back(self) -> None:
        """After a stop, what was typed is the user's to send again. A command joins no message."""
        typed = self._keyboard.take_back()
        apart = [one for one in typed if not _is_message(one.strip())] if len(typed) > 1 else []
        for command in apart:
            self._prompt.remember(command)
            self._screen.note(f"Not run, and kept in the history: {command}")
        self._keyboard.draft = "\n".join(one for one in typed if one not in apart)

    async def _handle(self, text: str) -> None:
        command = _COMMAND.fullmatch(text)
        if shell := _SHELL.fullmatch(text):
            await run_command(self._supervisor, self._screen, shell[1].strip())
        elif command is None:
            message = checked_task(self._prompt.as_meant(text), "message")
            self._screen.outcome(await self._supervisor.turn(message))
        elif command[1] in (*TAKE_NO_WORDS, *_LEAVE) and command[2]:
            self._screen.note(f"{command[1]} stands alone, so nothing was done.", "yellow")
        elif command[1] in COMMANDS:
            await COMMANDS[command[1]](
                self._supervisor, self._screen, self._prompt.as_meant(command[2] or "")
            )
        else:
            hint = did_you_mean(command[1], COMMANDS)
            self._screen.note(f"There is no command {command[1]}.{hint}", "yellow")

    async def _interruptibly(self, work: Coroutine[Any, Any, None]) -> None:
        delegations = self._supervisor.delegations
        earlier = set(delegations.background)
        # First, since a stop may be waiting among what was typed ahead.
        self._work = asyncio.create_task(work)
        with self._screen.working():
            try:
                await self._work
            except asyncio.CancelledError:
                this = asyncio.current_task()
                if this is not None and this.cancelling():
                    raise
                await delegations.abort(spare=earlier)
                self._screen.note("Stopped.", "yellow")
                self._give_back()
            except BudgetError:
                raise
            except (GangerError, OSError) as error:
                self._screen.note(str(error), "red")

    def _interrupt(self) -> None:
        if not self._is_open:
            self._run.abort(SIGNAL_STOPS[signal.SIGINT])
        elif self._work is not None and not self._work.cancelling():
            self._work.cancel()

    def _recap(self) -> None:
        conversation = self._supervisor.conversation
        if conversation.request:
            self._screen.note(f"› {conversation.request}")
            *_, last = self._run.journal.events(self._run.id, TurnStarted, TurnFinished)
            if isinstance(last, TurnFinished):
                self._screen.message(Message(role="assistant", text=last.outcome.text))
            else:
                self._screen.note("That turn was cut off. Say so if it should go on.", "yellow")

    def _status(self) -> str:
        supervisor = self._supervisor
        used, window = (
            supervisor.conversation.tokens(supervisor.tools.specs),
            supervisor.conversation.window,
        )
        filled = min(_METER_CELLS, round(_METER_CELLS * used / window))
        meter = f"{'█' * filled}{'░' * (_METER_CELLS - filled)} {used:,} of {window:,} tokens"
        agents = (
            f"{agent} {'ready' if report.done() else 'running'}"
            for agent, (_, report) in supervisor.delegations.background.items()
        )
        return " · ".join([f" {self._model}", meter, *agents])

    def _show_changes(self, event: Event) -> None:
        if isinstance(event, ToolFinished) and event.agent == SUPERVISOR_ID:
            trail = self._supervisor.context.files.service(Editor).trail
            steps = takewhile(lambda one: one.at > self._last_shown, trail.steps(newest_first=True))
            if new := list(steps):
                self._last_shown = new[0].at
                self._screen.diff(unified_diff(trail, reversed(new)), _DIFF_LINES)

    def _newest_change(self) -> float:
        steps = self._supervisor.context.files.service(Editor).trail.steps(newest_first=True)
        return next((step.at for step in steps), 0)


def _is_message(text: str) -> bool:
    return not (_SHELL.fullmatch(text) or _COMMAND.fullmatch(text))
