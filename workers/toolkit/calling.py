"""Calling a tool: forgive small slips, validate, run, cap, and turn mistakes into results."""

import contextlib
import inspect
import json
from typing import Any

from pydantic import JsonValue, ValidationError

from policies.errors import GangerError
from policies.limits import cut
from workers.processes.threads import in_thread
from workers.protocol.messages import Json, ToolResult, ToolSpec
from workers.text.decoding import well_formed
from workers.toolkit.context import ToolContext
from workers.toolkit.factory import Output, Tool

# Names that models bring along from other agents' tools.
_ALIASES = {
    "path": ("file", "file_path", "filepath", "filename", "directory", "dir"),
    "pattern": ("regex", "query", "glob"),
    "query": ("pattern", "text", "q"),
    "start": ("offset", "start_line", "line"),
    "lines": ("limit",),
    "command": ("cmd",),
    "find": ("old_string", "old_str", "old"),
    "replace": ("new_string", "new_str", "new"),
    "content": ("contents", "text"),
    "type": ("role", "subagent_type"),
    "task": ("prompt",),
}


async def call_tool(tool: Tool, context: object, arguments: Json, limit: int) -> ToolResult:
    """Run `tool` with `context` as its first argument. The result's text fits in `limit`."""
    try:
        values = dict(tool.arguments.model_validate(forgiven(tool.spec, arguments)))
    except ValidationError as invalid:
        return refusal(cut(_explain(tool, invalid), limit))
    if isinstance(context, ToolContext):
        context.activate()
    try:
        if inspect.iscoroutinefunction(tool.function):
            output = await tool.function(context, **values)
        else:
            output = await in_thread(lambda: tool.function(context, **values))
    except GangerError as mistake:
        return refusal(cut(str(mistake), limit))
    except OSError as error:
        return refusal(cut(f"{tool.name} failed: {error}", limit))
    assert isinstance(output, Output)
    text = well_formed(output.text)
    return ToolResult(
        ok=output.ok,
        text=cut(text, limit, "ask for less at once"),
        data=_well_formed_data(output.data),
        # After a cut nobody knows which lines were shown.
        seen=output.seen if len(text) <= limit else (),
        images=output.images,
    )


def refusal(text: str) -> ToolResult:
    return ToolResult(ok=False, text=well_formed(text))


def forgiven(spec: ToolSpec, arguments: Json) -> dict[str, Any]:
    fields: Any = spec.parameters.get("properties", {})
    values: dict[str, Any] = {name: one for name, one in arguments.items() if one is not None}
    for wrapper in ("arguments", "parameters", "input"):
        if set(values) == {wrapper} and wrapper not in fields and isinstance(values[wrapper], dict):
            values = dict(values[wrapper])
    for name in fields:
        for alias in _ALIASES.get(name, ()):
            if name not in values and alias in values and alias not in fields:
                values[name] = values.pop(alias)
    for name, value in values.items():
        if isinstance(value, str) and fields.get(name, {}).get("type") in ("array", "object"):
            with contextlib.suppress(ValueError):
                values[name] = json.loads(value)
    return values


def _explain(tool: Tool, invalid: ValidationError) -> str:
    problems = "; ".join(
        f"{'.'.join(map(str, error['loc']))}: {error['msg']}" for error in invalid.errors()[:5]
    )
    return f"Bad arguments. {problems}. Call {tool.name}({', '.join(tool.arguments.model_fields)})."


def _well_formed_data(data: JsonValue) -> JsonValue:
    if isinstance(data, str):
        return well_formed(data)
    if isinstance(data, list):
        return [_well_formed_data(one) for one in data]
    if isinstance(data, dict):
        return {well_formed(key): _well_formed_data(one) for key, one in data.items()}
    return data
