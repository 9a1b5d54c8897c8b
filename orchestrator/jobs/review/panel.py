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
from orchestrator.jobs.review.excerpts import Excerpt
from orchestrator.jobs.review.findings import Finding, Refuted
from orchestrator.jobs.review.ledger import Ledger
from orchestrator.jobs.review.planning import Part
from orchestrator.jobs.review.posting.markers import Results
from policies.capabilities import Capability
from policies.limits import cut
from policies.roles import REVIEWER, Role
from workers.agent.kit import Routine
from workers.protocol.events import Event
from workers.protocol.reports import Report
from workers.review.claims import MAX_TITLE_CHARS, Claim
from workers.trees.source import Source

# These two would present the change's own instructions and notes as the project's.
ROLE = REVIEWER.model_copy(
    update={"tools": REVIEWER.tools - {"read_project_instructions", "recall"}}
)
_REFUTER = ROLE.model_copy(
    update={"instructions": REFUTER_INSTRUCTIONS, "tools": ROLE.tools - {"report_finding"}}
)
_MAX_UNANSWERED = 3

Anchored = list[tuple[Claim, Finding | None]]


class PartReviewed(Event):
    kind = "part_reviewed"
    results: Results


@dataclass
class Panel:
    run: Run
    ledger: Ledger
    briefing: Briefing
    anchors: Anchors
    _unanswered: int = 0
    _digests: dict[Excerpt, str] = field(default_factory=dict)

    def reuse(self, excerpts: list[Excerpt]) -> list[Excerpt]:
        """Take over the results of a posted or interrupted review. Returns what has none."""
        known = {} if self.run.settings.review.full else dict(self.ledger.earlier.results)
        for event in self.run.journal.events(self.run.id, PartReviewed):
            known |= event.results
        fresh, twins = [], Counter[str]()
        for excerpt in excerpts:
            twins[digest := self.briefing.digest(excerpt)] += 1
            digest = self._digests[excerpt] = f"{digest}.{twins[digest]}"
            if digest not in known:
                fresh.append(excerpt)
                continue
            self._enter(self._anchored([_moved(one, excerpt.start) for one in known[digest]]))
            self.ledger.results[digest] = known[digest]
            self.ledger.close([excerpt])
        return fresh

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
        routine = self.briefing.review(part)
        report = await self._send(ROLE, routine, f"Review {paths}", source)
        said = routine.result_of(report)
        anchored = self._anchored(list(said.claims) if said else [])
        # Findings stand until they are refuted, even if the run is stopped in between.
        self._enter(anchored)
        done = report.status == "done"
        self.ledger.close(part, None if done else f"{report.status}: {report.error}")
        self.ledger.failure = self.ledger.failure or (None if done else report)
        self._unanswered = 0 if done or report.usage.requests else self._unanswered + 1
        if self.run.settings.review.confirm:
            found = merge(finding for _, finding in anchored if finding)
            checks = [self._confirm(finding, anchored, part, source) for finding in found]
            done = all(await asyncio.gather(*checks)) and done
        if done:
            self._remember(part, anchored)

    async def _confirm(self, finding: Finding, among: Anchored, part: Part, source: Source) -> bool:
        """Drop the finding if it is refuted. Returns whether the second reviewer finished."""
        routine = self.briefing.refute(finding, part)
        report = await self._send(_REFUTER, routine, f"Check {finding.place}", source)
        if (refutation := routine.result_of(report)) and (why := refutation.refuted):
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

    def _remember(self, part: Part, anchored: Anchored) -> None:
        results: Results = {self._digests[excerpt]: () for excerpt in part}
        for claim, finding in anchored:
            homes = [one for one in part if finding is None or one.holds(finding)]
            if not homes:
                # Any excerpt may have caused a finding elsewhere, so none is reused.
                return
            results[self._digests[homes[0]]] += (_moved(claim, -homes[0].start),)
        self.ledger.results |= results
        self.run.emit(PartReviewed(results=results))


def _moved(claim: Claim, lines: int) -> Claim:
    return claim.model_copy(update={"line": claim.line + lines})
