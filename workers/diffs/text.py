"""From a diff's bytes to its text, within the limits."""

import email
import email.policy
import re
from itertools import pairwise
from typing import IO

from workers.diffs.model import DiffError
from workers.text.decoding import encoding_of

MAX_DIFF_BYTES = 32 * 1024 * 1024
MAX_DIFF_LINES = 1_000_000
MAX_DIFF_FILES = 20_000

_FILE_START = rb"(?:\x1b\[[0-9;:]*m)*diff --git "
_BLANKED = bytes.maketrans(bytes([*range(9), *range(14, 32)]), b" " * 27)
_COLOUR = re.compile(r"\x1b\[[0-9;:]*[mK]")
_COLOURED_HEADER = re.compile(r"^(?:\x1b\[[0-9;:]*m)+(?:diff |--- |@@ )", re.MULTILINE)
_MAIL = re.compile(rb"\A(?:From |[A-Z][\w-]*: )")
_NEXT_MAIL = re.compile(rb"^(?=From \S+ +\w{3} \w{3} )", re.MULTILINE)
_ENCODED_MAIL = re.compile(rb"^Content-Transfer-Encoding: *(?:quoted-p|base64)", re.M | re.I)


def too_large(limit: str) -> DiffError:
    return DiffError(
        f"The diff has more than {limit}, which is the limit. Review it in parts, "
        "such as: git diff BASE -- FOLDER | ganger review --diff -"
    )


def check_size(size: int) -> None:
    if size > MAX_DIFF_BYTES:
        raise too_large(f"{MAX_DIFF_BYTES >> 20} MiB")


def read_capped(stream: IO[bytes]) -> bytes:
    data = stream.read(MAX_DIFF_BYTES + 1)
    check_size(len(data))
    return data


def diff_text(data: bytes) -> str:
    """The diff as plain text with LF line ends, whatever saved it."""
    text = decode_by_file(_unwrap_mail(data))
    # In a diff without colours, an escape sequence is part of the code.
    if _COLOURED_HEADER.search(text):
        text = _COLOUR.sub("", text)
    if "\n" not in text:
        text = text.replace("\r", "\n")
    if "\r" in text:
        text = "\n".join(line.rstrip("\r") for line in text.split("\n"))
    return text


def _unwrap_mail(data: bytes) -> bytes:
    if not (_MAIL.match(data) and _ENCODED_MAIL.search(data)):
        return data
    bodies = (
        part.get_payload(decode=True)
        for mail in _NEXT_MAIL.split(data)
        for part in email.message_from_bytes(mail, policy=email.policy.default).walk()
        if part.get_content_type() != "text/html"
    )
    return b"\n".join(body for body in bodies if isinstance(body, bytes))


def decode_by_file(diff: bytes) -> str:
    """Each file in a diff keeps its own encoding."""
    texts = []
    for part in file_parts(diff):
        # A file's control bytes must not make git's own lines look like UTF-16, and so hide it.
        encoding = encoding_of(part.translate(_BLANKED) if re.match(_FILE_START, part) else part)
        if encoding is None:
            raise DiffError("The input is not a unified diff: it is not text.")
        texts.append(part.decode(encoding.codec, "replace"))
    return "".join(texts)


def file_parts(diff: bytes) -> list[bytes]:
    starts = (one.start() for one in re.finditer(b"\n%s" % _FILE_START, b"\n" + diff))
    return [diff[start:stop] for start, stop in pairwise([0, *starts, len(diff)])]
