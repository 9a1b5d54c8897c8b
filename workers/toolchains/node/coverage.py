"""The coverage that Node itself writes, for runners that have none of their own."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from pydantic import BaseModel, Field, ValidationError

from workers.files.lines import read_text
from workers.runners.junit import read_report
from workers.runners.places import Places


class _Range(BaseModel):
    start: int = Field(alias="startOffset")
    end: int = Field(alias="endOffset")
    count: int


class _Function(BaseModel):
    ranges: list[_Range]


class _Script(BaseModel):
    url: str
    functions: list[_Function]


class _Report(BaseModel):
    result: list[_Script]


def read_v8(root: Path, places: Places, file: Path) -> Iterator[tuple[str, set[int]]]:
    try:
        scripts = _Report.model_validate_json(read_report(file)).result
    except ValidationError:
        return
    for script in scripts:
        path = places.shorten(unquote(script.url))
        # The offsets in anything compiled are not those of its source.
        if path in places.files and path.endswith("js"):
            yield path, _lines(read_text(root, path), script)


def _lines(text: str, script: _Script) -> set[int]:
    ranges = sorted(
        (r for one in script.functions for r in one.ranges), key=lambda r: r.start - r.end
    )
    ran = bytearray(len(text.encode("utf-16-le", errors="replace")) // 2 + 1)
    for one in ranges:
        size = len(ran[one.start : one.end])
        ran[one.start : one.start + size] = bytes([one.count > 0]) * size
    found, offset = set(), 0
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip() and ran[offset + len(line) - len(line.lstrip())]:
            found.add(number)
        offset += len(line.encode("utf-16-le", errors="replace")) // 2 + 1
    return found
