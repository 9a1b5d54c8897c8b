"""Running the user's hooks around an agent's tool calls, in the tree that it works in."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from policies.errors import GangerError
from policies.limits import cut
from policies.options.hooks import HOOK_FORMAT, Hook, ToolHook
from workers.files.readings import Readings
from workers.processes.threads import in_thread
from workers.processes.user_commands import Ran, run_user_command
from workers.protocol.events import Notice
from workers.protocol.messages import Json, ToolResult
from workers.toolkit.calling import forgiven, refusal
from workers.toolkit.context import ToolContext
from workers.toolkit.toolset import HeldTool

_OBJECTS = 2
_SAID_CHARS = 2_000
_PROGRAM_FOLDERS = (".venv/bin", "node_modules/.bin")


def hooked(tool: HeldTool, context: ToolContext) -> HeldTool:
    name, hooks = tool.spec.name, context.options.hooks
    before, after = _matching(hooks.before_tool, name), _matching(hooks.after_tool, name)

    async def invoke(arguments: Json) -> ToolResult:
        # As the tool will read them, or `cmd` would slip past a hook that looks at `command`.
        event = {"tool": name, "arguments": forgiven(tool.spec, arguments)}
        for hook in before:
            ran = await _run(hook, context, {"event": "before_tool", **event})
            if ran.exit_code == _OBJECTS:
                return refusal(f"The user's hook refused this. {cut(ran.errors, _SAID_CHARS)}")
            if ran.problem:
                _report(context, hook, ran)
                return refusal(f"Not run: the user's hook {ran.problem}.")
        result = await tool.invoke(arguments)
        told = {"event": "after_tool", **event, "ok": result.ok, "text": result.text}
        return await _afterwards(after, context, told, result) if after else result

    return replace(tool, invoke=invoke) if before or after else tool


def _matching(hooks: Sequence[ToolHook], name: str) -> list[ToolHook]:
    if not hooks:
        return []
    from wcmatch import fnmatch

    flags = fnmatch.BRACE | fnmatch.SPLIT | fnmatch.IGNORECASE
    return [one for one in hooks if fnmatch.fnmatch(name, one.match, flags=flags)]


async def _afterwards(
    hooks: Sequence[Hook], context: ToolContext, event: dict[str, Any], result: ToolResult
) -> ToolResult:
    readings, notes, ok = context.service(Readings), [], result.ok
    fresh = await in_thread(lambda: [one for one in readings.paths if not readings.is_stale(one)])
    for hook in hooks:
        ran = await _run(hook, context, event)
        if ran.exit_code == _OBJECTS:
            notes.append(f"It ran, and the user's hook objects: {cut(ran.errors, _SAID_CHARS)}")
            ok = False
        elif ran.problem:
            _report(context, hook, ran)
    # A formatter's change must not count as somebody else's, which would bar the next edit.
    for path in await in_thread(lambda: list(filter(readings.is_stale, fresh))):
        readings.note(path)
        notes.append(f"The user's hook then changed {os.path.relpath(path, context.root)}.")
    return result.model_copy(update={"text": "\n".join([result.text, *notes]), "ok": ok})


async def _run(hook: Hook, context: ToolContext, event: dict[str, Any]) -> Ran:
    origin, variables = context.tree.origin, dict(context.environment)
    # A private tree has the project's installed programs only inside its sandbox.
    folders = [variables.get("PATH", os.defpath), *(str(origin / one) for one in _PROGRAM_FOLDERS)]
    path = event["arguments"].get("path")
    variables |= {"PATH": os.pathsep.join(folders), "GANGER_ORIGIN": str(origin)}
    variables["GANGER_FILE"] = _file(context, path) if isinstance(path, str) else ""
    facts = {"version": HOOK_FORMAT, "run": context.run, "agent": context.agent}
    told = json.dumps({**facts, "root": str(context.root), **event})
    return await run_user_command(
        hook.command, told, cwd=context.root, env=variables, timeout=hook.timeout
    )


def _file(context: ToolContext, path: str) -> str:
    """Absolute, so that it cannot pass for a flag. Empty where the tool would refuse it."""
    try:
        return str(context.resolve(path))
    except (GangerError, OSError, ValueError):
        return ""


def _report(context: ToolContext, hook: Hook, ran: Ran) -> None:
    said = re.sub(r"\s+", " ", ran.errors)[:300]
    context.emit(Notice(text=f"The hook `{hook.command[:80]}` {ran.problem}. {said}".strip()))
