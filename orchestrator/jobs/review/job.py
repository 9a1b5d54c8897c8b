"""`review`: from a change to findings, and from findings to an exit code."""

import sys
from collections.abc import Mapping
from contextlib import AsyncExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import PrivateAttr

from orchestrator.config.loading import load_settings
from orchestrator.config.settings import Settings
from orchestrator.current_run import Run
from orchestrator.forges.ci import in_gitlab
from orchestrator.jobs.job import Job
from orchestrator.jobs.review import by_code
from orchestrator.jobs.review.anchoring import Anchors
from orchestrator.jobs.review.briefing import Briefing
from orchestrator.jobs.review.findings import Assessment, Omission
from orchestrator.jobs.review.formats.github import annotations, write_step_summary
from orchestrator.jobs.review.formats.writing import print_as, render
from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.checkout import source_for
from orchestrator.jobs.review.input.head_sources import HeadSources
from orchestrator.jobs.review.input.versions import Versions
from orchestrator.jobs.review.ledger import Ledger
from orchestrator.jobs.review.panel import ROLE, Panel
from orchestrator.jobs.review.planning import Plan, divide
from orchestrator.jobs.review.pull_request import Posting
from orchestrator.jobs.review.reuse import pushed_since
from orchestrator.jobs.review.skipping import SkipRules
from orchestrator.jobs.review.summary import describe
from orchestrator.journal.result import Result
from policies.capabilities import Capability
from policies.errors import GangerError, UsageError
from policies.limits import DEFAULT_STEPS, MAX_STEPS
from policies.options.review import Format
from workers.diffs.model import FileDiff
from workers.diffs.parsing import parse_diff
from workers.processes.threads import in_thread
from workers.protocol.events import Notice
from workers.text.wording import counted

if TYPE_CHECKING:
    from orchestrator.jobs.review.proving.prover import Prover

FINDINGS = 1
_BY_CODE = "the checks by code"
_CONFIG_FILES = ("ganger.toml", "pyproject.toml")


class ReviewResult(Assessment, Result):
    posted: bool = False

    def verdict(self) -> int:
        return FINDINGS if self.blocking() else super().verdict()


@dataclass
class _Progress:
    """It outlives the run's services, since the reports are written after they have closed."""

    files: list[FileDiff] | None = None
    ledger: Ledger | None = None
    posting: Posting | None = None


