"""The `[mcp]` table: other programs' MCP servers, and the roles that get their tools."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from policies.options.duration import Duration
from policies.options.section import Section

TOOL_PREFIX = "mcp__"


def tool_name(server: str, tool: str = "") -> str:
    """What a server's tool is called here, in the characters that every model API accepts."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", TOOL_PREFIX + "__".join(filter(None, (server, tool))))


def covers(pattern: str, name: str) -> bool:
    """Whether `mcp__SERVER`, `mcp__SERVER__*` or a tool's whole name stands for `name`."""
    pattern, name = pattern.lower().removesuffix("__*"), name.lower()
    return name == pattern or name.startswith(f"{pattern}__")


def _pattern(written: str) -> str:
    bare = written.strip().lower().removeprefix(TOOL_PREFIX).removesuffix("__*")
    if not bare:
        raise ValueError("name a server, or SERVER__TOOL")
    return tool_name(bare)


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _lower_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {str(key).lower(): one for key, one in value.items()}


class McpServer(Section):
    """An MCP server: a `command` to start, or a `url` to reach."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    command: str = ""
    args: tuple[str, ...] = ()
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    cwd: str = ""
    url: str = ""
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    type: Literal["stdio", "http", "streamable-http", "sse"] | None = None
    disabled: bool = False

    @model_validator(mode="before")
    @classmethod
    def _in_any_case(cls, value: object) -> object:
        return _lower_keys(value)

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        return self


Patterns = Annotated[tuple[Annotated[str, AfterValidator(_pattern)], ...], BeforeValidator(_listed)]


class McpOptions(Section):
    servers: dict[str, McpServer] = Field(default_factory=dict)
    files: Annotated[tuple[str, ...], BeforeValidator(_listed)] = ()
    """Further JSON files with `mcpServers` in them."""
    roles: Annotated[dict[str, Patterns], BeforeValidator(_lower_keys)] = Field(
        default_factory=dict
    )
    """By role: the servers, or single tools as `SERVER__TOOL`, that it gets."""
    start_timeout: Duration = 30
    """Seconds that a server may take to start."""
    call_timeout: Duration = 60
    """Seconds that one call may take."""
