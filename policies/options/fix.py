"""The `[fix]` table: verify until green."""

from typing import Annotated, Literal

from pydantic import Field

from policies.options.section import Harmless, Section

MAX_ROUNDS = 10_000
MAX_ATTEMPTS = 16


class FixOptions(Section):
    max_rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] = 50
    """Rounds after which the run stops, green or not."""
    attempts: Annotated[int, Field(ge=1, le=MAX_ATTEMPTS)] = 1
    """Workers that try each round at once."""
    stall_rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] = 8
    """Rounds in a row without progress, after which the run stops."""
    strategy: Annotated[Literal["auto", "tools", "rewrite", "search"], Harmless] = "auto"
    """Whether workers use tools, return code or try small edits. `auto` goes by the guidance."""
    search_seconds: Annotated[float, Field(ge=0, le=86_400)] = 90
    """For each search among small edits. 0 means none."""
    protect: Annotated[tuple[str, ...], Harmless] = ()
    """Globs that are protected on top of the built-in ones."""
    unprotect: tuple[str, ...] = ()
    """Globs that workers may change although they would be protected."""
    server_wait: Annotated[float, Field(ge=0, le=86_400), Harmless] = 900
    """Seconds to wait for a model server that has gone away."""
    keep_awake: Annotated[bool, Harmless] = True
    """Keep the machine from sleeping, where the system allows."""
    notify: str = ""
    """A shell command to run at the end."""
