"""One sub-agent for a supervisor that is not ours, such as an MCP host's model."""

import contextlib

from pydantic import PrivateAttr

from orchestrator.conversation.delegations import Delegations
from orchestrator.crew.delegating import mention_stranded_patches
from orchestrator.crew.events import PatchKept
from orchestrator.runs.job import Job
from orchestrator.runs.result import Result
from orchestrator.runs.run import Run
from orchestrator.tools.desk import open_desk
from policies.limits import MAX_OUTPUT_CHARS
from workers.toolkit.factory import Output


class Delegate(Job):
    kind = "delegate"
    role: str
    task: str
    agent: str
    trail: str
    """The run whose `undo_last_edit` can take the agent's change back."""
    _output: Output | None = PrivateAttr(default=None)

    @property
    def title(self) -> str:
        return self.task

    async def perform(self, run: Run) -> None:
        mention_stranded_patches(run)
        if done := [one for one in run.crew.results() if one.status == "done"]:
            unapplied = (one.text for one in run.journal.events(run.id, PatchKept))
            self._output = Output("\n".join([done[-1].report, *unapplied]))
            return
        desk = open_desk(run, run.settings.grants, MAX_OUTPUT_CHARS)
        desk.files.run = self.trail
        delegations = run.service(Delegations)
        async with contextlib.aclosing(desk.files):
            assignment = delegations.assign(self.role, self.task, desk)
            self._output = await delegations.run(assignment, desk, self.agent)

    def result(self, run: Run, base: Result) -> Result:
        if base.status != "done":
            return base
        text = self._output.text if self._output else ""
        if not base.agents:
            return base.model_copy(update={"status": "failed", "error": text})
        return base.model_copy(update={"status": base.agents[-1].status, "answer": text})


JOB = Delegate
