"""What the crew, the gate and the conversation record. Agents and jobs add their own."""

from workers.protocol.events import Event, Notice
from workers.protocol.messages import Message, Usage
from workers.protocol.reports import Outcome, Report
from workers.text.wording import counted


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


class SnapshotSent(Event):
    kind = "snapshot_sent"
    node: str
    objects: int
    size: int
    """In bytes."""

    def line(self) -> str:
        return f"Sent {self.size / 1024:,.0f} KiB of the workspace to {self.node}"


class ModelReplied(Event):
    kind = "model_replied"
    model: str
    usage: Usage
    seconds: float
    whole: bool = True
    """False for a reply that broke off, whose usage is an estimate."""


class ModelRetried(Event):
    kind = "model_retried"
    reason: str
    wait: float

    def line(self) -> str:
        return f"{self.agent}: retrying in {self.wait:.1f} s. {self.reason}"


class TurnStarted(Event):
    kind = "turn_started"
    request: str


class TurnFinished(Event):
    kind = "turn_finished"
    outcome: Outcome


class Compacted(Event):
    kind = "compacted"
    summarised: int
    """How many messages the summary replaced."""
    shed: int
    """How many tool results lost their text."""
    tokens_before: int
    tokens_after: int
    summary: str
    messages: tuple[Message, ...]
    """The whole conversation afterwards, from which a resume starts."""
    cleared: bool = False
    """Whether the user had it forgotten, with no summary."""

    def line(self) -> str:
        if self.cleared:
            return "The conversation is cleared."
        return (
            f"Compacted {self.summarised + self.shed} messages: "
            f"{self.tokens_before:,} → {self.tokens_after:,} tokens"
        )


class ReportAwaited(Event):
    """`agent` runs in the background, so its report is owed to the conversation."""

    kind = "report_awaited"


class ReportDelivered(Event):
    kind = "report_delivered"
