"""What a posted review remembers, in an HTML comment at the very start of each body."""

import base64
import re
import zlib
from typing import NamedTuple, cast, get_args

from pydantic import TypeAdapter

from orchestrator.jobs.review.findings import Finding
from policies.errors import GangerError
from policies.options.review import Severity
from workers.review.claims import Claim

VERSION = 1

# What was found in each excerpt, by its digest. A claim's line counts from the excerpt's first.
Results = dict[str, tuple[Claim, ...]]

_MARKER = re.compile(r"<!-- ganger (finding|summary) v(\d+) ([\w+/=,]*) -->")
_MAX_UNPACKED_BYTES = 8 * 1024 * 1024


class Thread(NamedTuple):
    """What an inline comment was about."""

    severity: Severity
    marks: list[str]


def finding_marker(finding: Finding) -> str:
    return f"<!-- ganger finding v{VERSION} {','.join((finding.severity, *finding.marks))} -->\n"


def summary_marker(results: Results, limit: int) -> str:
    """At most `limit` characters. An excerpt that does not fit is reviewed again next time."""
    kept = sorted(results.items(), key=lambda item: len(item[1]))
    while True:
        packed = base64.b64encode(zlib.compress(TypeAdapter(Results).dump_json(dict(kept))))
        marker = f"<!-- ganger summary v{VERSION} {packed.decode()} -->\n"
        if len(marker) <= limit or not kept:
            return marker
        kept = kept[: len(kept) * 3 // 4]


def read_thread(body: str) -> Thread | None:
    severity, *marks = (_payload(body, "finding") or "").split(",")
    return Thread(cast(Severity, severity), marks) if severity in get_args(Severity) else None


def read_results(body: str) -> Results | None:
    """None if the body is no summary. A damaged one remembers nothing."""
    payload = _payload(body, "summary")
    if payload is None:
        return None
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(payload), _MAX_UNPACKED_BYTES)
        return TypeAdapter(Results).validate_json(data)
    except (ValueError, zlib.error):
        return {}


def _payload(body: str, kind: str) -> str | None:
    found = _MARKER.match(body)
    if found is None or found[1] != kind:
        return None
    if int(found[2]) > VERSION:
        raise GangerError("A newer ganger reviewed this pull request. Upgrade to post on it.")
    return found[3]
