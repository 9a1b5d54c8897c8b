"""Writes docs/tools.md from the tool definitions: `python -m tests.support.tools_page`."""

import json

from orchestrator.toolkit.context import IN_SUPERVISOR, runs_in_supervisor, tools_of
from policies.capabilities import GRANTABLE, Capability
from policies.roles import SUB_AGENT_ROLES, SUPERVISOR
from tests.support.workspace import PROJECT
from workers.toolkit.catalogue import BESIDE_FILES, load_tools

PAGE = PROJECT / "docs/tools.md"
COMMAND = "python -m tests.support.tools_page"
INTRODUCTION = f"""# Tools

<!-- Generated from the tool definitions by `{COMMAND}`. Do not edit. -->

Each section is a [grant](commands.md#grants). `read` is always on, a reviewer has `findings`
and `git`, and the rest need `--allow NAME`. `ganger tools` lists what your grants give, and
`ganger tool NAME 'JSON'` calls one by hand. [Packs](packs.md) has their limits and settings.

| Column | Meaning |
|---|---|
| Arguments | Required, unless marked optional or given a default |
| Description | What the model reads |
| Effect | `reads` changes nothing, `changes` does, and `destroys` can lose data |
| Runs | Beside the agent's files, or in the supervisor process |
| Roles | [Built-in roles](roles.md) that get it once granted; **bold** if in their lean set too |

MCP hosts and `ganger tool` get every granted tool.
"""


def every_tool():
    everything = frozenset(Capability)
    return load_tools(BESIDE_FILES, everything) + load_tools(IN_SUPERVISOR, everything)


def render():
    holders = {
        role.name: (tools_of(role, GRANTABLE, lean=False), tools_of(role, GRANTABLE, lean=True))
        for role in (SUPERVISOR, *SUB_AGENT_ROLES.values())
    }
    lines = [INTRODUCTION]
    for capability in Capability:
        family = [tool for tool in every_tool() if tool.capability is capability]
        lines.append(f"## `{capability}`\n")
        if family:
            lines.append("| Tool | Arguments | Description | Effect | Runs | Roles |")
            lines.append("|---|---|---|---|---|---|")
            lines += [_row(tool, holders) for tool in sorted(family, key=lambda one: one.name)]
        else:
            lines.append("Adds no tool. It widens what other tools may reach.")
        lines.append("")
    return "\n".join(lines)


def _row(tool, holders):
    roles = [
        f"**{name}**" if tool in lean else name
        for name, (full, lean) in holders.items()
        if tool in full
    ]
    also = "".join(f" Also needs `{one}`." for one in sorted(tool.needs - {tool.capability}))
    cells = [
        f"`{tool.name}`",
        "<br>".join(_argument(tool, name) for name in tool.arguments.model_fields),
        tool.description.replace("<", "&lt;").replace("*", "\\*") + also,
        tool.effect,
        "supervisor" if runs_in_supervisor(tool) else "files",
        ", ".join(roles),
    ]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _argument(tool, name):
    field = tool.arguments.model_fields[name]
    text = f"`{name}`: {_type(tool.spec.parameters['properties'][name])}"
    if field.is_required():
        return text
    if field.default in (None, "", (), []):
        return f"{text}, optional"
    return f"{text} = `{json.dumps(field.default)}`"


def _type(schema):
    if "enum" in schema:
        return " / ".join(f"`{value}`" for value in schema["enum"])
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    if "properties" in schema:
        return "{" + ", ".join(schema["properties"]) + "}"
    return schema.get("type", "any")


if __name__ == "__main__":
    PAGE.parent.mkdir(exist_ok=True)
    PAGE.write_text(render(), encoding="utf-8")
