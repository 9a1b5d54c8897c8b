"""Reviewing one part of a diff, and trying to refute one finding."""

from typing import Any, get_args

from policies.frozen import Frozen
from policies.options.review import Severity, Threshold
from workers.agent.direct import ask_once, words
from workers.agent.kit import Kit, Routine
from workers.agent.routines import AgentGuide, Converse, converse
from workers.protocol.messages import ModelError
from workers.protocol.reports import Outcome
from workers.review.claims import GRADES, Claim, rank
from workers.review.notebook import MAX_CLAIMS, Notebook, Shown
from workers.review.reporting import Reporting
from workers.review.verdicts import refutation
from workers.toolkit.schema import exact_object

_DIRECT_FINDINGS = 5
_CHOICE_CHARS = 120
_DIRECT_REVIEW = (
    "You review a code change for bugs. Lines with - were removed, and lines with + were added. "
    'Reply in JSON: {"analysis": what the code should do and what the + lines really do, '
    '"verdict": "correct" or "faulty"}. If it is faulty, add "findings": [{"quote": the faulty '
    'line, "title": the problem, "body": why it fails, "severity": low|medium|high|critical}]. '
    + GRADES
)
_DIRECT_REFUTAL = (
    "You check a claim about a code change. "
    'Reply in JSON: {"why": what the code really does, "verdict": "confirmed" or "refuted"}.'
)
_QUOTE_AGAIN = (
    "Your last answer quoted code that is not there: {}. Answer again, and copy one whole line."
)


class Claims(Frozen):
    claims: tuple[Claim, ...]
    read: tuple[str, ...] = ()
    """The files that the reviewer saw through its tools."""
    sought: tuple[str, ...] = ()
    """The words that it searched for. A search rests also on the files that lacked them."""


class Refutation(Frozen):
    refuted: str | None
    """The reason, if the reviewer plainly gave one."""
    read: tuple[str, ...] = ()


class ReviewPart(Routine[Claims]):
    """It has a result also when it ends badly."""

    task: str
    shown: tuple[Shown, ...]
    direct: bool
    serious: Threshold = "high"
    """From this severity on, a finding that cannot be placed is asked for again."""
    patches: dict[str, str] | None = None
    """The change by file, for `git_diff`."""

    async def perform(self, kit: Kit) -> Outcome:
        notebook = kit.context.service(Notebook)
        notebook.shown, notebook.patches = self.shown, self.patches
        guide = Reporting(kit, self.task, self.serious)
        try:
            asking = self._ask(kit, notebook) if self.direct else converse(kit, self.task, guide)
            outcome = await asking
        except ModelError as error:
            outcome = Outcome(status=error.status, error=str(error))
        refused, lost = guide.unplaced("" if self.direct else outcome.text)
        if outcome.status == "done" and (lost or len(notebook.claims) >= MAX_CLAIMS):
            why = lost or f"It stopped at {MAX_CLAIMS} findings."
            outcome = outcome.model_copy(update={"status": "failed", "error": why})
        result = Claims(
            claims=(*notebook.claims, *refused),
            read=tuple(sorted(kit.sight.visited | guide.opened)),
            sought=tuple(sorted(guide.sought)),
        )
        return outcome.model_copy(update={"result": result})

    async def _ask(self, kit: Kit, notebook: Notebook) -> Outcome:
        outcome, notebook.claims = await self._answer(kit, self.task)
        adrift = [
            one
            for one in notebook.claims
            if rank(one.severity) >= rank(self.serious) and not notebook.place(one)
        ]
        if adrift:
            again = _QUOTE_AGAIN.format("; ".join(one.title for one in adrift))
            _, second = await self._answer(kit, f"{self.task}\n\n{again}")
            placed = [one for one in notebook.claims if one not in adrift]
            new = [one for one in second if one not in placed and notebook.place(one)]
            # One sample that says "correct" does not undo another that did not.
            notebook.claims = [*placed, *new, *adrift[len(new) :]]
        return outcome

    async def _answer(self, kit: Kit, task: str) -> tuple[Outcome, list[Claim]]:
        # Under a grammar the model can only quote a line that really changed.
        choices = {
            f"{number} {code.strip()[:_CHOICE_CHARS]}": {
                "path": shown.path,
                "line": number,
                "quote": code,
            }
            for shown in self.shown
            for number, code in shown.changed
            if code.strip()
        }
        finding = exact_object(
            {
                "quote": {"enum": list(choices)} if choices else words(_CHOICE_CHARS),
                "title": words(80),
                "body": words(300),
                "severity": {"enum": list(get_args(Severity))},
            }
        )
        findings = {"type": "array", "items": finding, "minItems": 1, "maxItems": _DIRECT_FINDINGS}
        # Offered a list, a small model fills it, even with praise. So the verdict comes first.
        correct = exact_object({"analysis": words(300), "verdict": {"const": "correct"}})
        faulty = exact_object(
            {"analysis": words(300), "verdict": {"const": "faulty"}, "findings": findings}
        )
        answer = await ask_once(kit, _DIRECT_REVIEW, task, {"anyOf": [correct, faulty]})
        said = answer.get("findings") or ([] if answer["verdict"] == "correct" else None)
        if not isinstance(said, list) or not all(isinstance(one, dict) for one in said):
            raise ModelError("The answer is neither 'correct' nor a list of findings.")
        claims = [self._claim(one, choices) for one in said[:MAX_CLAIMS]]
        return Outcome(text=str(answer.get("analysis", answer["verdict"]))), claims

    def _claim(self, said: dict[str, Any], choices: dict[str, Any]) -> Claim:
        quote = str(said.get("quote"))
        # A server without grammars lets the model quote as it likes.
        holders = [one.path for one in self.shown if one.holds(quote)]
        named = said.get("path")
        path = holders[0] if holders and named not in holders else named or self.shown[0].path
        return Claim.read(said | {"path": path} | choices.get(quote, {}))


class ReviewAsAsked(Converse):
    """A reviewer that the supervisor sends. Its findings end its report."""

    async def perform(self, kit: Kit) -> Outcome:
        outcome = await super().perform(kit)
        lines = [
            f"{one.path}:{one.line} {one.severity}: {one.title}. {one.body}"
            for one in kit.context.service(Notebook).claims
        ]
        return outcome.model_copy(update={"text": "\n".join([outcome.text, *lines]).strip()})


class Refute(Routine[Refutation]):
    task: str
    direct: bool
    patches: dict[str, str] | None = None

    async def perform(self, kit: Kit) -> Outcome:
        kit.context.service(Notebook).patches = self.patches
        if self.direct:
            schema = exact_object(
                {"why": words(300), "verdict": {"enum": ["confirmed", "refuted"]}}
            )
            answer = await ask_once(kit, _DIRECT_REFUTAL, self.task, schema)
            outcome = Outcome(text=f"{answer['verdict']}: {answer.get('why', '')}")
            refuted = str(answer["verdict"]).strip().lower() == "refuted"
            why = str(answer.get("why") or "No reason was given.") if refuted else None
        else:
            outcome = await converse(
                kit, self.task, AgentGuide(kit, Converse(task=self.task, instructed=False))
            )
            why = refutation(outcome.text) if outcome.status == "done" else None
        result = Refutation(refuted=why, read=tuple(sorted(kit.sight.visited)))
        return outcome.model_copy(update={"result": result})
