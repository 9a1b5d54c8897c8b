"""What the crew records."""

from workers.files.wording import counted
from workers.protocol.events import Event, Notice
from workers.protocol.reports import Report


class AgentQueued(Event):
    kind = "agent_queued"
    role: str
    task: str


class AgentStarted(Event):
    kind = "agent_started"
    pid: int
    node: str

    def line(self) -> str:
        return f"{self.agent}: started as process {self.pid}"


class AgentFinished(Event):
    kind = "agent_finished"
    report: Report

    def line(self) -> str:
        return self.report.heading()


class PatchApplied(Event):
    kind = "patch_applied"
    paths: tuple[str, ...]

    def line(self) -> str:
        return f"{self.agent}: changed {counted(len(self.paths), 'file')}"


class PatchKept(Notice):
    """A worker's change that was not applied."""

    kind = "patch_kept"
    file: str
