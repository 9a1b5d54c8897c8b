"""An agent's messages, and how they are kept inside its window."""

from collections.abc import Sequence

from policies.limits import reply_tokens
from workers.agent.metering import TokenMeter, prompt_size
from workers.protocol.events import Emit, MessageAdded, OutputShed
from workers.protocol.messages import ContextOverflowError, Message, ToolSpec

SHED_TEXT = "[output dropped to save space; call again if needed]"


class Transcript:
    """Only ever appended to, so the server's prefix cache hits, until the window is nearly full."""

    def __init__(self, window: int, agent: str, emit: Emit) -> None:
        self.window = window
        self.messages: list[Message] = []
        self.meter = TokenMeter()
        self._agent = agent
        self._emit = emit

    @property
    def room(self) -> int:
        """The tokens that a prompt may take."""
        return self.window - reply_tokens(self.window)

    @property
    def ceiling(self) -> int:
        """The tokens past which a reply has no chance."""
        return self.window - reply_tokens(self.window) // 2

    def add(self, message: Message) -> None:
        self.messages.append(message)
        self._emit(MessageAdded(agent=self._agent, message=message))

    def tokens(self, tools: Sequence[ToolSpec]) -> int:
        return self.meter.tokens(prompt_size(self.messages, tools))

    async def fit(self, tools: Sequence[ToolSpec]) -> None:
        """Make room before a request."""
        if self.tokens(tools) > self.room:
            # Shedding well below the limit keeps the prefix stable for several more steps.
            self._shed(tools, self.room * 2 // 3, self.ceiling)

    async def recover(self, overflow: ContextOverflowError, tools: Sequence[ToolSpec]) -> bool:
        """Make room after the server refused a prompt. False if nothing more can go."""
        target = min(self.room, self.tokens(tools)) * 2 // 3
        return self._shed(tools, target, self.ceiling) or self._shed(tools, target, target)

    def _shed(self, tools: Sequence[ToolSpec], target: int, unread_target: int) -> bool:
        before = self.tokens(tools)
        if dropped := self._drop_output(tools, target, unread_target):
            after = self.tokens(tools)
            self._emit(
                OutputShed(
                    agent=self._agent, results=dropped, tokens_before=before, tokens_after=after
                )
            )
        return bool(dropped)

    def _drop_output(self, tools: Sequence[ToolSpec], target: int, unread_target: int) -> int:
        """Drop tool output, oldest first, down to `target` tokens. Returns how many results went.

        Results that the model has not read yet go only down to `unread_target`.
        """
        size, dropped = prompt_size(self.messages, tools), 0
        unread = max((n for n, m in enumerate(self.messages) if m.role == "assistant"), default=0)
        for number, message in enumerate(self.messages):
            goal = target if number < unread else unread_target
            if self.meter.tokens(size) <= goal:
                break
            if message.role == "tool" and (len(message.text) > len(SHED_TEXT) or message.images):
                self.messages[number] = message.model_copy(update={"text": SHED_TEXT, "images": ()})
                size -= message.size - self.messages[number].size
                dropped += 1
        return dropped
