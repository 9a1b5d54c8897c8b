"""Taking code out of a model's reply, and putting it in the place of the old."""

import ast
import hashlib
import re
import textwrap
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import dropwhile, takewhile

from workers.fixing.gaps import Gap
from workers.fixing.suspects import Excerpt
from workers.index.definitions import definitions, parse
from workers.index.languages import language_of
from workers.toolchains.python.census import Function, parse_python

_BLOCK = re.compile(r"```[\w+#-]*[ \t]*\n(.*?)(?:^[ \t]*```|\Z)", re.DOTALL | re.MULTILINE)
_STRING = re.compile(r"""(?<=")[^"]*(?=")|(?<=')[^']*(?=')""")


@dataclass(frozen=True)
class Parts:
    """A Python function, taken apart at the left margin."""

    decorators: str
    header: str
    docstring: str
    """As it is written, with its quotes and indentation."""
    body: str

    @classmethod
    def of(cls, text: str) -> "Parts | None":
        text = _dedent(text)
        module = parse_python(text)
        if module is None or not module.body or not isinstance(node := module.body[0], Function):
            return None
        lines, first = text.split("\n"), node.body[0]
        if lines[first.lineno - 1][: first.col_offset].strip():
            return cls.of(ast.unparse(node))
        start = min([first.lineno, *(d.lineno for d in getattr(first, "decorator_list", ()))]) - 1
        while re.match(r"\s*(#|$)", lines[start - 1]):
            start -= 1
        end = (first.end_lineno or 0) if ast.get_docstring(node) is not None else start
        spans = (
            lines[: node.lineno - 1],
            lines[node.lineno - 1 : start],
            lines[start:end],
            lines[end:],
        )
        return cls(*("".join(f"{line}\n" for line in span) for span in spans))

    @property
    def indent(self) -> str:
        first = next(line for line in (self.docstring + self.body).split("\n") if line.strip())
        return first[: len(first) - len(first.lstrip())]


@dataclass(frozen=True)
class Candidate:
    function: str
    """At the left margin."""
    imports: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        """The same for candidates that differ only in comments and layout."""
        parts = Parts.of(self.function)
        module = parse_python(f"{parts.header}{parts.body}") if parts else None
        text = ast.dump(module) if module else "".join(self.function.split())
        return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def current(suspect: Excerpt) -> Candidate:
    return Candidate(_dedent(suspect.text))


def extract(reply: str, suspect: Excerpt) -> Candidate | None:
    """The last version of the suspect that the reply defines, if there is one that parses."""
    reply = reply.replace("\r\n", "\n")
    for block in reversed(_BLOCK.findall(reply) or [reply]):
        read = _python if suspect.path.endswith(".py") else _other
        if candidate := read(textwrap.dedent(block), suspect):
            function = _keeping_remarks(suspect.path, current(suspect).function, candidate.function)
            return Candidate(function, candidate.imports)
    return None


def fill(reply: str, suspect: Excerpt, gap: Gap) -> Candidate | None:
    """The function with as much of the reply in its gap as parses there."""
    reply = reply.replace("\r\n", "\n")
    lines = (_BLOCK.findall(reply) or [reply])[-1].rstrip().split("\n")
    above, below = (
        next((line.strip() for line in side if line.strip()), "")
        for side in (gap.above[::-1], gap.below)
    )
    bare = [line.strip() for line in lines]
    # A bracket alone, or a line that the gap has too, does not show where the gap starts.
    if above in bare and re.search(r"\w", above) and above not in map(str.strip, gap.old):
        lines = lines[bare.index(above) + 1 :]
    # Its comments are its own musings. The old ones are put back below.
    lines = [
        line for line in lines if not line.lstrip().startswith(f"{comment_mark(suspect.path)} ")
    ]
    lines = list(dropwhile(lambda line: not line.strip(), lines))
    if not lines:
        return None
    own, margin = margin_of(lines[0]), margin_of(gap.old[0])
    inside = takewhile(lambda line: line.startswith(own) or not line.strip(), lines)
    lines = [line and margin + line.removeprefix(own) for line in inside]
    lines = list(
        takewhile(lambda line: not line or line not in gap.below[:1] or line in gap.old, lines)
    )
    for end in range(len(lines), 0, -1):
        if lines[end - 1].strip() not in ("", below) or lines[end - 1] in filter(None, gap.old):
            new = _keeping_remarks(suspect.path, "\n".join(gap.old), "\n".join(lines[:end]))
            function = _dedent("\n".join([*gap.above, new, *gap.below]))
            if _parses(suspect.path, function):
                return Candidate(function)
    return None


