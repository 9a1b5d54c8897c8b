"""Help for a supervisor on a small model, which left alone invents paths and never answers."""

from itertools import takewhile
from typing import Any

from policies.limits import MIN_TASK_CHARS
from workers.agent.coaching import SMALL_ANSWER_TOKENS, TEMPERATURE, without_arguments
from workers.protocol.messages import Request, ToolSpec

EXAMPLE = (
    'To learn about the code, reply like {"tool": "run_subagent", "arguments": '
    '{"type": "explorer", "task": "Where is the cache cleared?"}}, then answer from its report.'
)
OUTPUT_CHARS = 2_500
"""A whole report fits, and a CPU reads it in well under a minute."""
_CALLS_IN_A_TURN = 6


def steer(request: Request, paths: tuple[str, ...]) -> Request:
    this_turn = takewhile(lambda one: one.role != "user", reversed(request.messages))
    results = [one for one in this_turn if one.answers]
    # Unless it is reading in order to edit, one file is all that it can make use of.
    edits = any(tool.name == "edit_file" for tool in request.tools)
    enough = ("run_subagent",) if edits else ("run_subagent", "read_file")
    informed = any(one.ok and one.answers and one.answers.name in enough for one in results)
    changes: dict[str, object] = {
        "tools": tuple(map(_simplified, request.tools)),
        "paths": paths,
        "temperature": TEMPERATURE,
    }
    if informed or len(results) >= _CALLS_IN_A_TURN:
        changes |= {"expect": "answer", "max_tokens": SMALL_ANSWER_TOKENS}
    return request.model_copy(update=changes)


def _simplified(tool: ToolSpec) -> ToolSpec:
    tool = without_arguments(tool, "keywords", "background")
    if tool.name != "run_subagent":
        return tool
    parameters: Any = tool.parameters
    kept = parameters["properties"] | {"task": {"type": "string", "minLength": MIN_TASK_CHARS}}
    return tool.model_copy(update={"parameters": {**parameters, "properties": kept}})
