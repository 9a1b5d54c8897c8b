"""Bytes to text, for files as editors on any system save them."""

from contextvars import ContextVar
from typing import NamedTuple

_UNICODE = "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32"
# With every code page to choose from, a few Western accents look like Greek or Icelandic.
_CODE_PAGES = """
    cp1252 iso8859-1 cp1250 iso8859-2 cp1251 koi8-r cp932 euc_jis_2004 gb18030 big5hkscs cp949
"""
_WIDER = {"ascii": "utf-8", "iso8859-1": "cp1252"}
# Colours and bells do not make a log binary. Each plus would be tried as UTF-7, which is slow.
_BLANKED = bytes.maketrans(b"\a\b\x1b+", b"    ")

NAMED_ENCODING: ContextVar[str | None] = ContextVar("encoding", default=None)
"""The `encoding` setting of the run whose code is executing: what is not Unicode is in this."""


class Encoding(NamedTuple):
    codec: str = "utf-8"
    confidence: float = 1


def encoding_of(data: bytes) -> Encoding | None:
    """None for what is not text."""
    import chardet

    named = NAMED_ENCODING.get()
    guesses = chardet.detect_all(
        data.translate(_BLANKED),
        ignore_threshold=True,
        include_encodings=f"{_UNICODE} {named or _CODE_PAGES}".split(),
        no_match_encoding=named or "utf-8",
        max_bytes=len(data) or 1,
        compat_names=False,
    )
    # A few accents fit many code pages, and this one is by far the commonest.
    found = max(guesses, key=lambda one: one["confidence"] * (1 + (one["encoding"] == "cp1252")))
    codec = found["encoding"]
    if named and codec and codec not in _UNICODE.split():
        # chardet would answer with a wider relative, which can read even ASCII otherwise.
        return Encoding(named)
    return Encoding(_WIDER.get(codec, codec), found["confidence"]) if codec else None


def encoding_note(data: bytes) -> str:
    """What a tool's result says of a file that is not plain UTF-8."""
    encoding = None if data.isascii() else encoding_of(data)
    return "" if encoding is None or encoding.codec.startswith("utf-8") else encoding.codec


def decode(data: bytes) -> str | None:
    """None for what is not text."""
    encoding = encoding_of(data)
    return data.decode(encoding.codec, "replace") if encoding else None


def marked_codec(data: bytes, encoding: Encoding) -> tuple[str, str]:
    """A codec that keeps the byte order, and the mark to put before the text to get `data` back."""
    if encoding.codec in ("utf-16", "utf-32"):
        return encoding.codec + ("-le" if data[0] == 0xFF else "-be"), "\ufeff"
    return ("utf-8", "\ufeff") if encoding.codec == "utf-8-sig" else (encoding.codec, "")


def with_plain_ends(text: str) -> str:
    """Every line end as LF, also a lone CR and the CR CR LF of a file converted twice."""
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def split_lines(text: str) -> list[str]:
    """Lines without their ends, numbered as git and editors do: a form feed ends no line."""
    lines = text.split("\n")
    if not lines[-1]:
        lines.pop()
    return [line.removesuffix("\r") for line in lines] if "\r" in text else lines


def lines_with_ends(text: str) -> list[str]:
    *lines, last = text.split("\n")
    return [line + "\n" for line in lines] + [last] * bool(last)


def well_formed(text: str) -> str:
    """`text` with lone surrogates spelt out, since JSON, SQLite and terminals refuse them."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()
