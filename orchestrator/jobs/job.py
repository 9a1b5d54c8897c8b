"""What a run does."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from orchestrator.config.loading import load_settings
from orchestrator.config.settings import Settings
from orchestrator.journal.result import Result
from policies.frozen import Frozen

if TYPE_CHECKING:
    from orchestrator.current_run import Run


class Job(Frozen):
    """Its fields are its arguments, which the journal keeps so that `resume` can rebuild it.

    Progress belongs in events, or in a `run.service`.
    """

    kind: ClassVar[str]
    """The name under which it is stored, and listed in `job_registry.py`."""
    result_type: ClassVar[type[Result]] = Result
    interactive: ClassVar[bool] = False
    """Whether the job draws on the terminal and handles Ctrl-C itself."""

    @property
    def title(self) -> str:
        raise NotImplementedError

    def load_settings(self, flags: Mapping[str, Any]) -> Settings:
        return load_settings(flags)

    async def perform(self, run: "Run") -> None:
        """Do the work. When `run.resumed`, skip what the journal shows as finished."""
        raise NotImplementedError

    def result(self, run: "Run", base: Result) -> Result:
        """Complete `base`. It is called after an abort or a failure too, as `base.status` tells."""
        return base

    async def conclude(self, run: "Run", result: Result) -> None:
        """Act on the final result, once it is recorded."""

    def as_text(self, result: Result) -> str:
        """The result for a model to read."""
        return result.answer

    def present(self, result: Result) -> None:
        """Print the result for a person."""
        from orchestrator.displays.answers import print_answer

        print_answer(result)
