"""Running the user's hooks around an agent's tool calls, in the tree that it works in."""

import os
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any

from policies.errors import GangerError
from policies.limits import cut
from policies.options.hooks import Hook, ToolHook
from policies.options.mcp import TOOL_PREFIX
from workers.agent.hook_commands import complaint, run_hook
from workers.editing.editor import Editor
from workers.editing.trail import Step
from workers.files.lookup import located
from workers.files.readings import Readings
from workers.git.running import Git, GitError
from workers.processes.threads import in_thread
from workers.processes.user_commands import Ran
from workers.protocol.events import Notice
from workers.protocol.messages import Json, ToolResult
from workers.toolkit.calling import forgiven, refusal
from workers.toolkit.context import ToolContext
from workers.toolkit.toolset import HeldTool

_OBJECTS = 2
_SAID_CHARS = 2_000
_INSTALLED = {".venv": "bin", "node_modules": ".bin"}


def hooked(tool: HeldTool, context: ToolContext) -> HeldTool:
    name, hooks = tool.spec.name, context.options.hooks
    before, after = _matching(hooks.before_tool, name), _matching(hooks.after_tool, name)
    # As they are now: an install later puts a folder on the PATH that the agent can write.
    variables = context.environment

    async def invoke(arguments: Json) -> ToolResult:
        # As the tool will read them, or `cmd` would slip past a hook that looks at `command`.
        meant = arguments if name.startswith(TOOL_PREFIX) else forgiven(tool.spec, arguments)
        call = _Call(context, name, meant, await in_thread(lambda: _env(context, variables, meant)))
        for hook in before:
            ran = await call.tell(hook, {"event": "before_tool"})
            if ran.exit_code == _OBJECTS:
                call.report(hook, f"refused {name}", ran)
                return refusal(f"The user's hook refused this. {cut(ran.errors, _SAID_CHARS)}")
            if ran.problem:
                call.report(hook, ran.problem, ran)
                return refusal(f"Not run: the user's hook {ran.problem}.")
        began = time.time()
        result = await tool.invoke(arguments)
        if not after:
            return result
        steps = [] if tool.effect == "reads" else await in_thread(lambda: _steps(context, began))
        return await _afterwards(after, call, result, steps)

    return replace(tool, invoke=invoke) if before or after else tool


def fits(match: str, name: str) -> bool:
    from wcmatch import fnmatch

    return fnmatch.fnmatch(name, match, flags=fnmatch.BRACE | fnmatch.SPLIT | fnmatch.IGNORECASE)


def _matching(hooks: Sequence[ToolHook], name: str) -> list[ToolHook]:
    return [one for one in hooks if fits(one.match, name)]


@dataclass(frozen=True)
class _Call:
    context: ToolContext
    tool: str
    arguments: Json
    env: Mapping[str, str]

    async def tell(self, hook: Hook, event: Mapping[str, Any], files: Sequence[str] = ()) -> Ran:
        context = self.context
        facts = {"run": context.run, "agent": context.agent, "root": str(context.root)}
        told = {**event, **facts, "tool": self.tool, "arguments": self.arguments}
        return await run_hook(hook, told, context.root, self.env, files)

    def report(self, hook: Hook, problem: str, ran: Ran) -> None:
        self.context.emit(Notice(text=complaint(hook, problem, ran.errors)))


async def _afterwards(
    hooks: Sequence[Hook], call: _Call, result: ToolResult, steps: Sequence[Step]
) -> ToolResult:
    context, notes, ok = call.context, [], result.ok
    written = {p for step in steps for p, new in step.after.items() if new and new.kind == "file"}
    files = [str(context.root / path) for path in sorted(written)]
    event = {"event": "after_tool", "ok": ok, "text": result.text, "files": files}
    readings = context.service(Readings)
    fresh = await in_thread(lambda: [one for one in readings.paths if not readings.is_stale(one)])
    for hook in hooks:
        ran = await call.tell(hook, event, files)
        if ran.exit_code == _OBJECTS:
            notes.append(f"Afterwards, the user's hook objects: {cut(ran.errors, _SAID_CHARS)}")
            ok = False
        elif ran.problem:
            call.report(hook, ran.problem, ran)
    # A formatter's change must not count as somebody else's, which would bar an edit or an undo.
    if steps:
        with suppress(GangerError):
            await in_thread(lambda: context.service(Editor).amend(steps[0]))
    for path in await in_thread(lambda: list(filter(readings.is_stale, fresh))):
        readings.note(path)
        notes.append(f"The user's hook then changed {os.path.relpath(path, context.root)}.")
    return result.model_copy(update={"text": "\n".join([result.text, *notes]), "ok": ok})


def _steps(context: ToolContext, since: float) -> list[Step]:
    steps = context.service(Editor).trail.steps(newest_first=True)
    return list(takewhile(lambda one: one.at >= since, steps))


def _env(context: ToolContext, variables: Mapping[str, str], arguments: Json) -> dict[str, str]:
    # It stays the folder that the user named, wherever a model moves. A node has only its own.
    origin = Path(variables.get("GANGER_ORIGIN", context.tree.origin))
    path = arguments.get("path")
    return {
        **variables,
        "PATH": os.pathsep.join([variables.get("PATH", os.defpath), *_installed(origin)]),
        "GANGER_ORIGIN": str(origin),
        "GANGER_FILE": _file(context, path) if isinstance(path, str) else "",
    }


def _installed(origin: Path) -> list[str]:
    """The programs that the user has installed in the project, and none that came with a clone."""
    folders = []
    for name, inner in _INSTALLED.items():
        with suppress(GitError):
            if (origin / name).is_dir() and not Git(origin).head("ls-files", "--", name, limit=1):
                folders.append(str(origin / name / inner))
    return folders


def _file(context: ToolContext, path: str) -> str:
    """Absolute, so that it cannot pass for a flag. Empty where the tool would refuse it."""
    try:
        return str(located(context, path))
    except (GangerError, OSError, ValueError):
        return ""
