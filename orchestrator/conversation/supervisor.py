"""The supervisor as an agent: the one loop, with its own tools and no step ceiling."""

import asyncio
from collections.abc import Callable, Sequence

from orchestrator.conversation.brief import WorkspaceBrief, habits
from orchestrator.conversation.compaction import Conversation
from orchestrator.conversation.recollection import owed_reports, restore
from orchestrator.conversation.summaries import summarise
from orchestrator.current_run import Run
from orchestrator.delegation.delegations import Delegations
from orchestrator.delegation.patches import mention_stranded_patches
from orchestrator.journal.events import TurnFinished, TurnStarted
from orchestrator.models.gate import SUMMARISER
from orchestrator.toolkit.context import hold_tools, open_context
from orchestrator.toolkit.lending import guest_tools
from orchestrator.toolkit.skills import Skills
from orchestrator.tools.read.checklist import checklist_text
from policies.capabilities import GRANTABLE, Capability, Grants
from policies.limits import cut, output_chars
from policies.roles import ROAMING_SUPERVISOR, SUPERVISOR
from workers.agent.citations import check_citations
from workers.agent.coaching import Coach, offered_paths
from workers.agent.hooks import hooked
from workers.agent.loop import Guide, Loop
from workers.agent.transcript import Transcript
from workers.editing.editor import Editor
from workers.editing.history import net_changes
from workers.processes.threads import in_thread
from workers.protocol.events import SUPERVISOR_ID
from workers.protocol.messages import Message, Request
from workers.protocol.profile import ModelProfile
from workers.protocol.reports import Outcome
from workers.toolkit.toolset import HeldTool, ToolSet

# Importing Ray would hold up the first request, so it starts once that is on its way.
_RAY_DELAY_SECONDS = 0.1