def comment_mark(path: str) -> str:
    return "#" if path.endswith((".py", ".rb")) else "//"


def keeps_header(suspect: Excerpt, candidate: Candidate) -> bool:
    """Whether all that differs lies in the body of a Python function."""
    old, new = Parts.of(suspect.text), Parts.of(candidate.function)
    return bool(old and new and old.header == new.header and not candidate.imports)


def _parses(path: str, function: str) -> bool:
    if path.endswith(".py"):
        return parse_python(function) is not None
    language, forms = language_of(path), ("{}", "class A {{\n{}\n}}", "a = {{\n{}\n}}")
    sources = (form.format(function).encode(errors="replace") for form in forms)
    return language is not None and not all(parse(language, one).has_error for one in sources)


def _keeping_remarks(path: str, old: str, new: str) -> str:
    """Lines that say the same keep their old spelling, and the comments above and beside them."""
    mark = comment_mark(path)
    remark = re.compile(rf"""^\s*{mark}.*| +{mark} [^'"]*$""")

    def chunks(text: str) -> list[list[str]]:
        found: list[list[str]] = [[]]
        for line in text.split("\n"):
            found[-1].append(line)
            found += [[]] * bool(remark.sub("", line).strip())
        return found

    def key(chunk: list[str]) -> str:
        line = remark.sub("", "".join(chunk[-1:]))
        return margin_of(line) + "".join(line.replace("'", '"').split(" "))

    def is_same(one: list[str], other: list[str]) -> bool:
        # Inside a string, spaces and quotes are content.
        return _STRING.findall("".join(one[-1:])) == _STRING.findall("".join(other[-1:]))

    before, after = chunks(old), chunks(new)
    matcher = SequenceMatcher(None, list(map(key, before)), list(map(key, after)), autojunk=False)
    for kind, start, end, first, last in matcher.get_opcodes():
        for was, number in zip(before[start:end], range(first, last), strict=False):
            if kind == "equal" and was and key(was).strip() and is_same(was, after[number]):
                after[number] = was
            elif after[number] and key(was).strip() and any(map(str.strip, was[:-1])):
                after[number] = [*was[:-1], after[number][-1]]
    return "\n".join(line for chunk in after for line in chunk)


def splice(text: str, suspect: Excerpt, candidate: Candidate) -> str:
    """The file's `text` with the suspect replaced. Every other line keeps its bytes."""
    lines = text.split("\n")
    first, last = suspect.definition.first, suspect.definition.last
    end = "\r" if lines[first - 1].endswith("\r") else ""
    function = _indent(candidate.function.rstrip("\n"), margin_of(suspect.text)).split("\n")
    new = [line + end for line in function]
    if not lines[last - 1].endswith("\r"):
        new[-1] = function[-1]
    lines[first - 1 : last] = new
    present = {line.strip() for line in lines if not line[:1].isspace()}
    at = _import_line(text)
    lines[at:at] = [line + end for line in candidate.imports if line not in present]
    return "\n".join(lines)


def margin_of(text: str) -> str:
    return text[: len(text) - len(text.lstrip(" \t"))]


