"""Asking a small model which of two versions is right, without saying which is the new one.

Asked whether a change is correct, it mostly says yes. It also favours one place in a list, so it
is asked in both orders.
"""

from workers.agent.direct import ask_once
from workers.agent.kit import Kit, Routine
from workers.protocol.messages import ModelError
from workers.protocol.reports import Outcome
from workers.review.claims import Claim
from workers.review.routines import Claims
from workers.toolkit.schema import exact_object

_SYSTEM = "You compare two versions of some code."
_QUESTION = (
    'One version has a bug. Which is correct? Reply in JSON: {"correct_version": "A" or "B"}.'
)
_KEY = "correct_version"


class ChooseVersion(Routine[Claims]):
    task: str
    old: str
    new: str
    claim: Claim
    """What holds if the old version is chosen both times."""

    async def perform(self, kit: Kit) -> Outcome:
        schema = exact_object({_KEY: {"enum": ["A", "B"]}})
        for a, b, old in ((self.new, self.old, "B"), (self.old, self.new, "A")):
            task = f"{self.task}\n\nVersion A:\n{a}\n\nVersion B:\n{b}\n\n{_QUESTION}"
            try:
                answer = await ask_once(kit, _SYSTEM, task, schema, _KEY)
            except ModelError as error:
                return Outcome(status=error.status, error=str(error))
            if answer[_KEY] != old:
                return Outcome(text="It does not prefer the old version.", result=Claims(claims=()))
        return Outcome(text="It prefers the old version.", result=Claims(claims=(self.claim,)))
