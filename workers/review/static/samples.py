"""Files that may be broken on purpose, as far as their paths tell."""

import re
from collections.abc import Callable

from workers.checks.protection import is_test_file

_FIXTURES = re.compile(
    r"(^|/)(_*(test_?)?(fixtures?|snapshots?)_*|(_+|test[_-]?)(data|cases|inputs?|resources|samples?)_*"
    r"|[\w-]*[_-]fixtures?|golden|corpus|baselines|node_modules|_?vendor(ed)?|third_party)/|\{\{"
    r"|(^|/)(tests?|specs?|__tests__|data)/(.*[/_.-])?(invalid|broken|bad|malformed|syntax_?errors?)",
    re.IGNORECASE,
)
# These are also names for a project's own code.
_DATA = re.compile(r"(^|/)(data|cases|inputs?|resources)(?=/)", re.IGNORECASE)
_PATTERNS = re.compile(r"(^|/)([\w-]*templates?|samples?|skeleton|snippets)(?=/)", re.IGNORECASE)


def is_fixture(path: str) -> bool:
    """A test's input, or a copy of others' code."""
    is_named = _DATA.search(path) or _PATTERNS.search(path)
    return bool(_FIXTURES.search(path) or (is_named and is_test_file(path)))


def is_sample(
    path: str, exists: Callable[[str], bool] = lambda _: False, *, is_new: bool = True
) -> bool:
    """A fixture, a template, or a new file among data. A Python package is none of the last two."""
    folders = [*_PATTERNS.finditer(path), *(_DATA.finditer(path) if is_new else ())]
    return is_fixture(path) or not all(
        exists(f"{path[: one.end()]}/__init__.py") for one in folders
    )
