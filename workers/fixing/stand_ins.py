"""Giving files of a private tree other contents for a while."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def standing_in(root: Path, texts: Mapping[str, str]) -> Iterator[None]:
    files = {root / path: text for path, text in texts.items()}
    originals = {
        file: (file.read_bytes(), file.stat().st_mode)
        for file in files
        if file.is_file() and file.resolve() == file
    }
    try:
        for file, (content, mode) in originals.items():
            shebang = content.partition(b"\n")[0] + b"\n" if content.startswith(b"#!") else b""
            _replace(file, shebang + files[file].encode(errors="replace"), mode)
        yield
    finally:
        for file, original in originals.items():
            _replace(file, *original)


def _replace(file: Path, content: bytes, mode: int) -> None:
    # A command may have put a link in the file's place, which must not be written through.
    if file.parent.resolve() == file.parent and file.parent.is_dir():
        file.unlink(missing_ok=True)
        file.write_bytes(content)
        file.chmod(mode)
