"""Keeping a model's text, and a pull request's, from acting on whatever displays it."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import quote

from orchestrator.displays.safe_text import one_line, printable, printable_json

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_BREAK = "\u200b"
_REFERENCE = re.compile(r"@(?=\w)|[#!](?=\d)")
# A host makes a link of a bare address, and that link can swallow the backtick after it.
_MARKUP = re.compile(r"[\\*_\[\]<>&|~#$]|:(?=//)|(?<=www)\.|!$", re.IGNORECASE)
_ADDRESS = re.compile(r"(https?://(?:[^\s<>`\"'()]|\([^\s<>`()]*\))*[\w/=#)-])", re.ASCII)
_BULLET = re.compile(r"(?:-|\\\*|\d{1,3}[.)]) (?=\S)")
# On GitLab, a line that starts with a slash is a command.
_OPENER = re.compile(r"^(\d*)([-+=:/]|(?<=\d)[.)](?= |$))")
# Some other names make a diagram, a formula or a suggestion.
_LANGUAGE = re.compile(
    r"py(thon)?|[jt]sx?|(java|type)script|go|rust|ruby|java|kotlin|swift|php|c|cpp|csharp"
    r"|(ba)?sh|shell|console|diff|json|yaml|toml|sql|html|css|xml|text"
)


def markdown(text: str) -> str:
    """Code, links, lists and bold keep their meaning. The rest renders as written, and notifies
    nobody. It is parsed and written anew, so that a host cannot read it in another way."""
    blocks = []
    for token in _parser().parse(printable(text)):
        if token.type == "inline":
            blocks.append("\n".join(map(_line, _spans(token.children or ()).split("\n"))))
        elif token.type in ("fence", "code_block"):
            language = token.info.strip() if _LANGUAGE.fullmatch(token.info.strip()) else ""
            blocks.append(fenced(token.content.removesuffix("\n"), language))
    return printable("\n\n".join(blocks))


def phrase(text: str) -> str:
    """The same, for the middle of a line."""
    [token] = _parser().parseInline(one_line(text))
    return _spans(token.children or (), bold=False)


def code_span(text: str) -> str:
    code = one_line(text).replace("`", "ˋ") or " "
    return f"`{code}`"


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall(r"`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"


def as_json(value: object) -> str:
    return printable_json(json.dumps(value, indent=2))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["fence", "code", "newline", "backticks", "emphasis", "link"])


def _spans(tokens: Sequence["Token"], *, bold: bool = True) -> str:
    written, text, target = "", "", ""
    for token in tokens:
        if token.type == "text":
            text += token.content
        elif token.tag in ("em", "strong") and not (bold and token.markup == "**"):
            # As in `__init__` and `a*b*c`.
            text += token.markup
        else:
            written += "".join(_words(text, linked=bool(target)))
            text = ""
            if token.type == "code_inline":
                code = token.content.replace("`", "ˋ")
                written += f"{_BREAK * written.endswith('`')}`{code}`"
            elif token.type == "link_open":
                target = str(token.attrs["href"]) or " "
                written += "[" if _ADDRESS.match(target) else r"\["
            elif token.type == "link_close":
                is_link = _ADDRESS.match(target)
                written += f"](<{_safe(target)}>)" if is_link else _escaped(f"]({target})")
                target = ""
            else:
                written += token.markup or "\n"
    return written + "".join(_words(text, linked=False))


def _words(text: str, *, linked: bool) -> Iterator[str]:
    for at, piece in enumerate([text] if linked else _ADDRESS.split(text)):
        yield f"<{_safe(piece)}>" if at % 2 else _escaped(piece)


def _safe(address: str) -> str:
    return quote(address, safe="%/:?#@!$&()*+,;=~")


def _escaped(text: str) -> str:
    quiet = _REFERENCE.sub(rf"\g<0>{_BREAK}", text)
    return _MARKUP.sub(r"\\\g<0>", quiet).replace("`", "&#96;")


def _line(line: str) -> str:
    bullet = _BULLET.match(line := line.strip())
    lead = bullet[0].replace("\\*", "-") if bullet else ""
    return lead + _OPENER.sub(r"\1\\\2", line[bullet.end() if bullet else 0 :])
