"""For a model that is weak with tools: ask for a short function, or a few lines of a long one."""

from collections.abc import Sequence
from dataclasses import dataclass

from policies.limits import CHARS_PER_TOKEN
from workers.agent.instructions import Instructions
from workers.agent.kit import Kit
from workers.checks.protection import Protection
from workers.checks.running import Checker
from workers.checks.tolerance import excusing
from workers.editing.store import EditError
from workers.fixing.gaps import Gap, gaps_in
from workers.fixing.probing import Glimpse, Prober, probing
from workers.fixing.progress import compare
from workers.fixing.prompts import Prompt, ask_for_function, ask_for_lines, can_start_afresh
from workers.fixing.replacement import Candidate, current, extract, fill, keeps_header, splice
from workers.fixing.scrutiny import Change
from workers.fixing.searching import MAX_CAUSES
from workers.fixing.shortcuts import failing, is_slow, run_part
from workers.fixing.stand_ins import Original
from workers.fixing.suspects import Excerpt, Finder
from workers.fixing.unfitness import unfitness
from workers.fixing.verdict import Verdict, failures_of
from workers.protocol.events import MessageAdded
from workers.protocol.messages import Message, Request
from workers.runners.results import CheckResult, Failure

_SHORT_LINES, _SHORT_CHARS = 12, 1_000
# A new version that takes this many times as long as the failing one did is taken to hang.
_SLOWER, _LEAST_SECONDS = 20, 30


@dataclass(frozen=True)
class Target:
    result: CheckResult
    failure: Failure
    suspect: Excerpt
    alone: bool
    """Whether no other function is suspected of this failure."""
    gap: Gap | None
    run_by_all: bool
    """Whether every cause of failure runs the function."""


@dataclass(frozen=True)
class Sample:
    afresh: bool
    """Whether the old code is withheld, since a small model tends to copy what it sees."""
    temperature: float


_FIRST_VISIT = (Sample(False, 0), Sample(True, 0), Sample(True, 0.7), Sample(True, 0.9))
_LATER_VISITS = (
    (Sample(True, 0.8), Sample(True, 0.9), Sample(True, 1.0), Sample(True, 1.0)),
    (Sample(True, 1.0), Sample(True, 1.0), Sample(False, 0.9), Sample(False, 1.1)),
)
# Those that follow each other with the same prompt cost only their replies.
_FOR_A_GAP = (Sample(True, 0), Sample(True, 0.8), Sample(False, 0.3), Sample(False, 0.9))


def find_targets(finder: Finder, verdict: Verdict, window: int) -> list[Target]:
    """The likeliest first. A function's further gaps take turns with the next functions."""
    found = failures_of(verdict)[:MAX_CAUSES]
    results = {id(one): result for result, one in found}
    ranked = []
    for rank, (suspect, failure) in enumerate(finder.likeliest([one for _, one in found])):
        weights = {one.line: one.weight for one in failure.leads if suspect.holds(one)}
        is_short = suspect.code.count("\n") <= _SHORT_LINES and len(suspect.text) <= _SHORT_CHARS
        gaps: list[Gap | None] = [*gaps_in(suspect, finder.text(suspect.path), weights)]
        # The function is in the prompt and in the reply, which may grow.
        if (is_short or not gaps) and len(suspect.text) * 3 < window * CHARS_PER_TOKEN:
            gaps = [None, *gaps[:1]]
        alone = len(finder.suspects(failure)) == 1
        run_by_all = all(any(map(suspect.holds, one.leads)) for _, one in found)
        for number, gap in enumerate(gaps):
            ranked.append(
                (
                    rank + number,
                    Target(results[id(failure)], failure, suspect, alone, gap, run_by_all),
                )
            )
    return [target for _, target in sorted(ranked, key=lambda pair: pair[0])]


