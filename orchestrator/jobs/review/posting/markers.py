"""What a posted review remembers, in an HTML comment at the very start of each body."""

import base64
import re
import zlib
from typing import NamedTuple, cast, get_args

from pydantic import TypeAdapter

from orchestrator.jobs.review.findings import Finding
from orchestrator.jobs.review.memory import Grounds, Memory, Results
from policies.errors import GangerError
from policies.options.review import Severity

VERSION = 1

_MARKER = re.compile(r"<!-- ganger (finding|summary|grounds) v(\d+) ([\w+/=,]*) -->")
_REVIEWED_AT = re.compile(r"Reviewed at ([0-9a-f]{40,64})\.\s*\Z")
_MAX_UNPACKED_BYTES = 8 * 1024 * 1024


class Thread(NamedTuple):
    """What an inline comment was about."""

    severity: Severity
    marks: list[str]


def finding_marker(finding: Finding) -> str:
    words = (finding.severity, *finding.marks, *finding.subjects)
    return f"<!-- ganger finding v{VERSION} {','.join(words)} -->\n"


def summary_marker(results: Results, limit: int) -> str:
    """At most `limit` characters. An excerpt that does not fit is reviewed again next time."""
    kept = sorted(results.items(), key=lambda item: len(item[1]))
    while True:
        marker = _packed("summary", TypeAdapter(Results).dump_json(dict(kept)))
        if len(marker) <= limit or not kept:
            return marker
        kept = kept[: len(kept) * 3 // 4]


def memory_markers(memory: Memory, limit: int) -> str:
    """The grounds have a marker of their own, so that an older ganger still reads the results."""
    while True:
        marker = _packed("grounds", memory.model_dump_json().encode())
        if len(marker) <= limit // 2 or not (memory.grounds or memory.reproductions):
            return summary_marker(memory.results, limit - len(marker)) + marker
        kept = memory.grounds[: len(memory.grounds) * 3 // 4]
        memory = memory.model_copy(
            update={"grounds": kept} if memory.grounds else {"reproductions": {}}
        )


def read_memory(body: str) -> Memory | None:
    """None if the body is no summary."""
    if (results := read_results(body)) is None:
        return None
    payload = _payload(body.partition("\n")[2], "grounds")
    if payload is None:
        head = _REVIEWED_AT.search(body)
        grounds = tuple(Grounds(excerpts=(digest,)) for digest in results)
        return Memory(head=head[1] if head else "", grounds=grounds, results=results)
    try:
        return Memory.model_validate_json(_unpacked(payload)).model_copy(
            update={"results": results}
        )
    except (ValueError, zlib.error):
        return Memory()


def read_thread(body: str) -> Thread | None:
    severity, *marks = (_payload(body, "finding") or "").split(",")
    return Thread(cast(Severity, severity), marks) if severity in get_args(Severity) else None


def read_results(body: str) -> Results | None:
    """None if the body is no summary. A damaged one remembers nothing."""
    payload = _payload(body, "summary")
    if payload is None:
        return None
    try:
        return TypeAdapter(Results).validate_json(_unpacked(payload))
    except (ValueError, zlib.error):
        return {}


def _packed(kind: str, data: bytes) -> str:
    return f"<!-- ganger {kind} v{VERSION} {base64.b64encode(zlib.compress(data)).decode()} -->\n"


def _unpacked(payload: str) -> bytes:
    return zlib.decompressobj().decompress(base64.b64decode(payload), _MAX_UNPACKED_BYTES)


def _payload(body: str, kind: str) -> str | None:
    found = _MARKER.match(body)
    if found is None or found[1] != kind:
        return None
    if int(found[2]) > VERSION:
        raise GangerError("A newer ganger reviewed this pull request. Upgrade to post on it.")
    return found[3]
