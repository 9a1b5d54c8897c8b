"""The main conversation's transcript, which is compacted where a sub-agent's only sheds."""

from collections.abc import Sequence
from typing import Protocol

from orchestrator.journal.events import Compacted
from policies.options.chat import ChatOptions
from workers.agent.metering import prompt_size
from workers.agent.transcript import Transcript
from workers.protocol.events import SUPERVISOR_ID, Emit, Notice
from workers.protocol.messages import (
    BudgetError,
    ContextOverflowError,
    Message,
    ModelError,
    ToolSpec,
)

_MOST_SUMMARY_TOKENS = 1_500
_LEAST_SUMMARY_TOKENS = 150


class Memory(Protocol):
    """What stands in for the messages that compaction removes."""

    async def summarise(self, summary: str, messages: Sequence[Message], tokens: int) -> str: ...

    async def pinned(self) -> str:
        """The facts that code carries, because a summary cannot be trusted with them."""


class Conversation(Transcript):
    """The system prompt; once compacted, a message with the summary; then the latest messages."""

    def __init__(self, options: ChatOptions, memory: Memory, emit: Emit) -> None:
        super().__init__(0, SUPERVISOR_ID, emit)
        self.summary = ""
        self.request = ""
        """What the user asked for last. It survives every compaction word for word."""
        self._options = options
        self._memory = memory
        self._grown_since_summary: int | None = None

    def add(self, message: Message) -> None:
        super().add(message)
        if self._grown_since_summary is not None and message.role != "tool":
            self._grown_since_summary += message.size

    def check_fits(self, request: str, tools: Sequence[ToolSpec]) -> None:
        fixed = self._fixed_tokens(tools)
        asked = self.meter.tokens(prompt_size([self.messages[0], _from_user(request)], tools))
        if asked >= self.window:
            what = "The instructions and tools" if fixed > self.room else "That message"
            raise ContextOverflowError(
                f"{what} would take the prompt to about {asked:,} tokens, and the window holds "
                f"{self.window:,}. Use a larger window, --toolset lean, or a shorter message."
            )

    async def fit(self, tools: Sequence[ToolSpec]) -> None:
        if not self._options.compact:
            return
        threshold = self._options.threshold(self.window)
        if self.tokens(tools) > threshold:
            await self._compact(tools, threshold, insist=False)

    async def recover(self, overflow: ContextOverflowError, tools: Sequence[ToolSpec]) -> bool:
        if not self._options.compact:
            return False
        size = prompt_size(self.messages, tools)
        # The server has shown that the estimate was too low.
        self.meter.observe(size, max(self.tokens(tools), overflow.window or 0))
        threshold = min(self._options.threshold(self.window), self.tokens(tools) * 3 // 4)
        await self._compact(tools, threshold, insist=True)
        return prompt_size(self.messages, tools) < size or await super().recover(overflow, tools)

    async def compact_now(self, tools: Sequence[ToolSpec]) -> bool:
        """Summarise all but the last exchange, because the user says so."""
        return await self._compact(tools, self._fixed_tokens(tools), insist=True)

    def clear(self, tools: Sequence[ToolSpec]) -> None:
        before, count = self.tokens(tools), len(self.messages) - 1
        self.messages, self.summary, self.request = self.messages[:1], "", ""
        self._grown_since_summary = None
        self._emit(
            Compacted(
                summarised=count,
                shed=0,
                tokens_before=before,
                tokens_after=self.tokens(tools),
                summary="",
                messages=(*self.messages,),
                cleared=True,
            )
        )

    async def _compact(self, tools: Sequence[ToolSpec], threshold: int, *, insist: bool) -> bool:
        fixed, before = self._fixed_tokens(tools), self.tokens(tools)
        span = max(0, threshold - fixed)
        goal = fixed + span // 2
        original = list(self.messages)
        shed = self._drop_output(tools, goal, unread_target=before)
        summarised = 0
        # Without real growth since the last try, another summary would gain next to nothing.
        grown = self._grown_since_summary is None or self._grown_since_summary > max(span, 1_000)
        # Results that the model has yet to read can be dropped after the next step, for free.
        talk = prompt_size((one for one in self.messages if one.role != "tool"), tools)
        needed = self.meter.tokens(talk) > goal or self.tokens(tools) > self.ceiling
        if (needed and grown) or (insist and self.tokens(tools) > goal):
            self._grown_since_summary = 0
            summarised = await self._summarise(original, tools, fixed + span // 4)
        shed += self._drop_output(tools, self.ceiling, unread_target=self.ceiling)
        if shed or summarised:
            self._emit(
                Compacted(
                    summarised=summarised,
                    shed=0 if summarised else shed,
                    tokens_before=before,
                    tokens_after=self.tokens(tools),
                    summary=self.summary,
                    messages=tuple(self.messages),
                )
            )
        return bool(shed or summarised)

    async def _summarise(
        self, original: list[Message], tools: Sequence[ToolSpec], goal: int
    ) -> int:
        """Replace the older messages by a summary, and count them. A failure keeps them all."""
        first = 2 if self.summary else 1
        start = self._start_of_tail(first, tools, goal)
        if start <= first:
            return 0
        share = self._options.threshold(self.window) // 10
        tokens = max(_LEAST_SUMMARY_TOKENS, min(_MOST_SUMMARY_TOKENS, share))
        try:
            summary = await self._memory.summarise(self.summary, original[first:start], tokens)
        except BudgetError:
            raise
        except ModelError as error:
            self._emit(Notice(text=f"Could not summarise, so every message is kept: {error}"))
            return 0
        tail = self.messages[start:]
        parts = [f"Summary of the conversation so far:\n{summary}", await self._memory.pinned()]
        if not any(one.role == "user" and one.text.endswith(self.request) for one in tail):
            parts.append(f"The current request, word for word:\n{self.request}")
        self.summary = summary
        self.messages = [self.messages[0], _from_user("\n\n".join(filter(None, parts))), *tail]
        return start - first

    def _start_of_tail(self, first: int, tools: Sequence[ToolSpec], goal: int) -> int:
        """Where the messages that stay begin: never at a result, which needs its call."""
        size = prompt_size(self.messages[:1], tools)
        start = None
        for number in range(len(self.messages) - 1, first - 1, -1):
            size += self.messages[number].size
            if self.messages[number].role != "tool":
                if start is not None and self.meter.tokens(size) > goal:
                    break
                start = number
        return start or first

    def _fixed_tokens(self, tools: Sequence[ToolSpec]) -> int:
        return self.meter.tokens(prompt_size(self.messages[:1], tools))


def _from_user(text: str) -> Message:
    return Message(role="user", text=text)
