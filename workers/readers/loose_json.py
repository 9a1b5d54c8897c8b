"""JSON as editors' settings files have it, with comments and trailing commas."""

import json
import re
from typing import Any

_STRING = r'("(?:\\.|[^"\\])*+")'
_COMMENT = re.compile(_STRING + r"|//[^\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(_STRING + r"|,(?=\s*[]}])")


def load_loose_json(text: str) -> Any:
    for pattern in (_COMMENT, _TRAILING_COMMA):
        # Line breaks stay, for an error's line number.
        text = pattern.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    return json.loads(text)
