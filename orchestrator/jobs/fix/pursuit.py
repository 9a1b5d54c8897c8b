"""One task, part by part: a test that states it, the work, and the evidence that it is met."""

import re
from functools import partial

from orchestrator.current_run import Run
from orchestrator.displays.safe_text import one_line
from orchestrator.jobs.fix.branch import Branch
from orchestrator.jobs.fix.changes import changes_between, sift
from orchestrator.jobs.fix.events import Checkpoint, EvidenceNoted, PartsPlanned
from orchestrator.jobs.fix.referee import fault_of
from orchestrator.jobs.fix.rounds import Rounds
from orchestrator.jobs.fix.state import State, Trunk
from orchestrator.jobs.fix.tasks import Evidence, Task
from policies.limits import cut
from policies.roles import REVIEWER, VERIFIER, WORKER
from workers.checks.protection import is_test_file
from workers.fixing.goals import MAX_PARTS, HoldAgainst, Opinion, Split, TryTest, WriteTest
from workers.fixing.scrutiny import changes_behaviour
from workers.processes.threads import to_the_end

_TEST_ATTEMPTS = 3
_REBUFFS = 2
_SHOWN_CHARS = 4_000
_REASON_CHARS = 600
_COMPOUND = re.compile(r"(?i);|\n|\b(and|also|then|plus)\b|[.!?] +\w|(?:, .*){2}")
_REST = "What is left of the goal: "

AUTHOR = WORKER.model_copy(
    update={"instructions": "You write one test in this repository, and change nothing else."}
)
ASSESSOR = REVIEWER.model_copy(
    update={
        "instructions": "You judge whether a change does all that was asked.",
        "tools": REVIEWER.tools - {"report_finding"},
    }
)


