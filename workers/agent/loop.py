"""The one agent loop. The supervisor and every role run it, with their own tools and limits."""

from dataclasses import dataclass, field

from workers.agent.metering import prompt_size
from workers.agent.repeats import RepeatWatch
from workers.agent.sight import Sight
from workers.agent.transcript import Transcript
from workers.protocol.messages import (
    ContextOverflowError,
    Message,
    Model,
    ProfileChangedError,
    Reply,
    Request,
    ToolCall,
    ToolResult,
)
from workers.protocol.reports import Outcome
from workers.toolkit.toolset import ToolSet

_WRAP_UP = "No more tool calls. Report what you found so far, and what is still unknown."
_LAST_CALL = "This is your last step. Call {} for what you have found, or give your answer."
_EMPTY = "Your reply was empty. Call a tool, or give your answer."


class Guide:
    """What a role adds to the loop. This one adds nothing."""

    coaches = False
    """Whether the model is a guided one, which would give the notice of a repeat as its answer."""

    last_tools: frozenset[str] = frozenset()
    """The tools that remain in the last request, because only what they are given counts."""

    async def prepare(self) -> None:
        """Add to the transcript before a request, and fit it to the model's latest profile."""

    async def shape(self, request: Request) -> Request:
        """Adjust a request before it is sent."""
        return request

    def adapt(self, transcript: Transcript) -> bool:
        """Fit to the transcript's window after a prompt was refused. True if that made room."""
        return False

    async def object_to(self, answer: str) -> str | None:
        """A message that sends the agent back to work, or None to accept its answer."""
        return None


@dataclass
class Loop:
    model: Model
    tools: ToolSet
    transcript: Transcript
    sight: Sight
    max_steps: int | None = None
    guide: Guide = field(default_factory=Guide)

    def __post_init__(self) -> None:
        self._repeats = RepeatWatch()

    async def run(self) -> Outcome:
        """Go on from the transcript's last message until the model answers or must stop."""
        steps, nudged = 0, False
        while steps != self.max_steps and not self._repeats.stuck:
            steps += 1
            reply = await self._ask()
            self.transcript.add(reply.message)
            text = reply.message.text.strip()
            if reply.message.calls:
                nudged = False
                self._repeats.begin_step()
                await self.tools.answer(reply.message.calls, self._deliver)
            elif reply.finish == "length":
                return Outcome(status="failed", text=text, error="The answer was cut off.")
            elif not text and nudged:
                return Outcome(status="failed", error="The model's answer was empty.")
            elif objection := (await self.guide.object_to(text) if text else _EMPTY):
                nudged = nudged or not text
                self.transcript.add(Message(role="user", text=objection))
            else:
                return Outcome(text=text)
        return await self._wrap_up()

    async def _wrap_up(self) -> Outcome:
        kept = self.guide.last_tools
        asking = _LAST_CALL.format(" or ".join(sorted(kept))) if kept else _WRAP_UP
        self.transcript.add(Message(role="user", text=asking))
        said = (await self._ask(final=True)).message
        text, calls = said.text.strip(), tuple(one for one in said.calls if one.name in kept)
        self.transcript.add(Message(role="assistant", text=text, calls=calls))
        await self.tools.answer(calls, self._deliver)
        why = "for repeating its calls" if self._repeats.stuck else f"at {self.max_steps} steps"
        return Outcome(status="step_limit", text=text, error=f"Stopped {why}.")

    async def _ask(self, *, final: bool = False) -> Reply:
        kept = tuple(one for one in self.tools.specs if final and one.name in self.guide.last_tools)
        specs = kept or self.tools.specs
        await self.guide.prepare()
        await self.transcript.fit(specs)
        while True:
            request = Request(messages=tuple(self.transcript.messages), tools=specs)
            request = await self.guide.shape(request)
            if final and not kept:
                request = request.model_copy(update={"expect": "answer"})
            try:
                reply = await self.model.ask(request)
            except ProfileChangedError:
                return await self._ask(final=final)
            except ContextOverflowError as overflow:
                if not await self._make_room(overflow):
                    raise
                continue
            size = prompt_size(request.messages, specs)
            self.transcript.meter.observe(size, reply.usage.input_tokens)
            return reply

    async def _make_room(self, overflow: ContextOverflowError) -> bool:
        transcript = self.transcript
        transcript.window = min(transcript.window, overflow.window or transcript.window)
        if not self.guide.adapt(transcript):
            return await transcript.recover(overflow, self.tools.specs)
        await transcript.fit(self.tools.specs)
        return True

    def _deliver(self, call: ToolCall, result: ToolResult) -> None:
        if result.ok or result.seen:
            self.sight.add(result.seen)
        tells = not self.guide.coaches
        text = self._repeats.text_for(call, result, self.transcript.messages, tells=tells)
        self.transcript.add(
            Message(role="tool", text=text, answers=call, ok=result.ok, images=result.images)
        )
