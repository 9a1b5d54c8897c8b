"""What the user sees of a turn: the answer as it streams, the agents at work, and each change."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.live import Live
from rich.markdown import Markdown
from rich.segment import SegmentLines
from rich.text import Text

from orchestrator.chat.keyboard import Keyboard
from orchestrator.displays.answers import print_citations
from orchestrator.displays.live_tree import AgentTree, line_beside_tree
from orchestrator.displays.safe_text import one_line, printable
from orchestrator.journal.events import AgentFinished, ModelRetried
from workers.protocol.events import SUPERVISOR_ID, Event, MessageAdded, ToolStarted
from workers.protocol.messages import Message
from workers.protocol.reports import Outcome

# With HTML on, Rich would drop every tag that a model writes outside code.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_DIFF_STYLES = {"+++": "bold", "---": "bold", "@@": "cyan", "+": "green", "-": "red"}
_STREAMED_CHARS = 20_000
_TYPED_LINES = 8
_RUN_COMMANDS = frozenset({"run_command", "run_until_success", "verify"})
_FAILURES = re.compile(
    r"\b[1-9]\d* (failed|failing|errors?|problems?)\b|^(FAILED|FAIL)\b|^\W+fail [1-9]"
)
_SUCCESSES = re.compile(r"\b[1-9]\d* (passed|passing)\b|^(OK|ok)\b|^\W+pass [1-9]")


class Screen:
    def __init__(self, keyboard: Keyboard) -> None:
        self.keyboard = keyboard
        self.console = Console(markup=False, highlight=False, emoji=False)
        self._tree = AgentTree()
        self._streamed = ""
        self._live: Live | None = None

    @contextmanager
    def working(self) -> Iterator[None]:
        self._tree.clear_finished()
        try:
            self._go_live()
            with self.keyboard.listening():
                yield
        finally:
            if self._live is not None:
                self._live.stop()
            self._live, self._streamed = None, ""

    @contextmanager
    def paused(self) -> Iterator[None]:
        live = self._live
        if live is not None:
            live.stop()
        try:
            with self.keyboard.paused():
                yield
        finally:
            if live is not None and live is self._live:
                # The old one would first erase as many lines as it had, which are the question's.
                self._go_live()

    def _go_live(self) -> None:
        self._live = Live(
            self, console=self.console, transient=True, refresh_per_second=8, redirect_stderr=False
        )
        self._live.start()

    def stream(self, text: str) -> None:
        self._streamed += text

    def hear(self, event: Event) -> None:
        self._tree.hear(event)
        own = event.agent == SUPERVISOR_ID
        if own and isinstance(event, MessageAdded | ModelRetried):
            self._streamed = ""
        if own and isinstance(event, MessageAdded):
            self.message(event.message)
        elif own and isinstance(event, ToolStarted):
            self.note(f"• {event.summary()}")
        elif isinstance(event, AgentFinished):
            self.note(f"  {event.line()}")
        elif line := line_beside_tree(event):
            self.console.print(line)

    def hear_of_job(self, event: Event) -> None:
        """Its messages are not the conversation's."""
        if not isinstance(event, MessageAdded):
            self.hear(event)

    def message(self, message: Message) -> None:
        if message.role == "assistant" and message.text.strip():
            self.console.print(_markdown(message.text))
        elif message.answers and message.answers.name in _RUN_COMMANDS:
            self.note(f"  {verdict_of(message.text)}", "dim" if message.ok else "yellow")
        elif message.role == "tool" and not message.ok:
            self.note(f"  {one_line(message.text, 160)}", "yellow")

    def outcome(self, outcome: Outcome) -> None:
        print_citations(self.console, outcome.citations)
        if outcome.error:
            self.note(outcome.error, "yellow")

    def note(self, text: str, style: str = "dim") -> None:
        self.console.print(Text(printable(text), style))

    def diff(self, diff: str, most_lines: int | None = None) -> None:
        lines = printable(diff).splitlines()
        for line in lines[:most_lines]:
            style = next((s for mark, s in _DIFF_STYLES.items() if line.startswith(mark)), "")
            self.console.print(Text(line, style))
        if most_lines is not None and len(lines) > most_lines:
            self.note(f"… {len(lines) - most_lines} more lines: /diff")

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        tree = console.render_lines(self._tree, options.update(height=None), pad=False)
        tree += console.render_lines(self._typed(), options.update(height=None), pad=False)[
            -_TYPED_LINES:
        ]
        if self._streamed.strip():
            answer = _markdown(self._streamed[-_STREAMED_CHARS:])
            lines = console.render_lines(answer, options.update(height=None), pad=False)
            # A live region taller than the terminal cannot be redrawn, so it shows the end.
            yield SegmentLines(lines[-max(1, console.height - len(tree) - 2) :], new_lines=True)
        yield SegmentLines(tree, new_lines=True)

    def _typed(self) -> Text:
        queued = [Text(f"queued: {one_line(one, 200)}", "dim") for one in self.keyboard.queued]
        draft = self.keyboard.draft[-_STREAMED_CHARS:]
        hint = Text("» Type to steer it. Esc stops.", "dim")
        return Text("\n").join([*queued, Text(f"» {printable(draft)}") if draft else hint])


def verdict_of(output: str) -> str:
    """The last line that counts failures, or else passes, and how the command ended."""
    lines = output.strip().splitlines()[::-1] or [""]
    tallies = (line for kind in (_FAILURES, _SUCCESSES) for line in lines if kind.search(line))
    tally = next(tallies, "").strip(" =")
    ending = next((line for line in lines if line.startswith("[")), "" if tally else lines[-1])
    return one_line(f"{tally} {ending}".strip(), 200)


def _markdown(text: str) -> Markdown:
    # A link is spelt out, so that the user sees where it leads.
    markdown = Markdown("", hyperlinks=False)
    markdown.parsed = _PARSER.parse(printable(text))
    return markdown
