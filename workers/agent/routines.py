"""What an actor is sent to do. The usual routine is the loop; a job can bring its own."""

from dataclasses import dataclass, field
from typing import ClassVar

from policies.errors import GangerError
from policies.frozen import Frozen
from policies.limits import is_small_model, output_chars
from policies.roles import Role
from workers.agent.citations import check_citations
from workers.agent.coaching import SMALL_OUTPUT_CHARS, Coach, reminder
from workers.agent.loop import Guide, Loop
from workers.agent.sight import Sight
from workers.agent.transcript import Transcript
from workers.files.inventory import list_files
from workers.protocol.events import Notice
from workers.protocol.messages import Message, Model, Request
from workers.protocol.reports import Outcome
from workers.toolkit.calling import in_thread
from workers.toolkit.context import ToolContext
from workers.toolkit.toolset import ToolSet

# Past these sizes, a grammar of choices slows the server more than it helps the model.
_OFFERED_PATHS = 300
_OFFERED_PLACES = 600

UNFOUNDED = "answered without looking at the code"
_LOOK_FIRST = "You have not looked at the code yet. Search or read it first, then answer."


@dataclass
class Kit:
    """All that a routine has to work with."""

    role: Role
    context: ToolContext
    tools: ToolSet
    model: Model
    window: int
    max_steps: int
    native_tools: bool
    """Whether the model calls tools natively. If not, it is probably a small one."""
    sight: Sight = field(default_factory=Sight)

    @property
    def is_small(self) -> bool:
        return is_small_model(self.window, native_tools=self.native_tools)


class Routine(Frozen):
    uses_model: ClassVar[bool] = True
    """When false, no model server is needed, and `kit.model` must not be asked."""

    async def perform(self, kit: Kit) -> Outcome:
        raise NotImplementedError


class Converse(Routine):
    task: str
    must_look: bool = False
    """Send the agent back once, then flag it, if it answers without a look at the workspace.

    Such an agent gets a head start from the index, and to cite that counts as a look.
    """
    ground: tuple[str, ...] = ()
    """The files that the head start is drawn from. By default, all."""
    temperature: float | None = None
    seed: int | None = None

    async def perform(self, kit: Kit) -> Outcome:
        task = self.task
        if self.must_look and kit.is_small:
            kit.context.output_chars = min(kit.context.output_chars, SMALL_OUTPUT_CHARS)
        if self.must_look and kit.context.options.index.head_start:
            task = await in_thread(lambda: self._with_head_start(kit))
        return await converse(kit, task, AgentGuide(kit, self))

    def _with_head_start(self, kit: Kit) -> str:
        from workers.index.head_start import head_start

        try:
            shown = head_start(kit.context, self.task, kit.window, self.ground)
        except GangerError as error:
            kit.context.emit(Notice(agent=kit.context.agent, text=f"No head start. {error}"))
            return self.task
        kit.sight.hand(shown.seen)
        if not shown.seen:
            return self.task
        task = self.task if kit.native_tools else reminder(self.task)
        return f"A search found these lines:\n{shown.text}\n\n{task}"


async def converse(kit: Kit, task: str, guide: "AgentGuide") -> Outcome:
    """Run the loop on `task`, and check what the answer cites."""
    transcript = Transcript(kit.window, kit.context.agent, kit.context.emit)
    transcript.add(Message(role="system", text=kit.role.instructions))
    transcript.add(Message(role="user", text=task))
    outcome = await Loop(kit.model, kit.tools, transcript, kit.sight, kit.max_steps, guide).run()
    citations = await in_thread(lambda: check_citations(outcome.text, kit.sight, kit.context))
    cited = {one.path for one in citations if one.verified}
    flags = (UNFOUNDED,) if guide.owes_a_look and outcome.text and not cited else ()
    data = {"covered": sorted(cited | kit.sight.visited)} if guide.routine.must_look else {}
    return outcome.model_copy(update={"citations": citations, "flags": flags, "data": data})


class AgentGuide(Guide):
    def __init__(self, kit: Kit, routine: Converse) -> None:
        self.kit = kit
        self.routine = routine
        self.coaches = routine.must_look and not kit.native_tools
        self._sent_back = False

    @property
    def _coach(self) -> Coach:
        reads = self.kit.context.options.index.small_model_reads if self.kit.is_small else None
        return Coach(self.routine.task, self.kit.sight, reads)

    @property
    def owes_a_look(self) -> bool:
        return self.routine.must_look and not self.kit.sight.looked

    async def shape(self, request: Request) -> Request:
        changes: dict[str, object] = {
            "temperature": self.routine.temperature,
            "seed": self.routine.seed,
            "expect": "call" if self.owes_a_look and not self.kit.sight.paths else "either",
        }
        if not self.kit.native_tools:
            changes["paths"] = await in_thread(lambda: offered_paths(self.kit.context))
        if self.coaches:
            changes["citable"] = self.kit.sight.places(_OFFERED_PLACES)
            return self._coach.steer(request.model_copy(update=changes))
        return request.model_copy(update=changes)

    def adapt(self, transcript: Transcript) -> bool:
        """Results get shorter, and the head start goes: it was sized for a larger window."""
        kit, messages = self.kit, transcript.messages
        kit.window = transcript.window
        kit.context.output_chars = min(kit.context.output_chars, output_chars(kit.window))
        if not self.routine.must_look or messages[1].text == self.routine.task:
            return False
        if not any(one.role == "assistant" for one in messages):
            # The model never read it, so it cannot cite it.
            kit.sight.forget()
        messages[1] = Message(role="user", text=self.routine.task)
        return True

    async def object_to(self, answer: str) -> str | None:
        if self.coaches and (objection := self._coach.object_to(answer)):
            return objection
        if not self.owes_a_look or self._sent_back:
            return None
        cited = await in_thread(lambda: check_citations(answer, self.kit.sight, self.kit.context))
        self._sent_back = not any(one.verified for one in cited)
        return _LOOK_FIRST if self._sent_back else None


def offered_paths(context: ToolContext) -> tuple[str, ...]:
    """Every file and folder of the workspace, or none if there are too many to choose from."""
    try:
        files = list_files(context.git, secrets=context.secrets)
    except GangerError:
        return ()
    if len(files) > _OFFERED_PATHS:
        return ()
    folders = {path[: end + 1] for path in files for end, char in enumerate(path) if char == "/"}
    return (*sorted(folders), *(path for path in files if path.isprintable()))
