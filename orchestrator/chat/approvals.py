"""Asking before a command or a deletion, unless the user granted it by flag."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import replace

from prompt_toolkit import PromptSession
from prompt_toolkit.key_binding import KeyBindings

from orchestrator.chat.screen import Screen
from orchestrator.conversation.supervisor import Supervisor
from orchestrator.toolkit.context import tools_of
from policies.capabilities import Capability, Grants
from policies.errors import GangerError
from policies.roles import SUPERVISOR
from workers.editing.patch_format import parse_patch
from workers.protocol.messages import Json, ToolResult
from workers.toolkit.calling import forgiven, refusal
from workers.toolkit.toolset import HeldTool

ASKS_FIRST: Grants = frozenset({Capability.SHELL, Capability.DELETE})
_ONLY_STOPS = frozenset({"stop_process", "stop_loop"})
_ANSWERS = {"o": "once", "y": "once", "yes": "once", "a": "always", "n": "no"}


class Approvals:
    def __init__(
        self, supervisor: Supervisor, screen: Screen, by_flag: Grants, interrupt: Callable[[], None]
    ) -> None:
        self._supervisor = supervisor
        self._screen = screen
        self._approved = set(by_flag)
        self._interrupt = interrupt
        self._one_at_a_time = asyncio.Lock()

    def guard(self, tool: HeldTool) -> HeldTool:
        async def invoke(arguments: Json) -> ToolResult:
            async with self._one_at_a_time:
                meant = forgiven(tool.spec, arguments)
                asked = self._at_stake(tool.spec.name, meant) - self._approved
                if asked and not await self._ask(tool.spec.name, meant, asked):
                    return refusal("The user said no. Do not try this another way.")
            return await tool.invoke(arguments)

        return replace(tool, invoke=invoke)

    def _at_stake(self, name: str, arguments: Json) -> Grants:
        grants = self._supervisor.context.files.grants
        if name == "apply_patch" and _deletes(str(arguments.get("patch"))):
            return grants & {Capability.DELETE}
        if name == "run_subagent":
            # A sub-agent cannot ask, so the question is put once, for its whole task.
            named = str(arguments.get("type")).strip().lower()
            role = self._supervisor.delegations.roles.get(named)
            tools = tools_of(role, grants, lean=False) if role else []
        else:
            tools = [tool for tool in tools_of(SUPERVISOR, grants, lean=False) if tool.name == name]
        risky = (
            tool
            for tool in tools
            if tool.name not in _ONLY_STOPS
            and (tool.effect != "reads" or tool.name in ("verify", "analyze_project"))
        )
        return ASKS_FIRST & {need for tool in risky for need in tool.needs}

    async def _ask(self, name: str, arguments: Json, asked: Grants) -> bool:
        await self._screen.keyboard.pause_in_typing()
        with self._screen.paused():
            what = "run commands" if Capability.SHELL in asked else "delete"
            self._screen.note(f"{name} wants to {what}:", "bold")
            for key, value in arguments.items():
                shown = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                self._screen.note(f"  {key}: {shown}", "")
            answer = await self._answer()
        if answer == "always":
            self._approved |= asked
        return answer != "no"

    async def _answer(self) -> str:
        keyboard, keys = self._screen.keyboard, KeyBindings()
        keys.add("escape", eager=True)(lambda event: event.app.exit(exception=KeyboardInterrupt))
        session: PromptSession[str] = PromptSession(
            "Allow? [o]nce, [a]lways, [n]o: ", key_bindings=keys
        )

        def set_aside_what_came_before(_: object) -> None:
            session.app.after_render -= set_aside_what_came_before
            keyboard.drain()

        while True:
            session.app.after_render += set_aside_what_came_before
            try:
                typed = await session.prompt_async(handle_sigint=False)
            except (KeyboardInterrupt, EOFError):
                keyboard.draft += session.default_buffer.text
                self._interrupt()
                # The stop must land here, or the turn would first take in what is queued.
                await asyncio.sleep(0)
                return "no"
            word = typed.strip().lower()
            if (answer := _ANSWERS.get(word, word)) in _ANSWERS.values():
                return answer
            if word:
                keyboard.queue(typed)
                self._screen.note(f"That is no answer, so it is queued: {keyboard.queued[-1]}")


def _deletes(patch: str) -> bool:
    try:
        return any(file.new is None for file in parse_patch(patch))
    except GangerError:
        return False
