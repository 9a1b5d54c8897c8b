"""Every setting, with its default."""

import os
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, SecretStr

from policies.capabilities import Grants, parse_grants
from policies.limits import MAX_STEPS, MIN_WINDOW
from policies.options.chat import ChatOptions
from policies.options.crew import CrewOptions
from policies.options.duration import Duration
from policies.options.fix import FixOptions
from policies.options.mcp import McpOptions
from policies.options.models import BaseUrl, ModelOptions
from policies.options.review import ReviewOptions
from policies.options.section import Harmless
from policies.options.tools import ToolOptions
from policies.secrets import without_secrets


def _words(value: object) -> object:
    return [value] if isinstance(value, str) else value


Words = Annotated[tuple[str, ...], BeforeValidator(_words)]


class Config(ToolOptions):
    """The keys of a config file."""

    base_url: BaseUrl | None = None
    model: str | None = None
    api_key: SecretStr | None = None
    """The key of the server at `base_url`."""
    context_window: Annotated[int | None, Field(ge=MIN_WINDOW)] = None
    tool_mode: Annotated[Literal["auto", "native", "constrained", "text"], Harmless] = "auto"
    toolset: Annotated[Literal["auto", "lean", "full"], Harmless] = "auto"
    guidance: Annotated[Literal["auto", "guided", "free"], Harmless] = "auto"
    thinking: Annotated[Literal["auto", "on", "off"], Harmless] = "auto"
    max_reply_tokens: Annotated[int | None, Field(ge=1), Harmless] = None
    allow: Words = ()
    max_steps: Annotated[int | None, Field(ge=1, le=MAX_STEPS), Harmless] = None
    parallel: Annotated[int | None, Field(ge=1, le=1_000), Harmless] = None
    max_time: Annotated[Duration | None, Harmless] = None
    max_tokens: Annotated[int | None, Field(ge=1), Harmless] = None
    max_cost: Annotated[float | None, Field(gt=0), Harmless] = None
    stall_timeout: Annotated[Duration, Harmless] = 120
    cluster: str | None = None
    roots: Words = ()
    """Folders besides the workspace that `set_workspace` may move into."""
    trusted: Words = ()
    """Folders whose repositories' config counts in full."""
    models: ModelOptions = Field(default_factory=ModelOptions)
    crew: CrewOptions = Field(default_factory=CrewOptions)
    chat: ChatOptions = Field(default_factory=ChatOptions)
    fix: FixOptions = Field(default_factory=FixOptions)
    review: ReviewOptions = Field(default_factory=ReviewOptions)
    mcp: McpOptions = Field(default_factory=McpOptions)


class Settings(Config):
    """The config of one run, with all sources merged."""

    workspace: Path
    home: Path
    trust: bool = False
    """Whether the user trusts the workspace's own files."""
    openai_api_key: SecretStr | None = None
    anthropic_api_key: SecretStr | None = None
    notices: tuple[str, ...] = ()
    """What the user should be told about how the config was read."""

    @property
    def grants(self) -> Grants:
        return parse_grants(self.allow)

    @property
    def tool_options(self) -> ToolOptions:
        return ToolOptions(**{name: getattr(self, name) for name in ToolOptions.model_fields})

    def user_environment(self) -> dict[str, str]:
        origin = {"GANGER_ORIGIN": str(self.workspace)}
        return without_secrets(os.environ, keep=self.shell.pass_env) | origin
