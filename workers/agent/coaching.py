"""Help for a guided model that uses tools. Left alone, it invents paths and never answers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from policies.errors import GangerError
from policies.limits import MIN_TASK_CHARS, cut, output_chars
from workers.git.inventory import list_files
from workers.protocol.messages import Message, Request, ToolSpec
from workers.protocol.profile import ModelProfile
from workers.toolkit.context import ToolContext

TEMPERATURE = 0.2
_OUTPUT_CHARS = 2_500
"""A whole report fits, and a CPU reads it in well under a minute."""
_READER_OUTPUT_CHARS = 1_000
_ANSWER_TOKENS = 300
_CALLS_PER_READ = 3
_CALLS_IN_A_TURN = 12
# Past this size, a grammar of choices slows the server more than it helps the model.
_OFFERED_PATHS = 300
_REPEATED_QUESTION_CHARS = 300
_LOOKING = frozenset(
    {"read_file", "grep", "locate", "list_directory", "run_subagent", "read_report", "use_skill"}
)
_ECHO = re.compile(r"\W*(one|two|a)( or two)?( short)? sentences?\b", re.IGNORECASE)
_ANSWER_NOW = {
    True: "If these lines are enough, answer in one or two sentences.",
    False: 'If these lines are enough, reply {"answer": "one or two sentences"}.',
}
_TO_DELEGATE = {
    True: "To learn about the code, call run_subagent with the type explorer",
    False: 'To learn about the code, reply like {"tool": "run_subagent", "arguments": '
    '{"type": "explorer", "task": "Where is the cache cleared?"}}',
}


@dataclass(frozen=True)
class Coach:
    """The same for the supervisor and every role. It changes nothing for a model that is free."""

    profile: ModelProfile
    question: str = ""
    """For an agent that only has to answer this."""
    reads: int = 1
    """After how many reads or reports an agent that can only look must answer."""

    @property
    def output_chars(self) -> int:
        """A CPU takes seconds for each hundred tokens of a tool's result."""
        most = _READER_OUTPUT_CHARS if self.question else _OUTPUT_CHARS
        usual = output_chars(self.profile.window)
        return min(usual, most) if self.profile.guided else usual

    @property
    def how_to_delegate(self) -> str:
        advice = f"{_TO_DELEGATE[self.profile.native_tools]}, then answer from its report."
        return advice if self.profile.guided else ""

    def steer(self, request: Request) -> Request:
        """Each request still extends the one before it, since all are changed alike."""
        if not self.profile.guided:
            return request
        tools = [one for one in request.tools if one.lean or not self.profile.lean]
        changes: dict[str, object] = {
            "messages": tuple(map(self._remind, request.messages)),
            "tools": tuple(map(_simplified, tools)),
            "temperature": TEMPERATURE if request.temperature is None else request.temperature,
            "worth_thinking": False,
        }
        if request.expect != "call" and self._has_enough(request.messages, tools):
            changes |= {"expect": "answer", "max_tokens": _ANSWER_TOKENS}
        return request.model_copy(update=changes)

    def object_to(self, answer: str) -> str | None:
        """A small model sometimes copies the form of an answer without filling it in."""
        copied = self.question and self.profile.guided and is_echo(answer)
        return f"Answer in your own words. {self._short_question}" if copied else None

    @property
    def _short_question(self) -> str:
        return cut(self.question, _REPEATED_QUESTION_CHARS)

    def _remind(self, message: Message) -> Message:
        """A small model attends most to the last words of its prompt."""
        if not (self.question and message.role == "tool" and message.ok):
            return message
        reminder = f"Question: {self._short_question}\n{_ANSWER_NOW[self.profile.native_tools]}"
        return message.model_copy(update={"text": f"{message.text}\n\n{reminder}"})

    def _has_enough(self, messages: Sequence[Message], tools: Sequence[ToolSpec]) -> bool:
        delegates = any(one.name == "run_subagent" for one in tools)
        turn = takewhile(lambda one: self.question or one.role != "user", reversed(messages))
        results = [one for one in turn if one.answers][::-1]
        if not self.question and not (delegates and {one.name for one in tools} <= _LOOKING):
            # It has work to do. A sub-agent's step ceiling ends that, and the supervisor has none.
            return delegates and len(results) >= _CALLS_IN_A_TURN
        names = [one.answers.name for one in results if one.answers and one.ok]
        informed = names.count("read_file") + names.count("run_subagent") >= self.reads
        most = self.reads * _CALLS_PER_READ * (1 + delegates)
        return informed or len(results) >= most or (bool(results) and _is_circling(results))


def is_echo(answer: str) -> bool:
    return bool(_ECHO.match(answer))


def offered_paths(context: ToolContext) -> tuple[str, ...]:
    """Every file and folder of the workspace, or none if there are too many to choose from."""
    try:
        files = list_files(context.git, secrets=context.secrets)
    except GangerError:
        return ()
    if len(files) > _OFFERED_PATHS:
        return ()
    folders = {path[: end + 1] for path in files for end, char in enumerate(path) if char == "/"}
    return (*sorted(folders), *(path for path in files if path.isprintable()))


def _is_circling(results: Sequence[Message]) -> bool:
    """Whether the last result was mostly lines that earlier results had shown."""
    *earlier, last = results
    known = {line for one in earlier for line in one.text.splitlines()}
    lines = last.text.splitlines()
    return sum(line in known for line in lines) * 2 > len(lines)


def _simplified(tool: ToolSpec) -> ToolSpec:
    """A small model fills in every argument that it is offered, `keywords` with lines of code."""
    parameters: Any = tool.parameters
    offered = parameters.get("properties", {})
    kept = {name: one for name, one in offered.items() if name not in _left_out(tool)}
    if tool.name == "run_subagent":
        kept["task"] = {"type": "string", "minLength": MIN_TASK_CHARS}
    return tool.model_copy(update={"parameters": {**parameters, "properties": kept}})


def _left_out(tool: ToolSpec) -> set[str]:
    parameters: Any = tool.parameters
    return {"keywords", "background"} - set(parameters.get("required", ()))
