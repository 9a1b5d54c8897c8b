"""The checks before a pack reads a whole file that a model named."""

from pathlib import Path

from workers.files.lookup import existing_file
from workers.toolkit.context import ToolContext
from workers.toolkit.factory import ToolError


def file_within(context: ToolContext, path: str, max_bytes: int) -> Path:
    file = existing_file(context, path)
    if file.stat().st_size > max_bytes:
        raise ToolError(f"{path} is larger than the limit of {max_bytes >> 20} MiB.")
    return file
