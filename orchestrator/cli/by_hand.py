"""`ganger tool`: one call, by hand."""

import asyncio
import json

from orchestrator.cli.flags import RunFlags
from orchestrator.config.loading import load_settings
from orchestrator.config.settings import Settings
from orchestrator.displays.output import print_error, print_json
from orchestrator.displays.safe_text import printable
from orchestrator.jobs.standing import standing_context
from orchestrator.toolkit.context import hold_tools, tools_of
from orchestrator.toolkit.lending import server_tools
from policies.capabilities import GRANTABLE
from policies.errors import UsageError, did_you_mean
from policies.options.mcp import TOOL_PREFIX
from policies.roles import OPERATOR
from workers.agent.hooks import hooked
from workers.protocol.messages import Json, ToolResult
from workers.toolkit.calling import refusal


def call_by_hand(name: str, arguments: str, flags: RunFlags) -> int:
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The arguments are not valid JSON: {error}.") from None
    if not isinstance(parsed, dict):
        raise UsageError('The arguments must be one JSON object, such as {"path": "README.md"}.')
    result = asyncio.run(_call(name, parsed, load_settings(flags.settings())))
    if flags.json:
        outcome = (
            {"data": result.data} if result.ok else {"error": result.text, "data": result.data}
        )
        print_json({"success": result.ok, **outcome, "text": result.text})
    elif result.ok or "\n" in result.text:
        print(printable(result.text))
    else:
        print_error(result.text)
    return 0 if result.ok else 1


async def _call(name: str, arguments: Json, settings: Settings) -> ToolResult:
    async with standing_context(settings) as context:
        if name.startswith(TOOL_PREFIX):
            offered = await server_tools(context, [name])
        else:
            offered = hold_tools(context, OPERATOR, lean=False, only={name})
        for held in offered:
            if held.spec.name.lower() == name.lower():
                return await hooked(held, context.files).invoke(arguments)
    everything = {one.name: one for one in tools_of(OPERATOR, GRANTABLE, lean=False)}
    if name not in everything:
        return refusal(f"There is no tool {name!r}.{did_you_mean(name, everything)}")
    return refusal(f"{name} is off. Pass --allow {','.join(sorted(everything[name].needs))}.")
