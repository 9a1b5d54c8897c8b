"""Giving files of a private tree other contents for a while."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from workers.editing.encodings import encode_edited
from workers.text.decoding import decode


class Original:
    """A source file as it stands, to try other texts in its place and in its encoding."""

    def __init__(self, root: Path, path: str) -> None:
        self._root, self.path = root, path
        self._content = (root / path).read_bytes()
        self.text = decode(self._content) or ""

    def replaced_by(self, text: str) -> AbstractContextManager[None]:
        return standing_in(self._root, {self.path: self._encoded(text)})

    def write(self, text: str) -> None:
        file = self._root / self.path
        _replace(file, self._encoded(text), file.stat().st_mode)

    def _encoded(self, text: str) -> bytes:
        return encode_edited(self.path, text, self._content)


@contextmanager
def standing_in(root: Path, texts: Mapping[str, str | bytes | None]) -> Iterator[None]:
    """None takes a file away. Only bytes make a new one, or replace a script's first line."""
    files = {root / path: text for path, text in texts.items()}
    originals: dict[Path, tuple[bytes | None, int]] = {}
    for file in (one for one in files if one.resolve() == one):
        if file.is_file():
            originals[file] = file.read_bytes(), file.stat().st_mode
        elif isinstance(files[file], bytes) and not file.exists():
            with suppress(OSError):
                file.parent.mkdir(parents=True, exist_ok=True)
                originals[file] = None, 0o644
    try:
        for file, (content, mode) in originals.items():
            if isinstance(text := files[file], str):
                content = content or b""
                shebang = content.partition(b"\n")[0] + b"\n" if content.startswith(b"#!") else b""
                text = shebang + text.encode(errors="replace")
            _replace(file, text, mode)
        yield
    finally:
        for file, original in originals.items():
            _replace(file, *original)


def discard(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _replace(file: Path, content: bytes | None, mode: int) -> None:
    # A command may have put a link in the file's place, which must not be written through.
    if file.parent.resolve() == file.parent and file.parent.is_dir():
        file.unlink(missing_ok=True)
        if content is not None:
            file.write_bytes(content)
            file.chmod(mode)
