"""The review as Markdown: for a file, a step summary or a pull request."""

from collections.abc import Container, Iterator

from orchestrator.displays.safe_text import printable
from orchestrator.jobs.review.findings import Assessment, Finding
from orchestrator.jobs.review.formats.escaping import code_span, fenced, markdown, phrase
from orchestrator.jobs.review.formats.lists import side_lists
from orchestrator.jobs.review.formats.proofs import exhibits, notes
from orchestrator.jobs.review.formats.terminal import frame
from workers.text.wording import counted

_CUT_NOTE_CHARS = 100


def document(assessment: Assessment, limit: int | None = None, inline: Container[str] = ()) -> str:
    """At most `limit` characters. Findings whose fingerprint is `inline` get one line each."""
    blocks = list(_blocks(assessment, inline))
    size = 0
    for at, block in enumerate(blocks):
        size += len(block)
        if limit is not None and size > limit - _CUT_NOTE_CHARS:
            rest = (
                f"\n\nCut here, {counted(len(blocks) - at, 'item')} short. `--json` has them all."
            )
            return "".join(blocks[:at]) + rest
    return "".join(blocks)


def comment(finding: Finding, suggestion: str = "suggestion") -> str:
    """A finding as it stands under its own lines."""
    text = "\n\n".join([_title(finding), markdown(finding.body), *_proof(finding)])
    return f"{text}\n\n{fenced(finding.suggestion, suggestion)}" if finding.suggestion else text


def comment_from_afar(finding: Finding) -> str:
    """A finding under other lines than its own, to which no suggestion may be applied."""
    where = f"This is about {code_span(finding.place)}, which the diff does not show."
    return "\n\n".join([_title(finding), where, _details(finding)])


def _title(finding: Finding) -> str:
    return f"**{finding.severity}: {phrase(finding.title)}**{notes(finding)}"


def _blocks(assessment: Assessment, inline: Container[str]) -> Iterator[str]:
    yield f"## ganger review\n\n{assessment.headline()}\n"
    if assessment.summary:
        yield "\n" + "".join(f"- {phrase(row)}\n" for row in assessment.summary.split("\n"))
    for finding in assessment.findings:
        title = f"{code_span(finding.place)} {phrase(finding.title)}{notes(finding)}"
        if finding.fingerprint in inline:
            yield f"\n- **{finding.severity}** {title}\n"
        else:
            yield f"\n### {finding.severity}: {title}\n\n{_details(finding)}\n"
    for title, rows in side_lists(assessment):
        yield f"\n### {title}\n\n"
        for place, why in rows:
            yield f"- {code_span(place)}: {phrase(why)}\n"


def _proof(finding: Finding) -> list[str]:
    return [f"{label}:\n\n{fenced(printable(shown))}" for label, shown in exhibits(finding)]


def _details(finding: Finding) -> str:
    parts = [fenced(frame(finding))] if finding.frame else []
    parts += [markdown(finding.body), *_proof(finding)]
    if finding.suggestion:
        sides = (("-", finding.quote), ("+", finding.suggestion))
        lines = (sign + line for sign, code in sides for line in code.split("\n"))
        parts.append(fenced(printable("\n".join(lines)), "diff"))
    return "\n\n".join(parts)