class Review(Job):
    kind = "review"
    result_type = ReviewResult
    change: Change
    format: Format = "terminal"
    output: Path | None = None
    post: bool = False
    _progress: _Progress = PrivateAttr(default_factory=_Progress)

    @property
    def title(self) -> str:
        return self.change.title or "a diff"

    def load_settings(self, flags: Mapping[str, Any]) -> Settings:
        files = self._progress.files = parse_diff(self.change.diff)
        with Versions(Path(flags["workspace"]), self.change, files) as versions:
            before = {name: versions.before(name) for name in _CONFIG_FILES}
        encoded = {name: text.encode() for name, text in before.items() if text is not None}
        settings = load_settings(flags, project_file=encoded.get)
        if flags.get("review", {}).get("checks") and not settings.review.prove:
            raise UsageError("--check names what --prove runs, so add --prove.")
        if any(file.path == "ganger.toml" for file in files):
            notice = "The change edits ganger.toml, so the version before it applies."
            return settings.model_copy(update={"notices": (*settings.notices, notice)})
        return settings

    async def perform(self, run: Run) -> None:
        progress, options = self._progress, run.settings.review
        secrets = Capability.SECRETS in run.settings.grants
        files = progress.files or await in_thread(lambda: parse_diff(self.change.diff))
        with Versions(run.workspace, self.change, files, secrets=secrets) as versions:
            rules = SkipRules(versions.before, options.skip, versions.may_have_said)
            plan = await in_thread(lambda: Plan(files, rules, secrets=secrets, model=options.model))
            plan.unreviewed += self.change.missing
            ledger = progress.ledger = Ledger(plan, len(files), options.fail_on, options.gate)
            ledger.summary.change = describe(self.change.heading, files)
            if files:
                ledger.owed[_BY_CODE] = None
            if options.prove and files:
                ledger.owed["--prove"] = None
            if self.post and self.change.pull:
                progress.posting = Posting(self.change.pull, ledger, files, run)
            elif self.change.queued:
                await Posting(self.change.queued, ledger, files, run).heed_waivers()
            # A finding shows the lines around its quote, so a guess must not anchor in a secret.
            shown = (file for file in files if secrets or not file.may_hold_secrets)
            anchors = Anchors([*shown, *plan.readable], versions.after)
            if not options.model:
                ledger.pending = {}
                ledger.summary.unchecked.append("no model read the change")
            posting = progress.posting.around_review() if progress.posting else nullcontext()
            async with posting, AsyncExitStack() as trees:
                if files:
                    found = await in_thread(
                        lambda: by_code.examine(
                            self.change, files, versions, plan.ruled_out, secrets=secrets
                        )
                    )
                    ledger.observe(found, anchors)
                    del ledger.owed[_BY_CODE]
                prover = await self._prove(run, files, ledger, anchors, trees)
                if options.model and plan.readable:
                    await self._ask_reviewers(run, ledger, files, versions, anchors)
                    if prover:
                        await prover.reproduce()

    async def _prove(
        self,
        run: Run,
        files: list[FileDiff],
        ledger: Ledger,
        anchors: Anchors,
        trees: AsyncExitStack,
    ) -> "Prover | None":
        if not (run.settings.review.prove and files):
            return None
        from orchestrator.jobs.review.proving.prover import Prover

        prover = Prover(run, self.change, files, ledger, trees)
        await prover.compare(anchors)
        return prover

    async def _ask_reviewers(
        self, run: Run, ledger: Ledger, files: list[FileDiff], versions: Versions, anchors: Anchors
    ) -> None:
        profile, options = await run.gate.profile(ROLE), run.settings.review
        direct = profile.guided if options.method == "auto" else options.method == "direct"
        steps = min(run.settings.max_steps or DEFAULT_STEPS, MAX_STEPS)
        change = self.change
        briefing = Briefing(change, versions.before, options, profile, direct=direct, steps=steps)
        limit = briefing.part_chars
        excerpts = await in_thread(lambda: ledger.plan.cut(versions.after, limit))
        await in_thread(lambda: briefing.survey(files, ledger.plan.readable, excerpts))
        ledger.pending = dict.fromkeys(excerpts)
        names = [one.qualified for excerpt in excerpts for one in excerpt.touched]
        ledger.summary.change = describe(change.heading, files, names)
        sources = HeadSources(change, files, versions)
        panel = Panel(run, ledger, briefing, anchors, versions, sources, change.commit)
        pushed = None
        if (earlier := ledger.earlier.memory).grounds and not options.full:
            pushed = await pushed_since(earlier.head, change, run.workspace, sources.text)
        fresh = await panel.reuse(excerpts, pushed)
        if briefing.cuts_rules:
            run.emit(Notice(text="The project's instructions are cut to fit the model's window."))
        if reused := len(excerpts) - len(fresh):
            run.emit(Notice(text=f"Reusing the results for {counted(reused, 'unchanged hunk')}."))
        if fresh:
            run.crew.warm_up()
            source = await in_thread(lambda: source_for(self.change, run.settings))
            await panel.review(divide(fresh, limit), source, run.settings.parallel or profile.slots)
        unread = {one.file.path for one in ledger.pending}
        if deleted := sum(one.status == "deleted" for one in ledger.plan.readable):
            ledger.summary.unchecked.append(f"the text of {counted(deleted, 'deleted file')}")
        if read := {one.file.path for one in excerpts if one.lines} - unread:
            ledger.summary.checked.append(f"{profile.name} read {counted(len(read), 'file')}")

    def result(self, run: Run, base: Result) -> Result:
        ledger, posting = self._progress.ledger, self._progress.posting
        if ledger is None:
            whole = Omission(path=".", why=base.error or "not reached")
            assessment = Assessment(unreviewed=(whole,))
        else:
            assessment = ledger.assessment(base.error)
        fields = dict(base) | dict(assessment) | {"answer": assessment.headline()}
        if base.status == "done" and assessment.unreviewed:
            failure, first = ledger and ledger.failure, assessment.unreviewed[0]
            fields["status"] = failure.status if failure else "failed"
            fields["error"] = (
                failure.error if failure else f"Not reviewed: {first.path}: {first.why}"
            )
        return ReviewResult(**fields, posted=bool(posting and posting.posted))

    async def conclude(self, run: Run, result: Result) -> None:
        assert isinstance(result, ReviewResult)
        if result.forced_exit == UsageError.exit_code:
            return
        posting = self._progress.posting
        read_only = bool(posting and posting.read_only)
        if read_only and not in_gitlab() and (self.format != "github" or self.output):
            # The runner reads both streams, and stdout may be kept for another program.
            print(annotations(result), file=sys.stderr)
        try:
            if read_only or self.format == "github":
                write_step_summary(result)
            if self.output:
                self.output.write_text(render(result, self.format) + "\n", encoding="utf-8")
        except OSError as error:
            raise GangerError(
                f"Cannot write {error.filename}: {error.strerror}. See: ganger show"
            ) from None

    def as_text(self, result: Result) -> str:
        assert isinstance(result, ReviewResult)
        return render(result, "terminal")

    def present(self, result: Result) -> None:
        assert isinstance(result, ReviewResult)
        if result.forced_exit != UsageError.exit_code:
            print_as(result, "terminal" if self.output else self.format)
