"""Whether a change says that a function is to give other results."""

import ast
import re

from workers.review.proving.calls.targets import Target
from workers.review.proving.pair import Pair

_MENDS = re.compile(r"(?i)\b((bug|hot)?fix(e[sd])?|bug|correct(s|ed)?|change[sd]?)\b")
_ALTERS = re.compile(
    rf"{_MENDS.pattern}|\b(feat|now|no longer|(add|allow|handle|make|return|support)s?)\b"
)
_UPKEEP = re.compile(
    r"(?i)\b(refactor|tidy|clean ?up|simplif|renam|speed|performance|optimi[sz]|annotat|docstring"
    r"|(lint\w*|typing|type hints?|mypy|pyright|ruff|flake8|pre-commit|ci|tests?|review)\b"
    r"|(no|not|without) (\w+ )?chang)"
)


def is_announced(pair: Pair, target: Target) -> bool:
    code = {one.path for one in pair.code}
    old, new = ((ast.get_docstring(one) or "").split() for one in (target.old, target.new))
    return (
        pair.reverts
        or any(one.added for one in pair.edits if one.path not in code)
        or new not in ([], old)
        or says_so(pair.headlines, pair.said, target.name)
    )


def says_so(headlines: tuple[str, ...], said: str, name: str) -> bool:
    """A fix is meant to alter some result. Elsewhere, as in a template, its word means little."""
    owner, _, own = name.rpartition(".")
    names = {own, owner} if own.startswith("__") else {own}
    naming = (one for one in said.split("\n") if not names.isdisjoint(re.findall(r"\w+", one)))
    telling = (*filter(_MENDS.search, headlines), *filter(_ALTERS.search, naming))
    return not all(map(_UPKEEP.search, telling))
