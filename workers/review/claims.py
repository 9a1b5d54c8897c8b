"""What a reviewer says is wrong, before anyone has checked it."""

from typing import Any, Self, get_args

from policies.frozen import Frozen
from policies.limits import cut
from policies.options.review import Severity, Threshold
from workers.text.decoding import well_formed

MAX_TITLE_CHARS = 200
MAX_BODY_CHARS = 4_000
MAX_CODE_CHARS = 4_000
GRADES = (
    "Severity: critical is a security hole or lost data; high is a wrong result or a crash in "
    "ordinary use; medium is one in a rare case; low is advice."
)

_OTHER_GRADES = {
    **dict.fromkeys(("info", "note", "nit", "trivial", "minor", "suggestion"), "low"),
    **dict.fromkeys(("warning", "moderate"), "medium"),
    "blocker": "critical",
}


def rank(severity: Threshold) -> int:
    return get_args(Threshold).index(severity)


def _graded(word: str) -> str:
    """A grade that cannot be read must not let a finding slip under the gate."""
    return word if word in get_args(Severity) else _OTHER_GRADES.get(word, "high")


class Claim(Frozen):
    path: str
    line: int
    severity: Severity
    title: str
    body: str
    quote: str
    suggestion: str = ""
    """Code to put in place of the quote."""

    @classmethod
    def read(cls, said: dict[str, Any]) -> Self:
        """Whatever can be made of a model's words, within the limits."""

        def text(name: str, limit: int) -> str:
            return cut(well_formed(str(said.get(name) or "")), limit)

        line = text("line", 9)
        suggestion = text("suggestion", MAX_CODE_CHARS + 1)
        return cls.model_validate(
            {
                "path": text("path", 4_096),
                "line": int(line) if line.isdecimal() else 0,
                "severity": _graded(text("severity", 20).strip().lower()),
                "title": " ".join(text("title", MAX_TITLE_CHARS).split()) or "Untitled",
                "body": text("body", MAX_BODY_CHARS).strip(),
                "quote": well_formed(str(said.get("quote") or ""))[:MAX_CODE_CHARS],
                # Half a suggestion would break the code that it is applied to.
                "suggestion": suggestion if len(suggestion) <= MAX_CODE_CHARS else "",
            }
        )
