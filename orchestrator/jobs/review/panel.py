"""The reviewers at work: one for each part, and with `confirm` one more for each finding."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from orchestrator.crew.assignment import Assignment
from orchestrator.current_run import Run
from orchestrator.jobs.review.anchoring import Anchors, merge
from orchestrator.jobs.review.briefing import REFUTER_INSTRUCTIONS, Briefing
from orchestrator.jobs.review.excerpts import Excerpt, short_hash
from orchestrator.jobs.review.findings import Finding, Refuted
from orchestrator.jobs.review.input.head_sources import HeadSources
from orchestrator.jobs.review.input.versions import Versions
from orchestrator.jobs.review.ledger import Ledger
from orchestrator.jobs.review.memory import Grounds, Memory, Results
from orchestrator.jobs.review.neighbours import Neighbourhood
from orchestrator.jobs.review.planning import Part
from orchestrator.jobs.review.reuse import Pushed
from policies.capabilities import Capability
from policies.limits import cut
from policies.options.review import Severity
from policies.roles import REVIEWER, Role
from workers.agent.kit import Routine
from workers.processes.threads import in_thread
from workers.protocol.events import Event
from workers.protocol.reports import Report
from workers.review.claims import MAX_TITLE_CHARS, Claim, rank
from workers.trees.source import Source

# These two would present the change's own instructions and notes as the project's.
ROLE = REVIEWER.model_copy(
    update={
        "tools": REVIEWER.tools - {"read_project_instructions", "recall"},
        "lean": REVIEWER.lean | {"git_diff"},
    }
)
_REFUTER = ROLE.model_copy(
    update={"instructions": REFUTER_INSTRUCTIONS, "tools": ROLE.tools - {"report_finding"}}
)
_MAX_UNANSWERED = 3

Anchored = list[tuple[Claim, Finding | None]]


class PartReviewed(Event):
    kind = "part_reviewed"
    results: Results
    grounds: Grounds | None = None
    seal: str | None = None


@dataclass
class Panel:
    run: Run
    ledger: Ledger
    briefing: Briefing
    anchors: Anchors
    versions: Versions
    sources: HeadSources
    head: str
    """The commit under review. It is empty for a working tree."""
    _unanswered: int = 0
    _preparing: asyncio.Lock = field(default_factory=asyncio.Lock)
    _digests: dict[Excerpt, str] = field(default_factory=dict)

    async def reuse(self, excerpts: list[Excerpt], pushed: Pushed | None) -> list[Excerpt]:
        """Take over the results of an interrupted or a posted review. Returns what has none."""
        twins = Counter[str]()
        for excerpt in excerpts:
            twins[digest := self.briefing.digest(excerpt, self.ledger.observed)] += 1
            self._digests[excerpt] = f"{digest}.{twins[digest]}"
        waiting = {digest: excerpt for excerpt, digest in self._digests.items()}
        events = list(self.run.journal.events(self.run.id, PartReviewed))
        held = await in_thread(lambda: list(self._holding(events, pushed, waiting)))
        self.ledger.memory = Memory(head=self.head, about=self.briefing.about)
        for grounds, results in held:
            if all(digest in waiting for digest in grounds.excerpts):
                for digest in grounds.excerpts:
                    excerpt = waiting.pop(digest)
                    moved = [_moved(one, excerpt.start) for one in results[digest]]
                    self._enter(self._anchored(moved))
                    self.ledger.close([excerpt])
                self._keep(grounds, {digest: results[digest] for digest in grounds.excerpts})
        return list(waiting.values())

    def _holding(
        self, events: list[PartReviewed], pushed: Pushed | None, now: dict[str, Excerpt]
    ) -> Iterator[tuple[Grounds, Results]]:
        for event in reversed(events):
            grounds = event.grounds or Grounds(excerpts=tuple(event.results))
            part = [now[digest] for digest in grounds.excerpts if digest in now]
            if event.seal in (None, self._seal(part, grounds)):
                yield grounds, event.results
        memory = self.ledger.earlier.memory
        if pushed is None or memory.about not in (None, self.briefing.about):
            return
        for grounds in memory.grounds:
            if all(digest in now and digest in memory.results for digest in grounds.excerpts):
                claims = [one for digest in grounds.excerpts for one in memory.results[digest]]
                if pushed.spares(grounds, [now[digest] for digest in grounds.excerpts], claims):
                    yield grounds, memory.results

    def _seal(self, part: Part, grounds: Grounds) -> str:
        """A working tree can change between a run and its resumption."""
        paths = sorted({*(one.file.path for one in part), *(grounds.read or ())})
        return short_hash(*(() if self.head else map(self.versions.untouched, paths)))

    async def review(self, parts: list[Part], source: Source, at_once: int) -> None:
        async def work(queue: Iterator[Part]) -> None:
            for part in queue:
                # A server that refuses every request need not be asked a thousand times.
                if self._unanswered >= _MAX_UNANSWERED and self.ledger.failure:
                    self.ledger.close(part, f"not tried, after: {self.ledger.failure.error}")
                else:
                    await self._review(part, source)

        queue = iter(parts)
        async with asyncio.TaskGroup() as group:
            for _ in range(min(at_once, len(parts))):
                group.create_task(work(queue))

    async def _review(self, part: Part, source: Source) -> None:
        paths = ", ".join(dict.fromkeys(excerpt.file.path for excerpt in part))
        async with self._preparing:
            near = await in_thread(Neighbourhood(part, self.sources, self.versions).find)
        brief = self.briefing.review(part, near, self.ledger.observed)
        anchored: Anchored = []
        read, sought, failure = brief.near, set[str](), None
        for routine, ceiling in brief.routines:
            report = await self._send(ROLE, routine, f"Review {paths}", source)
            if said := routine.result_of(report):
                new = self._anchored([_capped(one, ceiling) for one in said.claims])
                # Findings stand until they are refuted, even if the run is stopped in between.
                self._enter(new)
                anchored += new
                read.update(said.read)
                sought.update(said.sought)
            if report.status != "done":
                failure = report
                break
        done = failure is None
        self.ledger.close(part, f"{failure.status}: {failure.error}" if failure else None)
        self.ledger.failure = self.ledger.failure or failure
        self._unanswered = self._unanswered + 1 if failure and not failure.usage.requests else 0
        if self.run.settings.review.confirm:
            found = merge(finding for _, finding in anchored if finding)
            checks = [self._confirm(finding, anchored, part, source, read) for finding in found]
            done = all(await asyncio.gather(*checks)) and done
        if done:
            self._remember(part, anchored, read, sought)

    async def _confirm(
        self, finding: Finding, among: Anchored, part: Part, source: Source, read: set[str]
    ) -> bool:
        """Drop the finding if it is refuted. Returns whether the second reviewer finished."""
        routine = self.briefing.refute(finding, part)
        report = await self._send(_REFUTER, routine, f"Check {finding.place}", source)
        refutation = routine.result_of(report)
        read.update(refutation.read if refutation else (), [finding.path])
        if refutation and (why := refutation.refuted):
            self.ledger.refuted.append(Refuted(finding=finding, why=cut(why, MAX_TITLE_CHARS)))
            for claim, one in list(among):
                if one and one.overlaps(finding):
                    among.remove((claim, one))
                    self.ledger.findings.remove(one)
        return report.status == "done"

    async def _send(self, role: Role, routine: Routine[Any], task: str, source: Source) -> Report:
        grants = self.run.settings.grants & {Capability.READ, Capability.SECRETS}
        return await self.run.crew.run(Assignment(role, routine, task, source, grants))

    def _anchored(self, claims: list[Claim]) -> Anchored:
        return [(claim, self.anchors.anchor(claim)) for claim in claims]

    def _enter(self, anchored: Anchored) -> None:
        self.ledger.findings += [finding for _, finding in anchored if finding]
        self.ledger.unanchored += [claim for claim, finding in anchored if not finding]

    def _remember(self, part: Part, anchored: Anchored, read: set[str], sought: set[str]) -> None:
        if any(self.ledger.is_serious(claim) for claim, finding in anchored if not finding):
            return
        results: Results = {self._digests[excerpt]: () for excerpt in part}
        for claim, finding in anchored:
            home = next((one for one in part if finding and one.holds(finding)), part[0])
            results[self._digests[home]] += (_moved(claim, -home.start),)
            read.add(finding.path if finding else claim.path)
        others = tuple(sorted(read - {one.file.path for one in part}))
        grounds = Grounds(excerpts=tuple(results), read=others, sought=tuple(sorted(sought)))
        self._keep(grounds, results)
        self.run.emit(
            PartReviewed(results=results, grounds=grounds, seal=self._seal(part, grounds))
        )

    def _keep(self, grounds: Grounds, results: Results) -> None:
        memory = self.ledger.memory or Memory()
        more = {"grounds": (*memory.grounds, grounds), "results": memory.results | results}
        self.ledger.memory = memory.model_copy(update=more)


def _capped(claim: Claim, ceiling: Severity) -> Claim:
    return claim.model_copy(update={"severity": min(claim.severity, ceiling, key=rank)})


def _moved(claim: Claim, lines: int) -> Claim:
    return claim.model_copy(update={"line": claim.line + lines})
