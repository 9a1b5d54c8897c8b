"""Seeing to it that what a reviewer holds against a change is reported, or at least not lost."""

import posixpath
import re

from policies.options.review import Threshold
from workers.agent.kit import Kit
from workers.agent.routines import AgentGuide, Converse
from workers.protocol.messages import Request
from workers.review import verdicts
from workers.review.claims import Claim, rank
from workers.review.notebook import Notebook

REPORT = "report_finding"

_MAX_PATH_CHARS = 300
_ONLY_REPORTS_COUNT = (
    f"Only what you pass to {REPORT} counts. Report each problem, or say that there is none."
)
_PLACE_IT = (
    "Not recorded, since the quote was not found: {}. Call " + REPORT + " again with one whole "
    "line, copied exactly. If it was a mistake, answer WITHDRAWN."
)


class Reporting(AgentGuide):
    last_tools = frozenset({REPORT})

    def __init__(self, kit: Kit, task: str, serious: Threshold) -> None:
        super().__init__(kit, Converse(task=task, instructed=False))
        self._notebook, self._bar = kit.context.service(Notebook), rank(serious)
        self._complaint: str | None = None
        """The answer after which it was asked to report."""
        self._asked_to_place: list[Claim] | None = None
        self.opened: set[str] = set()
        """The paths that it asked for, whether or not they exist."""
        self.sought: set[str] = set()

    async def shape(self, request: Request) -> Request:
        for call in (one for message in request.messages for one in message.calls):
            if call.name == "git_diff":
                self.opened.update(
                    self._notebook.patches_below(str(call.arguments.get("path", ".")))
                )
            for name, value in call.arguments.items() if call.name != REPORT else ():
                if name == "path":
                    self.opened.add(posixpath.normpath(str(value))[:_MAX_PATH_CHARS])
                elif isinstance(value, str):
                    self.sought.update(re.findall(r"\w{2,80}", re.sub(r"\\\w", " ", value)))
        return await super().shape(request)

    async def object_to(self, answer: str) -> str | None:
        """Each of the two is asked once."""
        refused, lost = self._refused()
        serious = [one for one in refused if rank(one.severity) >= self._bar]
        if serious and self._asked_to_place is None:
            self._asked_to_place = serious
            return _PLACE_IT.format("; ".join(one.title for one in serious))
        if self._complaint is not None or lost:
            return None
        said = [*self._notebook.claims, *refused]
        if _unaccounted(answer, said) or (not said and verdicts.may_complain(answer)):
            self._complaint = answer
            return _ONLY_REPORTS_COUNT
        return None

    def unplaced(self, answer: str) -> tuple[list[Claim], str]:
        """What it holds and could not place, and why a finding is lost, if one is."""
        refused, lost = self._refused()
        if verdicts.withdraws(answer):
            refused = [one for one in refused if one not in (self._asked_to_place or ())]
        said = [*self._notebook.claims, *refused]
        earlier = "" if verdicts.clears(answer) else self._complaint or ""
        if words := next((one for one in (earlier, answer) if _unaccounted(one, said)), None):
            title = "The reviewer objects, and names no line"
            path = self._notebook.shown[0].path
            refused.append(Claim.read({"path": path, "title": title, "body": words}))
        return refused, lost

    def _refused(self) -> tuple[list[Claim], str]:
        """The reports that failed and were not made again, and why one is lost, if it is."""
        refused: dict[str, Claim] = {}
        told: list[Claim] = []
        lost = ""
        for message in self.transcript.messages if self.transcript else ():
            if any(call.name == REPORT for call in message.calls):
                told, lost = list(refused.values()), ""
            if (call := message.answers) is None or call.name != REPORT:
                continue
            claim = Claim.read(call.arguments)
            if call.problem:
                lost = f"A finding could not be read. {call.problem}"
                continue
            # A second try is often worded anew.
            twins = [
                one for one in told if (one.path, one.severity) == (claim.path, claim.severity)
            ]
            if claim.title not in refused and twins:
                told.remove(twins[0])
                refused.pop(twins[0].title, None)
            refused.pop(claim.title, None)
            if not message.ok:
                refused[claim.title] = claim
        return list(refused.values()), lost


def _unaccounted(answer: str, said: list[Claim]) -> bool:
    """Whether the answer objects to more than was reported. A passing remark explains no veto."""
    if not said:
        return verdicts.complains(answer)
    return verdicts.refuses(answer) and all(one.severity == "low" for one in said)
