from orchestrator.cli.flags import NO_FLAGS, ToolFlags


def tools(*, role: str | None = None, mcp: bool = False, flags: ToolFlags = NO_FLAGS) -> None:
    """List the tools that the grants give.

    Args:
        role: Only those of this role, built-in or custom, or of `supervisor`.
        mcp: Start every MCP server that is set up, and add its tools.
    """
    from orchestrator.cli.tool_list import list_tools

    list_tools(role, flags, servers=mcp)
