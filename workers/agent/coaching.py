"""Help for an explorer without native tool calls, which left alone reads on and never answers."""

import re
from collections.abc import Sequence
from typing import Any

from policies.limits import cut
from workers.agent.sight import Sight
from workers.protocol.messages import Message, Request, ToolSpec

SMALL_OUTPUT_CHARS = 1_000
"""A tool result for a small model, which on a CPU takes seconds for each hundred tokens."""
SMALL_ANSWER_TOKENS = 300
CALLS_PER_READ = 3
TEMPERATURE = 0.2

_REPEATED_QUESTION_CHARS = 300
_PLACEHOLDER = "one or two sentences"
_ECHO = re.compile(r"\W*(one|two|a)( or two)? sentences?\b", re.IGNORECASE)
_ANSWER_NOW = f'If these lines are enough, reply {{"answer": "{_PLACEHOLDER}"}}.'


def reminder(question: str) -> str:
    """A small model attends most to the last words of its prompt."""
    return f"Question: {question}\n{_ANSWER_NOW}"


class Coach:
    def __init__(self, question: str, sight: Sight, reads: int | None) -> None:
        """`reads` is how many files a small model may read, and None for any other model."""
        self._question = cut(question, _REPEATED_QUESTION_CHARS)
        self._sight = sight
        self._reads = reads

    def steer(self, request: Request) -> Request:
        """Each request still extends the one before it, since all are changed alike."""
        messages = tuple(map(self._remind, request.messages))
        changes: dict[str, object] = {"messages": messages}
        if request.temperature is None:
            changes["temperature"] = TEMPERATURE
        if self._reads is not None:
            changes["tools"] = tuple(without_arguments(one, "keywords") for one in request.tools)
            changes["max_tokens"] = SMALL_ANSWER_TOKENS
        results = [one for one in request.messages if one.answers]
        if self._sight.paths and results and (_is_circling(results) or self._has_enough(results)):
            changes["expect"] = "answer"
        return request.model_copy(update=changes)

    def object_to(self, answer: str) -> str | None:
        """A small model sometimes copies the form of an answer without filling it in."""
        copied = _ECHO.match(answer)
        return f"Answer in your own words. {self._question}" if copied else None

    def _remind(self, message: Message) -> Message:
        if message.role != "tool" or not message.ok:
            return message
        return message.model_copy(update={"text": f"{message.text}\n\n{reminder(self._question)}"})

    def _has_enough(self, results: Sequence[Message]) -> bool:
        if self._reads is None:
            return False
        reads = sum(one.ok for one in results if one.answers and one.answers.name == "read_file")
        return reads >= self._reads or len(results) >= self._reads * CALLS_PER_READ


def _is_circling(results: Sequence[Message]) -> bool:
    """Whether the last result was mostly lines that earlier results had shown."""
    *earlier, last = results
    known = {line for one in earlier for line in one.text.splitlines()}
    lines = last.text.splitlines()
    return sum(line in known for line in lines) * 2 > len(lines)


def without_arguments(tool: ToolSpec, *names: str) -> ToolSpec:
    """A small model fills in every argument that it is offered, `keywords` with lines of code."""
    parameters: Any = tool.parameters
    kept = {
        name: one for name, one in parameters.get("properties", {}).items() if name not in names
    }
    return tool.model_copy(update={"parameters": {**parameters, "properties": kept}})