class Supervisor(Guide):
    def __init__(self, run: Run) -> None:
        _check_sandbox(run, run.settings.grants)
        self.run = run
        self.context = open_context(run, run.settings.grants, 0)
        self.delegations = run.service(Delegations)
        self.conversation = Conversation(run.settings.chat, self, run.emit)
        self.tools = ToolSet([], SUPERVISOR_ID, run.emit)
        self.attended = False
        """Whether a person is there, who can go on talking while sub-agents work."""
        self.on_text: Callable[[str], None] | None = None
        self.guard: Callable[[HeldTool], HeldTool] = lambda tool: tool
        self.interjections: Callable[[], list[str]] = list
        """What the user has said since the last step."""
        self._coach = Coach(ModelProfile())
        self._brief = WorkspaceBrief(self.context) if run.settings.chat.brief else None
        self._warming: asyncio.TimerHandle | None = None

    async def open(self) -> None:
        """Start the conversation, or take it up from the journal."""
        if self.run.resumed:
            mention_stranded_patches(self.run)
            restore(self.conversation, self.context.sight, self.run)
        await self.equip()
        if self.run.resumed:
            self.delegations.take_over(owed_reports(self.run))

    async def equip(self) -> None:
        """Fit the tools and the prompt to the model and the grants."""
        profile = await self.run.gate.profile(SUPERVISOR)
        self.conversation.window = profile.window
        self._coach, self.coaches = Coach(profile), profile.guided
        self.adapt(self.conversation)
        role = ROAMING_SUPERVISOR if self.run.settings.roots else SUPERVISOR
        held = [
            self.delegations.advertised(tool, self.context.files.grants, background=self.attended)
            for tool in hold_tools(self.context, role, lean=profile.lean)
        ]
        held += await guest_tools(self.context, role)
        files = self.context.files
        held += self.run.service(Skills).held(profile.window, files.output_chars)
        guarded = (hooked(self.guard(tool), files) for tool in held)
        self.tools = ToolSet(guarded, SUPERVISOR_ID, self.run.emit)
        advice = habits(self.tools.held) if self._brief else ""
        if self.run.settings.tool_mode != "text":
            advice = f"{advice} {self._coach.how_to_delegate}".strip()
        if self.attended and (off := ", ".join(sorted(GRANTABLE - files.grants))):
            advice = f"{advice} Off until the user types /allow NAME, so ask for it: {off}.".strip()
        system = Message(role="system", text=f"{SUPERVISOR.instructions} {advice}".strip())
        if self.conversation.messages:
            self.conversation.messages[0] = system
        else:
            self.conversation.add(system)

    async def grant(self, grants: Grants) -> None:
        _check_sandbox(self.run, grants)
        if grants - self.context.files.grants:
            # A sandbox is built for the grants of its time.
            await self.context.files.aclose()
            self.context.files.grants |= grants
        await self.equip()

    def clear(self) -> None:
        self.conversation.clear(self.tools.specs)
        self._brief = self._brief and WorkspaceBrief(self.context)

    async def turn(self, request: str) -> Outcome:
        self.conversation.check_fits(request, self.tools.specs)
        self.run.emit(TurnStarted(request=request))
        self._deliver_reports()
        news = await self._brief.news() if self._brief else ""
        self.conversation.request = request
        self.conversation.add(
            Message(role="user", text=f"{news}\n\n{request}" if news else request)
        )
        return await self.carry_on()

    async def carry_on(self) -> Outcome:
        """Run the loop from the conversation's last message."""
        model = self.run.gate.model(SUPERVISOR_ID, SUPERVISOR, self.on_text)
        sight = self.context.sight
        outcome = await Loop(model, self.tools, self.conversation, sight, guide=self).run()
        cited = await in_thread(lambda: check_citations(outcome.text, sight, self.context.files))
        outcome = outcome.model_copy(update={"citations": cited})
        self.run.emit(TurnFinished(outcome=outcome))
        return outcome

    async def prepare(self) -> None:
        now, then = await self.run.gate.profile(SUPERVISOR), self._coach.profile
        if (now.guided, now.native_tools) != (then.guided, then.native_tools):
            await self.equip()
        self._deliver_reports()
        for text in self.interjections():
            self.conversation.request += f"\n\n{text}"
            self.conversation.add(Message(role="user", text=text))
        # The embedded model needs every core while it writes.
        if self._warming is None and not (self.run.settings.model or "").startswith("embedded"):
            loop = asyncio.get_running_loop()
            self._warming = loop.call_later(_RAY_DELAY_SECONDS, self.run.crew.warm_up)

    async def shape(self, request: Request) -> Request:
        native = self._coach.profile.native_tools
        paths = () if native else await in_thread(lambda: offered_paths(self.context.files))
        changes = {"paths": paths, "made_for_native_tools": native}
        return self._coach.steer(request.model_copy(update=changes))

    def adapt(self, transcript: Transcript) -> bool:
        most = self._coach.output_chars
        self.context.files.output_chars = min(most, output_chars(transcript.window))
        self.delegations.window = transcript.window
        return False

    async def object_to(self, answer: str) -> str | None:
        if self.attended or not self.delegations.background:
            return None
        await self.delegations.wait()
        return "Your sub-agents have finished. Read their reports, then answer."

    async def summarise(self, summary: str, messages: Sequence[Message], tokens: int) -> str:
        gate = self.run.gate
        window = (await gate.profile(SUMMARISER)).window
        return await summarise(
            gate.model("summariser", SUMMARISER), window, summary, messages, tokens
        )

    async def pinned(self) -> str:
        changed = net_changes(self.context.files.service(Editor).trail.steps())
        running = self.delegations.background.items()
        facts = {
            "Checklist": checklist_text(self.run),
            "Files changed": ", ".join(f"{one.path} ({one.kind})" for one in changed),
            "Sub-agents whose reports will follow": "\n".join(
                f"{agent}: {cut(task, 150)}" for agent, (task, _) in running
            ),
        }
        limit = self.context.files.output_chars // 3
        brief = await self._brief.whole(without=facts) if self._brief else ""
        carried = (f"{name}:\n{cut(fact, limit)}" for name, fact in facts.items() if fact)
        return "\n".join(filter(None, [brief, *carried]))

    async def aclose(self) -> None:
        if self._warming is not None:
            self._warming.cancel()
        await self.context.files.aclose()

    def _deliver_reports(self) -> None:
        for report in self.delegations.collect():
            self.context.sight.add(report.seen)
            self.conversation.add(Message(role="user", text=f"Report from {report.text}"))


def _check_sandbox(run: Run, grants: Grants) -> None:
    if Capability.SHELL in grants:
        from workers.sandbox.choice import choose_backend

        choose_backend(run.settings.tool_options)
