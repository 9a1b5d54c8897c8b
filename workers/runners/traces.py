"""What a runner that follows each test's lines writes as `lines-*.json`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from workers.runners.junit import read_report

Line = tuple[str, int, int]
"""A path, the first line of a function in it, and a line of that function."""


class Trace(BaseModel):
    failed: dict[str, list[Line]] = {}
    passed: list[tuple[Line, int]] = []
    """With the number of tests that ran it."""
    values: dict[str, list[tuple[str, int, str]]] = {}
    """For a failing test, each function's path, first line and variables at its end."""


def read_traces(folder: Path) -> Iterator[Trace]:
    for file in folder.glob("lines-*.json"):
        with suppress(ValidationError):
            yield Trace.model_validate_json(read_report(file))
