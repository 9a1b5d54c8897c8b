"""Changed lines that no test runs."""

import ast
import re
from collections.abc import Iterator

from workers.checks.coverage import lines_run
from workers.review.evidence import Proof
from workers.review.proving.checks import Suite
from workers.review.proving.pair import Function, Notes, Pair, Spot
from workers.review.static.comparison import Edit
from workers.review.static.samples import is_sample
from workers.text.wording import counted
from workers.toolchains.python.census import parse_python

MAX_REPORTED = 10

_NO_CODE = re.compile(r"\s*($|//|/\*|\*|#|[\])}]|\.|else\b|case\b|default\b|\{\s*$)")
_ENDS_STATEMENT = re.compile(r"[;{}]\s*$|[\w)\]'\"`]\s*$|^\s*$|^\s*//")
_SILENT = (ast.Global, ast.Nonlocal, ast.Try, ast.Pass)


async def find_untested(pair: Pair, notes: Notes, suites: list[Suite]) -> None:
    functions = [one for one in pair.functions if not is_sample(one.path)]
    if not functions:
        return
    ran: dict[str, set[int]] = {}
    for suite in suites:
        async with pair.head.standing_in({}, tidy=True) as checker:
            for path, lines in (await lines_run(checker, suite.after.check) or {}).items():
                ran.setdefault(path, set()).update(lines)
    # A language of which no line was seen was not measured.
    measured = {path.rpartition(".")[2] for path, lines in ran.items() if lines}
    if any(one.path.rpartition(".")[2] not in measured for one in functions):
        notes.unchecked.append("which changed lines the tests run")
    edits, total, missed = (
        {one.path: one for one in pair.code},
        0,
        list[tuple[Function, list[int]]](),
    )
    seen: set[tuple[str, int]] = set()
    for function in reversed(functions):
        if (path := function.path).rpartition(".")[2] in measured:
            spans = [s for s in _statements(edits[path], function) if (path, s.start) not in seen]
            seen.update((path, one.start) for one in spans)
            total += len(spans)
            if unrun := [one.start for one in spans if ran.get(path, set()).isdisjoint(one)]:
                missed.insert(0, (function, sorted(unrun)))
    if total:
        run = total - sum(len(lines) for _, lines in missed)
        notes.checked.append(f"the tests run {run} of {counted(total, 'changed statement')}")
    for function, unrun in missed[:MAX_REPORTED]:
        listed = ", ".join(map(str, unrun[:20])) + ", …" * (len(unrun) > 20)
        notes.observe(
            Spot(function.path, unrun[0]),
            "low",
            f"No test runs {counted(len(unrun), 'changed line')} of {function.new.qualified}",
            f"The checks never reach line{'s' * (len(unrun) > 1)} {listed}.",
            Proof(command=suites[0].after.check.command),
            [f"untested {function.path} {function.new.qualified}"],
        )


def _statements(edit: Edit, function: Function) -> Iterator[range]:
    """The lines of each statement in its body that the change touches."""
    body = range(function.new.line + 1, function.new.last + 1)
    spans = _python(edit.after or "") if edit.path.endswith(".py") else _braced(edit.after or "")
    return (one for one in spans if one.start in body and any(at in edit.added for at in one))


def _python(text: str) -> Iterator[range]:
    for node in ast.walk(parse_python(text) or ast.Module([], [])):
        idle = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
        declares = isinstance(node, ast.AnnAssign) and node.value is None
        if isinstance(node, ast.stmt) and not (idle or declares or isinstance(node, _SILENT)):
            inner = getattr(node, "body", None)
            last = inner[0].lineno - 1 if inner else node.end_lineno or node.lineno
            yield range(node.lineno, max(last, node.lineno) + 1)


def _braced(text: str) -> Iterator[range]:
    """Tools disagree on which line of a statement counts, so any will do."""
    start = 0
    for at, line in enumerate(text.split("\n"), 1):
        if not start and not _NO_CODE.match(line):
            start = at
        if start and _ENDS_STATEMENT.search(line):
            yield range(start, at + 1)
            start = 0
