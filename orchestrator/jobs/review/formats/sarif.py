"""SARIF 2.1.0, as GitHub's code scanning reads it."""

from typing import Any, get_args
from urllib.parse import quote

from orchestrator.jobs.review.findings import Assessment, Finding, Omission
from orchestrator.jobs.review.formats.escaping import as_json, markdown
from orchestrator.jobs.review.formats.proofs import explanation
from policies.options.review import Severity

MAX_RESULTS = 5_000

_LEVELS = {"low": "note", "medium": "warning", "high": "error", "critical": "error"}


def sarif(assessment: Assessment) -> str:
    rules = [
        {
            "id": f"review/{severity}",
            "shortDescription": {"text": f"A {severity}-severity problem found in review"},
            "defaultConfiguration": {"level": _LEVELS[severity]},
        }
        for severity in get_args(Severity)
    ]
    notes = [_note("error", "Not reviewed", one) for one in assessment.unreviewed]
    notes += [_note("note", "Skipped", one) for one in assessment.skipped]
    run = {
        "tool": {"driver": {"name": "ganger", "rules": rules}},
        "invocations": [
            {"executionSuccessful": not assessment.unreviewed, "toolExecutionNotifications": notes}
        ],
        "properties": {"summary": assessment.summary},
        "results": [_result(finding) for finding in assessment.findings[:MAX_RESULTS]],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return as_json({"$schema": schema, "version": "2.1.0", "runs": [run]})


def _result(finding: Finding) -> dict[str, Any]:
    region: dict[str, Any] = {"startLine": finding.head_line}
    if finding.side == "new":
        region |= {"endLine": finding.end_line, "snippet": {"text": finding.quote}}
    text = f"{finding.title}\n\n{explanation(finding)}".strip()
    # In a SARIF message, braces mark placeholders.
    text = text.replace("{", "{{").replace("}", "}}")
    result = {
        "ruleId": f"review/{finding.severity}",
        "level": _LEVELS[finding.severity],
        # In SARIF's plain text, `[words](target)` is a link.
        "message": {"text": text.replace("](", "\\]("), "markdown": markdown(text)},
        "locations": [{"physicalLocation": {**_artifact(finding.path), "region": region}}],
        "partialFingerprints": {
            # The only one that GitHub reads. Without it, an upload can repeat every alert.
            "primaryLocationLineHash": f"{finding.fingerprint[:16]}:1",
            "gangerQuotedLine/v1": finding.fingerprint,
        },
        "properties": finding.model_dump(include={"evidence", "proof"}, exclude_none=True),
    }
    if finding.resolved:
        result["suppressions"] = [{"kind": "external", "justification": "Resolved in review"}]
    if finding.suggestion:
        lines = {"startLine": finding.line, "endLine": finding.end_line}
        edit = {"deletedRegion": lines, "insertedContent": {"text": finding.suggestion}}
        change = {**_artifact(finding.path), "replacements": [edit]}
        result["fixes"] = [{"artifactChanges": [change]}]
    return result


def _note(level: str, what: str, omission: Omission) -> dict[str, Any]:
    return {
        "level": level,
        "message": {"text": f"{what}: {omission.why}"},
        "locations": [{"physicalLocation": _artifact(omission.path)}],
    }


def _artifact(path: str) -> dict[str, Any]:
    return {"artifactLocation": {"uri": quote(path), "uriBaseId": "%SRCROOT%"}}
