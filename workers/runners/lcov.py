"""LCOV, which most coverage tools can write."""

import re
from collections.abc import Iterator
from pathlib import Path

from workers.runners.junit import read_report


def read_lcov(file: Path) -> Iterator[tuple[str, set[int]]]:
    """Each file's name, with its lines that were run."""
    for record in read_report(file).decode(errors="replace").split("end_of_record"):
        if name := re.search(r"^SF:(.+?)\r?$", record, re.MULTILINE):
            yield name[1], set(map(int, re.findall(r"^DA:(\d+),[1-9]", record, re.MULTILINE)))
