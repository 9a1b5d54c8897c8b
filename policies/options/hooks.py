"""The `[hooks]` table: the user's own commands, around tool calls and after a run."""

from typing import Annotated

from pydantic import Field, StringConstraints, ValidationInfo, field_validator

from policies.options.section import Section

HOOK_FORMAT = 1


class Hook(Section):
    command: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    """A shell command. It gets the event as JSON on its input."""
    timeout: Annotated[float, Field(gt=0, le=3_600)] = 60
    """Seconds."""


class ToolHook(Hook):
    match: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] = "*"
    """A glob over tool names, such as `{edit,write}_file`."""


class HookOptions(Section):
    before_tool: tuple[ToolHook, ...] = ()
    """Any exit code but 0 refuses the call."""
    after_tool: tuple[ToolHook, ...] = ()
    """With exit code 2, the model is given its standard error."""
    run_finished: tuple[Hook, ...] = ()
    """It is given the run's result."""

    @field_validator("*", mode="before")
    @classmethod
    def _is_a_list(cls, hooks: object, about: ValidationInfo) -> object:
        if not isinstance(hooks, list | tuple):
            raise ValueError(
                f"write each hook under [[hooks.{about.field_name}]], with two brackets"
            )
        return hooks
