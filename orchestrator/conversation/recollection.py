"""A conversation rebuilt from the journal, wherever it was cut off."""

from collections import deque
from itertools import takewhile

from orchestrator.conversation.compaction import Conversation
from orchestrator.current_run import Run
from orchestrator.journal.events import (
    AgentFinished,
    Compacted,
    ModelReplied,
    PatchApplied,
    PatchKept,
    ReportAwaited,
    ReportDelivered,
    TurnStarted,
)
from policies.roles import WORKER
from workers.agent.sight import Sight
from workers.protocol.events import SUPERVISOR_ID, MessageAdded, ToolFinished
from workers.protocol.messages import Message
from workers.protocol.reports import Report

_INTERRUPTED = "Interrupted. It may or may not have taken effect: check before you repeat it."


def restore(conversation: Conversation, sight: Sight, run: Run) -> None:
    last = next(iter(deque(run.journal.stored(run.id, kind=Compacted.kind), maxlen=1)), None)
    if last is not None:
        compacted = Compacted.model_validate_json(last.body)
        conversation.summary, conversation.messages = compacted.summary, list(compacted.messages)
    for stored in run.journal.stored(run.id, last.number if last else 0, MessageAdded.kind):
        added = MessageAdded.model_validate_json(stored.body)
        if added.agent == SUPERVISOR_ID:
            conversation.messages.append(added.message)
    for event in run.journal.events(run.id, TurnStarted, Compacted):
        if isinstance(event, TurnStarted):
            conversation.request = event.request
        elif isinstance(event, Compacted) and event.cleared:
            conversation.request = ""
    for finished in run.journal.events(run.id, ToolFinished):
        if finished.agent == SUPERVISOR_ID:
            sight.add(finished.seen)
    _answer_open_calls(conversation, run)


def owed_reports(run: Run) -> dict[str, Report | None]:
    """Agents whose report the conversation never got, with that report if it exists."""
    events = run.journal.events
    owed = {one.agent for one in events(run.id, ReportAwaited)}
    owed -= {one.agent for one in events(run.id, ReportDelivered)}
    fates = {one.agent: one.text for one in events(run.id, PatchKept)}
    for applied in events(run.id, PatchApplied):
        fates[applied.agent] = f"Its change was applied to {', '.join(applied.paths)}."
    reports: dict[str, Report | None] = dict.fromkeys(sorted(owed))
    for report in (one.report for one in events(run.id, AgentFinished) if one.agent in owed):
        unapplied = "No change of its was applied." if report.role == WORKER.name else None
        notes = filter(None, [report.error, fates.get(report.agent, unapplied)])
        reports[report.agent] = report.model_copy(update={"error": " ".join(notes) or None})
    return reports


def _answer_open_calls(conversation: Conversation, run: Run) -> None:
    results = list(takewhile(lambda one: one.role == "tool", reversed(conversation.messages)))
    asking = conversation.messages[-len(results) - 1 :][:1]
    open_calls = [call for message in asking for call in message.calls[len(results) :]]
    if not open_calls:
        return
    # Results are added once a whole batch is done, so sub-agents of it may well have finished.
    began = max(
        one.at for one in run.journal.events(run.id, ModelReplied) if one.agent == SUPERVISOR_ID
    )
    finished = {
        one.report.task: one.agent
        for one in run.journal.events(run.id, AgentFinished)
        if one.at >= began
    }
    for call in open_calls:
        if agent := finished.pop(str(call.arguments.get("task")), None):
            run.emit(ReportAwaited(agent=agent))
        text = f"The report of {agent} follows." if agent else _INTERRUPTED
        conversation.add(Message(role="tool", text=text, answers=call, ok=bool(agent)))