class Pursuit:
    def __init__(self, run: Run, trunk: Trunk, state: State, branch: Branch, task: Task) -> None:
        self._run, self._state, self._task = run, state, task
        self._at_first = trunk.origin
        self._rounds = Rounds(run, trunk, state, branch)
        self._referee, self._store = self._rounds.referee, self._rounds.referee.store

    async def carry_out(self) -> list[Evidence]:
        """The evidence for each part. The first that is unmet ends the work."""
        state = self._state
        if not state.parts and (mended := await self._mended_already()):
            return [mended]
        if not state.parts:
            self._referee.record(PartsPlanned(parts=await self._split()))
        while True:
            while len(state.settled) < len(state.parts):
                if reason := await self._work_on(state.parts[len(state.settled)]):
                    return evidence_of(state, reason)
            if not (left := await self._left_of_the_whole()):
                return state.settled
            again = sum(part.startswith(_REST) for part in state.parts) < _REBUFFS
            self._referee.record(PartsPlanned(parts=(*state.parts, _REST + left)))
            if not again:
                return evidence_of(state, left)

    async def _mended_already(self) -> Evidence | None:
        """Repairing the checks mends some of a review's findings, and others share a cause."""
        first, now, task = self._at_first, self._state.origin, self._task
        if task.shown_by is None or now.tree == first.tree:
            return None
        failed = any(task.shown_by in one.red for one in first.verdict.results)
        if failed and now.verdict.green and task.shown_by not in now.verdict.tolerated:
            return Evidence(part=task.text, goal="proven", tests=(task.shown_by,))
        opinion = await self._opinion(task.text, first.tree)
        return (
            Evidence(part=task.text, goal="reviewed", opinion=opinion.why) if opinion.met else None
        )

    async def _split(self) -> tuple[str, ...]:
        text = self._task.text
        is_one = self._task.shown_by is not None or not _COMPOUND.search(text)
        if is_one or (await self._run.gate.profile(WORKER)).guided:
            return (text,)
        split = Split(goal=text)
        report = await self._referee.send(ASSESSOR, split, "Split the goal", self._state.tree)
        found = split.result_of(report)
        return found.parts if found and 1 < len(found.parts) <= MAX_PARTS else (text,)

    async def _work_on(self, part: str) -> str:
        """Says why the part is unmet, if it is."""
        state, whole = self._state, self._task.text
        goal = part if part == whole else f"{part}\n\nThat is one step of this goal: {whole}"
        if state.evidence is None:
            await self._freeze_test(goal, Evidence(part=part))
            await self._see_if_done_already(goal)
        while evidence := state.evidence:
            disputable = bool(evidence.tests) and not evidence.replaced_diff
            reason = await self._rounds.until_done(goal, self._task.title, may_dispute=disputable)
            if disputable and state.disputed:
                why = {"replaced_diff": evidence.test_diff, "replaced_because": state.disputed}
                await self._freeze_test(goal, Evidence.model_validate({"part": part, **why}))
            elif reason:
                return " ".join(filter(None, (reason, state.remaining)))
            elif await to_the_end(self._changes_behaviour) and evidence.tests:
                self._note(evidence, goal="proven", remaining="")
            elif (opinion := await self._opinion(goal, state.part_origin.tree)).met:
                self._note(evidence, goal="reviewed", opinion=opinion.why, remaining="")
            else:
                self._note(evidence, remaining=opinion.why, rebuffs=evidence.rebuffs + 1)
                if evidence.rebuffs >= _REBUFFS:
                    return opinion.why
        return ""

    async def _freeze_test(self, goal: str, evidence: Evidence) -> None:
        origin, complaint = self._state.part_origin, evidence.replaced_because
        names_tests = any(one.runner for one in origin.rules.rolls)
        for turn in range(_TEST_ATTEMPTS if names_tests else 0):
            provisions = await self._referee.provisions(origin.tree)
            writing = WriteTest(
                goal=goal,
                file_stem=self._file_stem(evidence.part),
                apart=bool(self._state.lane),
                complaint=complaint,
                turn=turn + _TEST_ATTEMPTS * bool(evidence.replaced_diff),
                verdict=origin.verdict.to_repair(goal),
                protection=origin.rules.protection,
                provisions=provisions,
            )
            report = await self._referee.send(AUTHOR, writing, "Write a test", origin.tree)
            if (written := writing.result_of(report)) is None:
                raise fault_of(report)
            test = await to_the_end(
                partial(sift, self._store, origin.rules, origin.tree, report.patch, keeps="tests")
            )
            if test.refusal:
                complaint = (
                    "its author says that none fits" if written.declined else "none was added"
                )
                if written.declined:
                    break
                continue
            trying = TryTest(
                rules=origin.rules,
                before=origin.verdict,
                files=test.files,
                goal=goal,
                provisions=provisions,
            )
            heard = await self._referee.ask(VERIFIER, trying, "Run the new test", test.tree)
            diff = await self._diff(origin.tree, test.tree, _SHOWN_CHARS)
            if not heard.objection:
                start = Checkpoint(tree=test.tree, rules=heard.rules, verdict=heard.verdict)
                self._note(
                    evidence, start, tests=heard.tests, test_diff=diff, failure=heard.failure
                )
                return
            complaint = f"{heard.objection}\n{test.excerpt}"
        why = complaint.partition("\n")[0] if names_tests else "no check names its tests"
        self._note(evidence, origin, opinion=why)

    async def _see_if_done_already(self, goal: str) -> None:
        """The worker of an earlier part may have done this one too."""
        state, evidence = self._state, self._state.evidence
        if evidence and state.settled and not evidence.tests:
            opinion = await self._opinion(goal, state.origin.tree)
            if opinion.met:
                self._note(evidence, goal="reviewed", opinion=opinion.why)

    async def _left_of_the_whole(self) -> str:
        """A test may state less than the goal, and a split may leave something out."""
        state, text = self._state, self._task.text
        was_read_whole = state.parts == (text,) and state.settled[0].goal == "reviewed"
        if was_read_whole or not _COMPOUND.search(text):
            return ""
        opinion = await self._opinion(text, state.origin.tree)
        return "" if opinion.met else opinion.why

    async def _opinion(self, goal: str, since: str) -> Opinion:
        tree = self._state.tree
        holding = HoldAgainst(goal=goal, diff=await self._diff(since, tree, 50 * _SHOWN_CHARS))
        opinion = await self._referee.ask(ASSESSOR, holding, "Hold the diff against the goal", tree)
        why = one_line(opinion.why, _REASON_CHARS) or "the reviewer gave no reason"
        return opinion.model_copy(update={"why": why})

    def _changes_behaviour(self) -> bool:
        changes = changes_between(self._store, self._state.first_tree, self._state.tree)
        return any(changes_behaviour(one) for one in changes if not is_test_file(one.path))

    async def _diff(self, old: str, new: str, limit: int) -> str:
        diff = await to_the_end(lambda: self._store.diff(old, new))
        return cut(diff.decode(errors="replace"), limit)

    def _file_stem(self, part: str) -> str:
        words = re.findall(r"[a-z][a-z0-9]+", part.lower())[:4] or ["goal"]
        numbers = (str(one) for one in (self._state.lane, len(self._state.settled)) if one)
        return "_".join([*words, *numbers])

    def _note(self, evidence: Evidence, start: Checkpoint | None = None, **facts: object) -> None:
        self._referee.record(EvidenceNoted(evidence=evidence.model_copy(update=facts), start=start))


def evidence_of(state: State, reason: str) -> list[Evidence]:
    """What is settled, and the other parts as unmet: the first of them for `reason`."""
    rest = [Evidence(part=part, goal="unmet") for part in state.parts[len(state.settled) :]]
    if rest:
        rest[0] = (state.evidence or rest[0]).model_copy(
            update={"goal": "unmet", "remaining": reason}
        )
    return [*state.settled, *rest]