class Rewriter:
    """Tries a few versions of one function, and leaves in the tree the first that helps."""

    def __init__(
        self, kit: Kit, checker: Checker, protection: Protection, target: Target, goal: str
    ) -> None:
        self.tried: list[str] = []
        self._kit, self._checker, self._protection = kit, checker, protection
        self._target = target
        self._goal = "\n".join(filter(None, (goal, Instructions(kit).news(target.suspect.path))))
        self._may_stop = kit.profile.guided
        self._last = ""
        """What came of the last version."""
        self._file = Original(kit.context.root, target.suspect.path)

    async def rewrite(self, visit: int, seed: int, tried: Sequence[str]) -> str:
        """Says what happened. No version whose key is in `tried` is run again."""
        target, suspect = self._target, self._target.suspect
        name = f"{'a part of ' * bool(target.gap)}{suspect.definition.qualified} in {suspect.path}"
        samples = _FOR_A_GAP if target.gap else _FIRST_VISIT
        samples = _LATER_VISITS[(visit - 1) % len(_LATER_VISITS)] if visit else samples
        known, tests = {current(suspect).key, *tried}, [target.failure.test]
        async with probing(self._checker, target.result, tests) as prober:
            before = prober.at_start.get(target.failure.test)
            for number, sample in enumerate(samples):
                candidate = await self._ask(sample, seed * len(samples) + number)
                if candidate is None or candidate.key in known:
                    continue
                known.add(candidate.key)
                self.tried.append(candidate.key)
                text = splice(self._file.text, suspect, candidate)
                looks = before if keeps_header(suspect, candidate) else None
                self._last = await self._fault_of(text, prober, looks)
                if not self._last:
                    self._file.write(text)
                    return f"Rewrite {name}"
        return f"Rewrite {name}: {len(self.tried)} new versions, none of which helped"

    def _prompt(self, sample: Sample) -> Prompt:
        suspect, failure, gap = self._target.suspect, self._target.failure, self._target.gap
        afresh = sample.afresh and bool(gap or can_start_afresh(suspect))
        last = f"The last try failed: {self._last}" * bool(self._last and not afresh)
        more = "\n".join(filter(None, (self._goal, last)))
        if gap:
            return ask_for_lines(suspect, gap, failure, more, afresh=afresh)
        return ask_for_function(suspect, failure, more, afresh=afresh)

    async def _ask(self, sample: Sample, seed: int) -> Candidate | None:
        suspect, gap, context = self._target.suspect, self._target.gap, self._kit.context
        prompt, guided = self._prompt(sample), self._kit.profile.guided
        question = Message(role="user", text=prompt.text)
        request = Request(
            messages=(question,),
            opening=prompt.opening,
            stop=prompt.stops if self._may_stop else (),
            temperature=sample.temperature,
            seed=seed,
            max_tokens=prompt.reply_tokens if guided else None,
            worth_thinking=not guided,
        )
        reply = await self._kit.model.ask(request)
        for message in (question, reply.message):
            context.emit(MessageAdded(agent=context.agent, message=message))
        text = reply.message.text
        candidate = fill(text, suspect, gap) if gap else extract(text, suspect)
        # Where the server does not go on from the opening, a stop can come before the code.
        self._may_stop &= candidate is not None or text.startswith(prompt.opening)
        return candidate

    async def _fault_of(self, text: str, prober: Prober, before: Glimpse | None) -> str:
        """A first look that spares the verifier most candidates. It decides nothing for good."""
        suspect, test = self._target.suspect, self._target.failure.test
        change = Change(suspect.path, self._file.text, text)
        if unfit := unfitness(change, suspect.definition.first, self._protection):
            return unfit
        try:
            with self._file.replaced_by(text):
                if before:
                    now = (await prober.look(suspect.path, suspect.definition.line, [test])).get(
                        test
                    )
                    if now and not now.passed and now.line <= before.line:
                        return now.said
                return await self._fault_by_the_check()
        except EditError as error:
            return str(error)

    async def _fault_by_the_check(self) -> str:
        before = self._target.result
        if is_slow(before):
            after = await run_part(self._checker, before, failing(before))
        else:
            after = await self._checker.run(before.check, timeout=self._timeout(before))
        after = excusing(after, set(before.tolerated).__contains__)
        step = compare(Verdict(results=(before,)), Verdict(results=(after,)), self._protection)
        # With one function at fault, passing a few more of a test's lines is luck and no repair.
        lucky = self._target.alone and before.failed_tests
        # Lines that were guessed, and mend only some of what they bear on, mostly drop behaviour.
        in_part = self._target.gap and self._target.run_by_all and not after.passed
        if not in_part and (step.kind == "forward" or (step.kind == "onward" and not lucky)):
            return ""
        return next((one.complaint for one in after.open_failures), "") or step.why

    def _timeout(self, before: CheckResult) -> float:
        configured = self._kit.context.options.checks.timeout
        if not before.tests or before.unloaded:
            return configured
        return min(configured, max(_LEAST_SECONDS, before.seconds * _SLOWER))
