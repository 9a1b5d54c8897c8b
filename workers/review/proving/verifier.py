"""Having a model write what would show a finding. It runs nothing itself."""

import re

from workers.agent.direct import ask_once, words
from workers.agent.kit import Kit, Routine
from workers.agent.routines import Converse
from workers.protocol.messages import ContextOverflowError, ModelError
from workers.protocol.reports import Outcome
from workers.review.evidence import Reproduction
from workers.toolchains.python.census import parse_python, python_tests
from workers.toolkit.schema import exact_object

INSTRUCTIONS = (
    "You write a reproduction of a suspected bug: a few lines that call the project's real code, "
    "and assert what it should do. They must fail on the changed code, and pass on the code "
    "before the change. Do not mock that code, or read its source."
)
MAX_CODE_CHARS = 6_000

_DIRECT_CHARS = 900
_FORM = "End with the code in one fenced block. If the claim is wrong, reply NO BUG."
_FENCED = re.compile(r"^(`{3,})[\w+-]*[ \t]*\n(.*?)\n\1[ \t]*$", re.MULTILINE | re.DOTALL)


class WriteReproduction(Routine[Reproduction]):
    task: str
    path: str = ""
    """Where its test file will go. Without one, it writes a Python script."""
    opening: str = ""
    """The imports that a guided model is spared."""

    async def perform(self, kit: Kit) -> Outcome:
        try:
            outcome, code = await (self._ask(kit) if kit.profile.guided else self._converse(kit))
        except ModelError as error:
            # A model that answers badly has had its try. One that was not reached has not.
            answered = kit.profile.guided and kit.model.replies
            if not (answered or isinstance(error, ContextOverflowError)):
                raise
            outcome, code = Outcome(status="failed", error=str(error)), ""
        code = "" if len(code) > MAX_CODE_CHARS or "\0" in code else code
        written = Reproduction(code=code if self.path else _calling_its_tests(code), path=self.path)
        return outcome.model_copy(update={"result": written})

    async def _ask(self, kit: Kit) -> tuple[Outcome, str]:
        task = f'{self.task}\n\nReply in JSON: {{"code": the code}}.'
        schema = exact_object({"code": words(_DIRECT_CHARS)})
        said = str((await ask_once(kit, INSTRUCTIONS, task, schema, "code"))["code"])
        code = next((one[2] for one in _FENCED.finditer(said)), said)
        return Outcome(text=code), code and self.opening + code

    async def _converse(self, kit: Kit) -> tuple[Outcome, str]:
        outcome = await Converse(task=f"{self.task}\n\n{_FORM}", instructed=False).perform(kit)
        return outcome, ["", *(one[2] for one in _FENCED.finditer(outcome.text))][-1]


def _calling_its_tests(code: str) -> str:
    """Models write test functions from habit, and a script would only define them."""
    names = [one.partition("::")[2] for one in python_tests("", code)] if parse_python(code) else []
    uncalled = [one for one in names if "::" not in one and code.count(f"{one}(") == 1]
    return "\n".join([code, *(f"{one}()" for one in uncalled)])
