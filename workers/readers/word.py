"""The text of a DOCX file, with headings, lists and tables in reading order."""

import zipfile
from collections.abc import Iterator
from typing import Any

from policies.errors import GangerError, missing_extra

MAX_EXPANDED_BYTES = 200 * 1024 * 1024
_W = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_SPACING = {f"{_W}tab": "\t", f"{_W}br": "\n", f"{_W}cr": "\n", f"{_W}noBreakHyphen": "-"}
# Properties, text that was deleted or moved away, and the second copy of each text box.
_UNSHOWN = ("}pPr", "}del", "}moveFrom", "}Fallback")


def read_docx(path: str) -> str:
    try:
        import docx
    except ImportError:
        raise GangerError(f"python-docx is not installed. {missing_extra('documents')}") from None
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_EXPANDED_BYTES:
            raise GangerError(f"The archive expands to more than {MAX_EXPANDED_BYTES >> 20} MiB.")
        if not any(name.startswith("word/") for name in archive.namelist()):
            raise GangerError("This archive is not a Word document. PDF, DOCX and text are read.")
    document = docx.Document(path)
    styles = {style.style_id: style.name or "" for style in document.styles}
    return "\n".join(_blocks(document.element.body, styles))


def _blocks(parent: Any, styles: dict[str, str]) -> Iterator[str]:
    # python-docx's own walk skips content controls and tracked insertions.
    for child in parent:
        if child.tag == f"{_W}p":
            if text := _text(child).strip():
                yield _marker(child, styles) + text
        elif child.tag == f"{_W}tr":
            cells = [cell for cell in child.iter(f"{_W}tc") if _row_of(cell) is child]
            yield "| " + " | ".join(_cell(cell, styles) for cell in cells) + " |"
        else:
            yield from _blocks(child, styles)


def _row_of(cell: Any) -> Any:
    return next(cell.iterancestors(f"{_W}tr"))


def _cell(cell: Any, styles: dict[str, str]) -> str:
    text = " ".join(" ".join(_blocks(cell, styles)).split()).replace("|", "\\|")
    return text + " |" * (min(int(cell.grid_span), 64) - 1)


def _text(element: Any) -> str:
    if element.tag == f"{_W}t":
        return str(element.text or "")
    if str(element.tag).endswith(_UNSHOWN):
        return ""
    inner = _SPACING.get(element.tag) or "".join(map(_text, element))
    return f"\n{inner}\n" if element.tag == f"{_W}p" else inner


def _marker(paragraph: Any, styles: dict[str, str]) -> str:
    style = styles.get(paragraph.style, "")
    if style.startswith("Heading ") and style[8:].isdecimal():
        return "#" * min(int(style[8:]), 6) + " "
    numbered = paragraph.find(f"{_W}pPr/{_W}numPr") is not None
    return "- " if numbered or style.startswith("List") else ""
