"""What the user types while a turn runs. It is shown, kept, and never taken as an answer."""

import asyncio
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from prompt_toolkit.application import get_app_session
from prompt_toolkit.input.typeahead import get_typeahead
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

# Esc is also how an arrow key or Alt begins.
_ESCAPE_SECONDS = 0.1
_PAUSE_SECONDS = 1.0
_MARK_PASTES, _STOP_MARKING = "\x1b[?2004h", "\x1b[?2004l"


class Keyboard:
    def __init__(self, interrupt: Callable[[], None]) -> None:
        self.draft = ""
        self.queued: list[str] = []
        self._interrupt = interrupt
        self._last_press = 0.0
        self._input = get_app_session().input
        self._listening: ExitStack | None = None

    @contextmanager
    def listening(self) -> Iterator[None]:
        with ExitStack() as self._listening:
            self._listen()
            try:
                yield
            finally:
                self._listening = None

    @contextmanager
    def paused(self) -> Iterator[None]:
        """For a question to the user, who then has the terminal."""
        stack = self._listening
        if stack is not None:
            self.drain()
            stack.close()
        try:
            yield
        finally:
            if stack is not None and stack is self._listening:
                self._listen()

    def drain(self) -> None:
        """Take in all that has been typed so far."""
        self._take(get_typeahead(self._input))
        while keys := self._input.read_keys():
            self._take(keys)

    async def pause_in_typing(self) -> None:
        """A question that came in the middle of a word would take its end for the answer."""
        self.drain()
        while (left := self._last_press + _PAUSE_SECONDS - time.monotonic()) > 0:
            await asyncio.sleep(left)
            self.drain()

    def queue(self, ending: str = "") -> None:
        self.queued += filter(None, [(self.draft + ending).strip()])
        self.draft = ""

    def take_back(self) -> list[str]:
        """All that was typed and not sent."""
        typed, self.queued, self.draft = [*self.queued, self.draft], [], ""
        return list(filter(None, typed))

    def _listen(self) -> None:
        assert self._listening is not None
        self._listening.enter_context(self._input.raw_mode())
        self._listening.enter_context(self._input.attach(self._hear))
        _tell_terminal(_MARK_PASTES)
        self._listening.callback(_tell_terminal, _STOP_MARKING)
        self._take(get_typeahead(self._input))

    def _hear(self) -> None:
        self.drain()
        loop = asyncio.get_running_loop()
        if self._input.closed:
            loop.remove_reader(self._input.fileno())
        loop.call_later(_ESCAPE_SECONDS, lambda: self._take(self._input.flush_keys()))

    def _take(self, presses: Sequence[KeyPress]) -> None:
        for number, press in enumerate(presses):
            self._last_press = time.monotonic()
            key, with_alt = press.key, number > 0 and presses[number - 1].key == Keys.Escape
            if key == Keys.ControlC or (key == Keys.Escape and number == len(presses) - 1):
                self._interrupt()
            elif key in (Keys.Enter, Keys.ControlJ):
                self._enter(breaks=with_alt)
            elif key == Keys.Backspace:
                self.draft = self.draft[:-1]
            elif key == Keys.ControlU:
                self.draft = ""
            elif key == Keys.ControlW:
                self.draft = re.sub(r"(?<!\S)\S+\s*\Z", "", self.draft)
            elif key in (Keys.BracketedPaste, Keys.Tab) or not isinstance(key, Keys):
                self.draft += press.data.replace("\r\n", "\n").replace("\r", "\n")

    def _enter(self, *, breaks: bool) -> None:
        if breaks or self.draft.endswith("\\"):
            self.draft = self.draft.removesuffix("\\") + "\n"
        else:
            self.queue()


def _tell_terminal(code: str) -> None:
    # Not through `sys.stdout`, which the live display replaces.
    with suppress(OSError, ValueError):
        print(code, end="", file=sys.__stdout__, flush=True)
