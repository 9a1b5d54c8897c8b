"""Markdown that starts with YAML between two lines of ---, as roles and skills are written."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from policies.errors import UsageError
from workers.text.decoding import decode, well_formed, with_plain_ends

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)
# A description runs to the next known key, whatever colons or examples it holds.
_DESCRIPTION = re.compile(
    r"^description:(.*?)(?=^(?:name|[\w-]*tools|model|max[\w-]+|color"
    r"|license|compatibility|metadata|disable[\w-]+) *:|\Z)",
    re.DOTALL | re.MULTILINE | re.IGNORECASE,
)


class Field(NamedTuple):
    written: str
    node: yaml.Node


def read_front_matter(path: Path, max_bytes: int) -> tuple[dict[str, Field], str]:
    """The fields, by their keys in bare lower case, and the text after them.

    Raises `UsageError` with what is wrong, in words that follow the file's name.
    """
    found = _FRONT_MATTER.fullmatch(text_of(path, max_bytes))
    if found is None:
        raise UsageError("it does not start with front matter between two lines of ---")
    fields: dict[str, Field] = {}
    # Text that was copied from a web page has no-break spaces, which YAML does not take as spaces.
    for written, node in _parse(found[1].replace("\xa0", " ")):
        if (key := re.sub(r"[\s_-]", "", written.lower())) in fields:
            raise UsageError(f"{written} is set twice")
        fields[key] = Field(written, node)
    return fields, found[2]


def text_of(path: Path, max_bytes: int) -> str:
    if not path.is_file():
        raise UsageError("it is not a regular file")
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise UsageError(f"it cannot be read: {error.strerror}") from None
    if len(data) > max_bytes:
        raise UsageError(f"it is over the limit of {max_bytes // 1024} KiB")
    if (decoded := decode(data)) is None:
        raise UsageError("it is not text; save it as UTF-8")
    return with_plain_ends(decoded.lstrip("\ufeff"))


def _parse(front: str) -> list[tuple[str, yaml.Node]]:
    """Keys with their nodes, so that no alias is expanded and a repeated key stays visible."""
    try:
        node = yaml.compose(front, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        node = _parse_loosely(front)
    if not isinstance(node, yaml.MappingNode):
        raise UsageError("its front matter is not a list of `key: value` lines")
    return [(key.value, value) for key, value in node.value if isinstance(key, yaml.ScalarNode)]


def _parse_loosely(front: str) -> Any:
    """Files in the wild often have a description that YAML would need in quotes."""

    def quote(found: re.Match[str]) -> str:
        quoted = json.dumps(found[1], ensure_ascii=False)
        return f"description: {quoted}" + "\n" * found[1].count("\n")

    try:
        return yaml.compose(_DESCRIPTION.sub(quote, front), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f" near line {mark.line + 2}" if mark else ""
        problem = getattr(error, "problem", None) or getattr(error, "reason", "nested too deeply")
        raise UsageError(f"its front matter is not valid YAML{place}: {problem}") from None


def word(fields: dict[str, Field], key: str) -> str:
    return scalar(fields[key].node, key) if key in fields else ""


def scalar(node: yaml.Node, key: str) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise UsageError(f"{key} must be plain text")
    return well_formed(" ".join(node.value.split()))
