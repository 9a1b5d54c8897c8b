"""The slash commands. Each docstring is its line in /help."""

from collections.abc import Awaitable, Callable

from orchestrator.chat.errands import JobFlags, run_job
from orchestrator.chat.screen import Screen
from orchestrator.conversation.supervisor import Supervisor
from orchestrator.tools.read.checklist import checklist_text
from policies.capabilities import parse_grants
from policies.errors import UsageError
from policies.roles import SUPERVISOR
from workers.editing.editor import Editor
from workers.editing.history import unified_diff
from workers.processes.threads import in_thread
from workers.protocol.messages import Message


async def explore(supervisor: Supervisor, screen: Screen, questions: str) -> None:
    """Answer questions about the code, one to a line, in parallel."""
    from orchestrator.jobs.explore.job import Explore

    if not questions:
        raise UsageError("Ask something, such as: /explore Where are retries counted?")
    job = Explore(questions=tuple(filter(str.strip, questions.splitlines())))
    await run_job(supervisor, screen, job, f"/explore {questions}")


async def fix(supervisor: Supervisor, screen: Screen, goal: str) -> None:
    """Make the checks pass, or meet the goal given, on a branch of its own."""
    from orchestrator.jobs.fix.job import Fix

    await run_job(supervisor, screen, Fix(goal=goal), f"/fix {goal}".strip())


async def review(supervisor: Supervisor, screen: Screen, base: str) -> None:
    """Review the uncommitted changes, or those since the git ref given."""
    from orchestrator.jobs.review.input.selection import Selection
    from orchestrator.jobs.review.job import Review

    root = supervisor.context.files.root
    selection = Selection(root, screen.note, base=base or None, follows_ci=False)
    job = Review(change=await in_thread(selection.find))
    await run_job(supervisor, screen, job, f"/review {base}".strip())


async def clear(supervisor: Supervisor, _screen: Screen, _: str) -> None:
    """Forget the conversation. Edits, grants and the checklist stay."""
    supervisor.clear()


async def compact(supervisor: Supervisor, screen: Screen, _: str) -> None:
    """Summarise the conversation now."""
    if not await supervisor.conversation.compact_now(supervisor.tools.specs):
        screen.note("Nothing was compacted.")


async def tasks(supervisor: Supervisor, screen: Screen, _: str) -> None:
    """Show the checklist and the sub-agents in the background."""
    screen.note(checklist_text(supervisor.run) or "The checklist is empty.", "")
    for agent, (task, report) in supervisor.delegations.background.items():
        screen.note(f"{agent} ({'finished' if report.done() else 'running'}): {task}", "")


async def diff(supervisor: Supervisor, screen: Screen, _: str) -> None:
    """Show what this conversation's edits have changed."""
    trail = supervisor.context.files.service(Editor).trail
    if changes := await in_thread(lambda: unified_diff(trail)):
        screen.diff(changes)
    else:
        screen.note("Nothing has been changed.")


async def undo(supervisor: Supervisor, screen: Screen, _: str) -> None:
    """Take back the last edit."""
    step = await in_thread(supervisor.context.files.service(Editor).undo)
    undone = f"{step.label} ({', '.join(step.paths)})"
    supervisor.conversation.add(Message(role="user", text=f"I undid your {undone}."))
    screen.note(f"Undid {undone}.")


async def tools(supervisor: Supervisor, screen: Screen, _: str) -> None:
    """List the supervisor's tools."""
    screen.note(", ".join(supervisor.tools.held), "")


async def allow(supervisor: Supervisor, screen: Screen, words: str) -> None:
    """Grant capabilities, such as /allow write,shell."""
    await supervisor.grant(parse_grants(words.split()))
    screen.note(f"Granted: {', '.join(sorted(supervisor.context.files.grants))}")


async def model(supervisor: Supervisor, screen: Screen, name: str) -> None:
    """Show the model, or switch to the one named."""
    if name:
        await supervisor.run.gate.switch(name)
        supervisor.run.service(JobFlags).values["model"] = name
        await supervisor.equip()
    profile = await supervisor.run.gate.profile(SUPERVISOR)
    screen.note(f"{profile.name}, with a window of {profile.window:,} tokens", "")


async def cost(supervisor: Supervisor, screen: Screen, _: str) -> None:
    """Show the tokens and money spent."""
    usage = supervisor.run.budget.usage
    money = "price unknown" if usage.cost is None else f"${usage.cost:.4f}"
    screen.note(
        f"{usage.requests:,} requests, {usage.input_tokens:,} tokens in "
        f"({usage.cached_tokens:,} cached), {usage.output_tokens:,} out, {money}",
        "",
    )


async def help(_supervisor: Supervisor, screen: Screen, _: str) -> None:
    """Show this list."""
    for name, command in COMMANDS.items():
        screen.note(f"{name:<9} {command.__doc__}", "")
    screen.note("Alt-Enter or a final \\ starts a new line, and @ completes a file's name.")
    screen.note("!COMMAND runs your own command, and tells the model its output.")
    screen.note("During a turn, Enter queues a message and Esc stops. Ctrl-D or /exit leaves.")


COMMANDS: dict[str, Callable[[Supervisor, Screen, str], Awaitable[None]]] = {
    f"/{command.__name__}": command
    for command in (
        explore,
        fix,
        review,
        clear,
        compact,
        tasks,
        diff,
        undo,
        tools,
        allow,
        model,
        cost,
        help,
    )
}
ONLY_SHOW = frozenset({"/tasks", "/diff", "/tools", "/cost", "/help"})
TAKE_NO_WORDS = ONLY_SHOW | {"/clear", "/compact", "/undo"}
