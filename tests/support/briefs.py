"""What reviewers would be told about a change, with no model and no crew."""

from orchestrator.jobs.review.briefing import Briefing
from orchestrator.jobs.review.input.head_sources import HeadSources
from orchestrator.jobs.review.input.selection import Selection
from orchestrator.jobs.review.input.versions import Versions
from orchestrator.jobs.review.neighbours import Neighbourhood
from orchestrator.jobs.review.planning import Plan, divide
from orchestrator.jobs.review.skipping import SkipRules
from policies.options.review import ReviewOptions
from workers.diffs.parsing import parse_diff


def briefs(folder, profile, planned=lambda files, parts: None, **flags):
    """Each part with its routines. `planned` is called before the first is briefed."""
    change = Selection(folder, print, follows_ci=False, **flags).find()
    files = parse_diff(change.diff)
    with Versions(folder, change, files) as versions:
        briefing = Briefing(
            change, versions.before, ReviewOptions(), profile, direct=profile.guided
        )
        plan = Plan(files, SkipRules(versions.before, (), versions.may_have_said))
        excerpts = plan.cut(versions.after, briefing.part_chars)
        briefing.survey(files, plan.readable, excerpts)
        for excerpt in excerpts:
            briefing.digest(excerpt)
        parts = divide(excerpts, briefing.part_chars)
        planned(files, parts)
        sources = HeadSources(change, files, versions)
        for part in parts:
            brief = briefing.review(part, Neighbourhood(part, sources, versions).find(), [])
            yield part, [routine for routine, _ in brief.routines]
