"""One role file: YAML front matter, then the role's instructions."""

import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import yaml

from orchestrator.config.front_matter import Field, read_front_matter, scalar, word
from policies.errors import UsageError

MAX_FILE_BYTES = 64 * 1024

_LIMITS = {key.lower(): key for key in ("tools", "disallowedTools", "maxTurns")}
_SYNONYMS = {"maxsteps": "maxturns", "allowedtools": "tools"}
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,39}")
_TOOL = re.compile(r"[^\s,;()]+(?: ?\([^)]*\))?")


@dataclass(frozen=True)
class RoleFile:
    name: str
    description: str
    instructions: str
    tools: tuple[str, ...] | None
    """None where the file does not say."""
    disallowed: tuple[str, ...]
    model: str
    max_turns: int | None


def read_role_file(path: Path, default_name: str) -> RoleFile:
    """Raises `UsageError` with what is wrong, in words that follow the file's name."""
    written, body = read_front_matter(path, MAX_FILE_BYTES)
    fields = _known(written)
    name = "-".join((word(fields, "name") or default_name).lower().split())
    if not _NAME.fullmatch(name):
        raise UsageError(f"the name {name[:60]!r} is not 1 to 40 ASCII letters, digits, - or _")
    if not (description := word(fields, "description")):
        raise UsageError("it has no description, by which the supervisor would choose it")
    turns = word(fields, "maxturns")
    if turns and not re.fullmatch(r"0*[1-9][0-9]{0,8}", turns):
        raise UsageError(f"maxTurns is {turns[:20]!r}, not a whole number above 0")
    return RoleFile(
        name=name,
        description=description,
        instructions=body.strip() or description,
        tools=_tools(fields, "tools") if "tools" in fields else None,
        disallowed=_tools(fields, "disallowedtools"),
        model=word(fields, "model"),
        max_turns=int(turns) if turns else None,
    )


def _known(written: dict[str, Field]) -> dict[str, Field]:
    fields: dict[str, Field] = {}
    for key, field in written.items():
        key = _SYNONYMS.get(key, key)
        if key in fields:
            raise UsageError(f"{field.written} is set twice")
        # Other programs' keys are ignored, but a misspelt limit would leave the role too strong.
        if key not in _LIMITS and (close := get_close_matches(key, _LIMITS, n=1, cutoff=0.8)):
            like = _LIMITS[close[0]]
            raise UsageError(f"{field.written!r} is no known key, but looks like {like}")
        fields[key] = field
    return fields


def _tools(fields: dict[str, Field], key: str) -> tuple[str, ...]:
    if key not in fields:
        return ()
    node = fields[key].node
    items = dict.fromkeys(node.value) if isinstance(node, yaml.SequenceNode) else [node]
    return tuple(name for item in items for name in _TOOL.findall(scalar(item, key)))
