"""One round: tools or workers attempt a repair, a verifier judges it, and what helps is kept."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from orchestrator.current_run import Run
from orchestrator.jobs.fix.branch import Branch
from orchestrator.jobs.fix.briefs import share_backlog, write_brief
from orchestrator.jobs.fix.changes import Keeps, Proposal, joined, sift
from orchestrator.jobs.fix.events import Advance, Attempt, Author, Round, RoundFinished
from orchestrator.jobs.fix.hopeless import refuse_hopeless
from orchestrator.jobs.fix.referee import Referee, Ruling, fault_of
from orchestrator.jobs.fix.state import State, Trunk
from orchestrator.jobs.fix.trials import Kept, Trial, winner
from policies.errors import GangerError
from policies.roles import WORKER
from workers.fixing.progress import Step
from workers.fixing.routines import Effort, Repair, Seek, Tidy, own_fixes
from workers.fixing.searching import examples_of
from workers.fixing.verdict import Verdict
from workers.processes.threads import to_the_end
from workers.protocol.events import Notice
from workers.protocol.reports import Report
from workers.text.wording import counted

# After this many dropped rounds, every other round takes the other strategy.
_SWITCH_AFTER = 4
_MAX_WORKERS_IN_A_ROW = 20
# One worker that gives up may be wrong.
_BLOCKED_ROUNDS = 2

FIXER = WORKER.model_copy(
    update={
        "instructions": "You carry out one task in this repository, whole. Read before you edit, "
        "check the result, then say briefly what you changed."
    }
)


class Rounds:
    def __init__(self, run: Run, trunk: Trunk, state: State, branch: Branch) -> None:
        self.outage: GangerError | None = None
        """What kept the last round's workers from finishing, if it was not their own fault."""
        self.referee = Referee(run, trunk, state)
        self._run, self._state, self._branch = run, state, branch
        self._options, self._store = run.settings.fix, self.referee.store
        self._goal = self._title = ""
        self._culprit = trunk.culprit

    async def publish(self) -> None:
        state = self._state
        if state.changed and not state.lane:
            patch = await to_the_end(lambda: self._store.diff(state.snapshot.tree, state.tree))
            await to_the_end(lambda: self._branch.publish(patch))

    async def until_done(
        self, goal: str = "", title: str = "", *, may_dispute: bool = False
    ) -> str:
        """Play until the checks pass, with a change if there is a goal. Else says why not."""
        state, self._goal, self._title = self._state, goal, title
        # A run that is resumed has been given what it lacked, or is to try anyway.
        state.blocked.clear()
        while True:
            reason = "" if may_dispute and state.disputed else self._reason_to_stop()
            if reason is not None and not state.verdict.partial:
                break
            self._run.budget.check()
            await (self.play() if reason is None else self.referee.run_whole_suite())
        if reason and self.outage:
            raise self.outage
        return reason

    def _reason_to_stop(self) -> str | None:
        state, options = self._state, self._options
        unmet = self._goal and (state.remaining or state.tree == state.first_tree)
        if state.verdict.green and not unmet:
            return ""
        refuse_hopeless(state, self._goal)
        verdict = "Green, but the goal is not met" if state.verdict.green else "Still red"
        if len(state.blocked) >= _BLOCKED_ROUNDS:
            return f"{verdict}, and blocked: {state.blocked[-1]}"
        if state.rounds >= options.max_rounds:
            return f"{verdict}: the limit of {counted(options.max_rounds, 'round')} is reached."
        if options.strategy == "search" and state.searched:
            return f'{verdict}, and with strategy = "search" no model is asked. {state.searched}'
        if state.stalled >= options.stall_rounds:
            return (
                f"{verdict}: no progress in {counted(state.stalled, 'round')} of varied attempts."
            )
        return None

    async def play(self) -> None:
        state, todo = self._state, self._state.verdict.to_repair(self._goal)
        author = await self._whose_turn(todo)
        trials, kept = await (
            self._work(todo) if author == "model" else self._by_code(author, todo)
        )
        self.outage = None if any(one.effort for one in trials) else fault_of(trials[0].report)
        # A worker that was killed, say for want of memory, tells nothing about the server.
        if self.outage and not any(t.report.steps or t.report.status == "crashed" for t in trials):
            raise self.outage
        if author != "model" and not trials[0].proposal.files:
            state.tidied = True
            if author == "search":
                state.searched = trials[0].report.text or trials[0].report.error or "It failed."
                self._run.emit(Notice(text=state.searched))
            return
        attempts = tuple(one.attempt(author) for one in trials)
        advance = kept and await self._advance(kept, attempts)
        verdicts = [one.ruling.verdict for one in trials if one.ruling and one.ruling.verdict]
        event = RoundFinished(
            round=Round(
                number=state.rounds + 1,
                failures=(advance or state).verdict.failure_count,
                attempts=attempts,
            ),
            advance=advance,
            tried=tuple(key for one in trials for key in self._tried(one)),
            flaky=tuple(name for one in verdicts for name in one.flaky),
            tidied=author == "tools",
        )
        self.referee.record(event)
        if advance:
            await self.publish()

    def _tried(self, trial: Trial) -> list[str]:
        verdict = trial.ruling and trial.ruling.verdict
        # A change that met a new flaky test deserves another hearing.
        settled = verdict and set(verdict.flaky) <= set(self._state.verdict.flaky)
        return [trial.proposal.tree] * bool(settled) + [*(trial.effort or Effort()).tried]

    async def _whose_turn(self, todo: Verdict) -> Author:
        state, options = self._state, self._options
        if not state.tidied and own_fixes(self._run.workspace, todo):
            return "tools"
        if options.strategy == "search":
            return "search"
        # A goal's test was written by a model, and is too little to hold a search to its meaning.
        may_search = options.strategy == "auto" and options.search_seconds and not self._goal
        if state.searched or not (may_search and any(map(examples_of, todo.results))):
            return "model"
        is_weak = state.stalled >= _SWITCH_AFTER or (await self._run.gate.profile(WORKER)).guided
        return "search" if is_weak else "model"

    async def _by_code(self, author: Author, todo: Verdict) -> tuple[list[Trial], Kept | None]:
        tree, protection = self._state.tree, self._state.rules.protection
        provisions, seconds = await self.referee.provisions(tree), self._options.search_seconds
        routine: Tidy | Seek = Tidy(verdict=todo, provisions=provisions)
        if author == "search":
            result = next(filter(examples_of, todo.results), todo.results[0])
            routine = Seek(
                result=result, protection=protection, provisions=provisions, seconds=seconds
            )
        task = "Search small edits" if author == "search" else "The tools' own fixes"
        report = await self.referee.send(WORKER, routine, task, tree)
        trial = await self._judged(await self._sifted(report, routine.result_of(report), tree))
        return [trial], winner(trial)

    async def _work(self, todo: Verdict) -> tuple[list[Trial], Kept | None]:
        hands = self._run.settings.parallel or (await self._run.gate.profile(WORKER)).slots
        if shares := share_backlog(self._state, todo, hands):
            return await self._divide(shares)
        return await self._race(todo)

    async def _race(self, todo: Verdict) -> tuple[list[Trial], Kept | None]:
        """The first attempt that helps wins."""

        async def attempt(number: int) -> Trial:
            return await self._judged(await self._repair(todo, number))

        tasks = [asyncio.create_task(attempt(n)) for n in range(self._options.attempts)]
        trials = []
        try:
            for next_done in asyncio.as_completed(tasks):
                trials.append(await next_done)
                if trials[-1].kept:
                    break
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        return trials, winner(trials[-1])

    async def _divide(self, shares: Sequence[Verdict]) -> tuple[list[Trial], Kept | None]:
        """Each worker has its own files. Their changes are judged together, or else one by one."""
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(self._repair(share, 0)) for share in shares]
        trials, taken = [task.result() for task in tasks], set[str]()
        for number, trial in enumerate(trials):
            if not trial.ruling and not taken.isdisjoint(trial.proposal.files):
                clash = Step(kind="none", why="another worker changed the same file")
                trials[number] = replace(trial, ruling=Ruling(clash))
            taken.update(() if trials[number].ruling else trial.proposal.files)
        waiting = [number for number, one in enumerate(trials) if not one.ruling]
        kept, accepted = None, list[int]()
        for batch in [waiting] * (len(waiting) > 1) + [[number] for number in waiting]:
            if batch[0] not in accepted:
                judged = await self._together([trials[n] for n in (*accepted, *batch)], kept)
                for number in batch:
                    trials[number] = replace(trials[number], ruling=judged.ruling)
                if judged.ruling.step.keeps:
                    kept, accepted = judged, [*accepted, *batch]
        return trials, kept

    async def _together(self, trials: list[Trial], kept: Kept | None) -> Kept:
        base, proposals = self._state.tree, [one.proposal for one in trials]
        proposal = await to_the_end(lambda: joined(self._store, base, proposals))
        task = f"Check the changes of {', '.join(one.report.agent for one in trials)}"
        return Kept(
            proposal,
            await self.referee.judge(proposal, task, kept.ruling.verdict if kept else None),
        )

    async def _repair(self, todo: Verdict, number: int) -> Trial:
        """At the step ceiling a fresh worker goes on in the same tree, while that changes."""
        state, attempts = self._state, self._options.attempts
        turn, tree, handover = state.stalled * attempts + number, state.tree, ""
        task = f"Round {state.rounds + 1}: {counted(todo.failure_count, 'failure')}"
        for _ in range(_MAX_WORKERS_IN_A_ROW):
            repair = Repair(
                brief=write_brief(state, todo, self._goal, turn, handover, self._culprit),
                goal=self._goal,
                verdict=todo,
                protection=state.rules.protection,
                provisions=await self.referee.provisions(tree),
                rewrite=await self._should_rewrite() and not handover,
                turn=turn,
                seed=state.rounds * attempts + number,
                tried=tuple(state.tried),
            )
            report = await self.referee.send(FIXER, repair, task, tree)
            trial = await self._sifted(report, repair.result_of(report), tree)
            moved = trial.proposal.tree != tree and not trial.proposal.refusal
            if report.status != "step_limit" or not moved:
                break
            tree, handover = trial.proposal.tree, report.text or "It said nothing."
        return trial

    async def _sifted(self, report: Report, effort: Effort | None, tree: str) -> Trial:
        """`tree` is where this worker began."""
        state, store, refused = self._state, self._store, effort.refused if effort else ()
        keeps: Keeps = "either" if self._goal else "code"

        def since_the_round_began() -> Proposal:
            own = sift(store, state.rules, tree, report.patch, refused, keeps)
            if tree == state.tree:
                return own
            whole = store.diff(state.tree, own.tree)
            return sift(store, state.rules, state.tree, whole, own.discarded, keeps)

        proposal = await to_the_end(since_the_round_began)
        refusal = proposal.refusal or (proposal.tree in state.tried and "it was tried before")
        ruling = Ruling(Step(kind="none", why=refusal)) if refusal else None
        return Trial(report, effort, proposal, ruling)

    async def _judged(self, trial: Trial) -> Trial:
        task = f"Check the change of {trial.report.agent}"
        return replace(trial, ruling=trial.ruling or await self.referee.judge(trial.proposal, task))

    async def _should_rewrite(self) -> bool:
        if self._options.strategy != "auto":
            return self._options.strategy == "rewrite"
        profile, stalled = await self._run.gate.profile(WORKER), self._state.stalled
        switches = stalled >= _SWITCH_AFTER and stalled % 2 == 0
        if profile.guided:
            return not (switches and profile.native_tools)
        return switches

    async def _advance(self, kept: Kept, attempts: Sequence[Attempt]) -> Advance:
        proposal, step, verdict = kept.proposal, kept.ruling.step, kept.ruling.verdict
        assert verdict
        state, commit, obstacle = self._state, None, ""
        if not state.lane:
            said = [*(state.said if self._goal else ()), *(a.summary for a in attempts if a.kept)]
            who = "A search with no model" if attempts[0].author == "search" else "The worker said"
            title = self._title or f"Fix {', '.join(proposal.files)}"
            body = [
                f"Kept by ganger fix, since {step.why}.",
                *(f"{who}: {s}" for s in said),
            ]
            commit, obstacle = await to_the_end(
                lambda: self._branch.commit(proposal.patch, title, body, alone=bool(self._goal))
            )
        return Advance(
            tree=proposal.tree,
            commit=commit,
            uncommitted=obstacle,
            verdict=verdict,
            repairs=step.kind == "forward",
        )
