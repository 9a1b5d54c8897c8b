"""Where the user types: history, several lines, completion and the context meter."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, ThreadedCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from policies.errors import GangerError
from workers.git.inventory import list_files
from workers.text.decoding import well_formed
from workers.toolkit.context import ToolContext

_MOST_COMPLETIONS = 50
_MENTION = re.compile(r"(?<!\S)@(\S*)")


class Prompt:
    def __init__(
        self, files: ToolContext, commands: Iterable[str], status: Callable[[], str]
    ) -> None:
        self._completer = _Completer(files, list(commands))
        self._root = files.root
        self._session: PromptSession[str] = PromptSession(
            "› ",
            history=FileHistory(files.home / "chat-history"),
            completer=ThreadedCompleter(self._completer),
            key_bindings=_keys(),
            multiline=True,
            prompt_continuation="  ",
            bottom_toolbar=status,
            refresh_interval=1,
        )

    async def read(self, draft: str) -> str:
        """The next message. Ctrl-C gives an empty one, and Ctrl-D raises `EOFError`."""
        self._completer.forget()
        try:
            text = await self._session.prompt_async(default=draft, handle_sigint=False)
        except KeyboardInterrupt:
            return ""
        return text.strip()

    def remember(self, text: str) -> None:
        """Put in the history what was typed during a turn."""
        self._session.history.append_string(well_formed(text))

    def as_meant(self, text: str) -> str:
        return _MENTION.sub(lambda found: _as_path(found, self._root), text)


def _as_path(mention: re.Match[str], root: Path) -> str:
    """A mention without its @, since a small model would pass that on to its tools."""
    try:
        return mention[1] if (root / mention[1].rstrip(".,;:?!")).is_file() else mention[0]
    except (OSError, ValueError):
        return mention[0]


def _keys() -> KeyBindings:
    keys = KeyBindings()

    @keys.add("enter")
    def send(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()

    @keys.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    return keys


class _Completer(Completer):
    def __init__(self, files: ToolContext, commands: list[str]) -> None:
        self._files = files
        self._commands = commands
        self._paths: list[str] | None = None

    def forget(self) -> None:
        self._paths = None

    def get_completions(
        self, document: Document, complete_event: CompleteEvent
    ) -> Iterator[Completion]:
        word = document.get_word_before_cursor(WORD=True)
        if word.startswith("/") and document.text_before_cursor == word:
            offers = [name for name in self._commands if name.startswith(word)]
        elif word.startswith("@"):
            matches = (path for path in self._list() if word[1:].lower() in path.lower())
            offers = [f"@{path}" for path in sorted(matches, key=len)[:_MOST_COMPLETIONS]]
        else:
            offers = []
        return (Completion(offer, -len(word)) for offer in offers)

    def _list(self) -> list[str]:
        if self._paths is None:
            try:
                self._paths = [path for path in list_files(self._files.git) if path.isprintable()]
            except GangerError:
                self._paths = []
        return self._paths