def _inside_strings(text: str) -> set[int]:
    """The indexes of lines that go on with a string, where indentation is content."""
    wrapped = f"if 1:\n{text}" if margin_of(text) else f"\n{text}"
    module = parse_python(wrapped)
    return {
        index
        for node in (ast.walk(module) if module else ())
        if isinstance(node, ast.Constant | ast.JoinedStr)
        for index in range(node.lineno - 1, (node.end_lineno or 0) - 1)
    }


def _dedent(text: str) -> str:
    margin, kept = margin_of(text), _inside_strings(text)
    lines = enumerate(text.split("\n"))
    return "\n".join(line if n in kept else line.removeprefix(margin) for n, line in lines)


def _indent(text: str, margin: str) -> str:
    kept = _inside_strings(text)
    lines = enumerate(text.split("\n"))
    return "\n".join(line if n in kept or not line.strip() else margin + line for n, line in lines)


def _other(block: str, suspect: Excerpt) -> Candidate | None:
    # A method parses only inside a class.
    for offset, text in ((0, block), (1, f"class A {{\n{block}\n}}")):
        for one in reversed(definitions(suspect.path, text)):
            if one.kind == "function" and one.name == suspect.definition.name:
                lines = block.split("\n")[one.first - 1 - offset : one.last - offset]
                return Candidate(_with_same_prefix(_dedent("\n".join(lines)), suspect))
    return None


def _with_same_prefix(function: str, suspect: Excerpt) -> str:
    """Models drop the word that makes a function public."""
    prefix = re.match(r"(export (default )?|pub(\(\w+\))? )", suspect.text.lstrip())
    missing = prefix and not function.startswith(("export ", "pub ", "pub("))
    return prefix[0] + function if prefix and missing else function


def _python(block: str, suspect: Excerpt) -> Candidate | None:
    module, name = _parse_start(block), suspect.definition.name
    nodes = [n for n in (ast.walk(module) if module else ()) if isinstance(n, Function)]
    named = [node for node in nodes if node.name == name]
    if module is None or not named:
        return None
    node = max(named, key=lambda one: (-one.col_offset, one.lineno))
    lines = block.split("\n")
    new = Parts.of("\n".join(lines[node.lineno - 1 : node.end_lineno]))
    if new is None or not new.body.strip():
        return None
    used = {one.id for one in ast.walk(node) if isinstance(one, ast.Name)}
    imports = tuple(
        ast.unparse(one)
        for one in module.body
        if isinstance(one, ast.Import | ast.ImportFrom)
        and used & {(alias.asname or alias.name).partition(".")[0] for alias in one.names}
    )
    return Candidate(_keeping_the_frame(Parts.of(suspect.text), new), imports)


def _keeping_the_frame(old: Parts | None, new: Parts) -> str:
    """The old decorators and docstring around the new code, in the file's own indentation."""
    if old is None:
        return new.header + new.docstring + new.body
    body = new.body.strip("\n")
    if new.indent != old.indent:
        kept, unit = _inside_strings(body), re.compile(f"^(?:{new.indent})+")
        body = "\n".join(
            line
            if n in kept
            else unit.sub(lambda found: old.indent * (len(found[0]) // len(new.indent)), line)
            for n, line in enumerate(body.split("\n"))
        )
    return f"{old.decorators}{new.header}{old.docstring}{body}\n"


def _parse_start(block: str) -> ast.Module | None:
    """The longest run of whole top-level statements that parses, since prose may follow them."""
    cuts = [found.start() for found in re.finditer(r"^\S", block, re.MULTILINE)]
    return next(
        filter(None, (parse_python(block[:cut]) for cut in [len(block), *cuts[:0:-1][:50]])), None
    )


def _import_line(text: str) -> int:
    """The index of the line after a module's docstring and opening imports."""
    module, line = parse_python(text), len(re.findall(r"\A#!.*|^#.*coding[:=].*", text[:200], re.M))
    for number, node in enumerate(module.body if module else ()):
        is_docstring = number == 0 and isinstance(node, ast.Expr)
        if not (is_docstring or isinstance(node, ast.Import | ast.ImportFrom)):
            break
        line = node.end_lineno or line
    return line
