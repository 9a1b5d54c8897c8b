"""`chat`: the supervisor, turn after turn, with a person at the terminal."""

import sys
from collections.abc import Mapping
from typing import Any

from orchestrator.config.settings import Settings
from orchestrator.current_run import Run
from orchestrator.jobs.job import Job
from orchestrator.journal.events import TurnFinished
from orchestrator.journal.result import Result
from policies.capabilities import parse_grants
from policies.errors import UsageError


class Chat(Job):
    kind = "chat"
    interactive = True

    @property
    def title(self) -> str:
        return "Conversation"

    def load_settings(self, flags: Mapping[str, Any]) -> Settings:
        if not (sys.stdin.isatty() and sys.stdout.isatty()):
            raise UsageError("The chat needs a terminal. In a script, use `ganger run TASK`.")
        return super().load_settings(flags)

    async def perform(self, run: Run) -> None:
        from orchestrator.chat.dialogue import Dialogue
        from orchestrator.chat.errands import JobFlags

        by_flag = run.service(JobFlags).values.get("allow", [])
        await Dialogue(run, parse_grants(by_flag)).hold()

    def result(self, run: Run, base: Result) -> Result:
        answer = ""
        for finished in run.journal.events(run.id, TurnFinished):
            answer = finished.outcome.text
        return base.model_copy(update={"answer": answer})

    def present(self, result: Result) -> None:
        if result.usage.requests:
            print(f"To go on: ganger resume {result.run}")
            print(f"To read it: ganger show {result.run} --agent supervisor")
