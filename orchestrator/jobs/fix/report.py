"""The morning report, for the terminal and as Markdown."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rich.table import Column, Table
from rich.text import Text

from orchestrator.displays.answers import plain_console
from orchestrator.displays.safe_text import one_line, printable
from orchestrator.jobs.fix.branch import report_folder
from orchestrator.jobs.fix.events import Attempt
from orchestrator.jobs.fix.outcome import FixResult
from orchestrator.jobs.fix.tasks import TaskResult
from workers.text.wording import counted

_TERMINAL_LINES = 60
_LISTED_FILES = 5
_COLUMNS = ["Task", "Goal", "Evidence", "Cost"]
_FOR_REVIEWERS = ("Evidence", "Checks", "Look at these", "Tolerated", "What is left", "Cost")
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


@dataclass(frozen=True)
class _Section:
    title: str
    lines: list[str]
    language: str | None = None
    """Set for text that is shown as it is. Other lines are the items of a list."""


def save_report(home: Path, result: FixResult) -> FixResult:
    try:
        file = report_folder(home, result.run or "") / "report.md"
        file.write_text(markdown(result), encoding="utf-8")
    except OSError:
        # The journal and the terminal still get the result.
        return result
    return result.model_copy(update={"report_file": str(file)})


def markdown(result: FixResult) -> str:
    state = "green" if result.green else "not green"
    heading = f"# ganger fix {result.run}: {state}" + f", goal {result.goal}" * bool(result.goal)
    return _document(result, [heading], _sections(result))


def for_reviewers(result: FixResult) -> str:
    """For a pull request: nothing of this machine, and nobody is mentioned."""
    sections = [one for one in _sections(result) if one.title in _FOR_REVIEWERS]
    return _document(result, [], sections).replace("\\@", "@\u200b").replace("\\#", "#\u200b")


def _document(result: FixResult, blocks: list[str], sections: list[_Section]) -> str:
    blocks.append(_escaped(" ".join(filter(None, (result.answer, result.error)))))
    if result.tasks:
        rows = [_COLUMNS, ["---"] * len(_COLUMNS), *map(_task_row, result.tasks)]
        cells = ([re.sub(r"(?<!\\)\|", r"\\|", _escaped(cell)) for cell in row] for row in rows)
        blocks.append("\n".join(f"| {' | '.join(row)} |" for row in cells))
    for section in sections:
        blocks.append(f"## {section.title}")
        if section.language is None:
            blocks.append("\n".join(f"- {_escaped(line)}" for line in section.lines))
        else:
            text = printable("\n".join(section.lines))
            fence = "`" * max(3, *(len(run) + 1 for run in ["", *re.findall("`+", text)]))
            blocks.append(f"{fence}{section.language}\n{text}\n{fence}")
    return "\n\n".join(blocks) + "\n"


def print_report(result: FixResult) -> None:
    if not result.checks:
        return
    console = plain_console()
    good = result.green and result.goal != "unmet"
    console.print(one_line(result.answer), style="bold green" if good else "bold red")
    if result.tasks:
        table = Table(*(Column(name, overflow="fold") for name in _COLUMNS), box=None)
        for task in result.tasks:
            table.add_row(*(Text(one_line(cell)) for cell in _task_row(task)))
        console.print(table, soft_wrap=False)
    for section in _sections(result):
        console.print(f"\n{section.title}", style="bold")
        for line in section.lines[:_TERMINAL_LINES]:
            style = _DIFF_STYLES.get(line[:1], "") if section.language == "diff" else ""
            console.print(
                Text(f"  {printable(line) if section.language else one_line(line)}", style)
            )
        if (more := len(section.lines) - _TERMINAL_LINES) > 0:
            console.print(f"  ... and {more} more lines in the report", style="dim")
    if result.report_file:
        console.print(f"\nReport: {one_line(result.report_file)}", style="dim")


def _escaped(text: str) -> str:
    """One line with no markup but its code spans: a model or a test may have written it."""
    pieces = re.split(r"((?<!`)`[^`]+`(?!`))", one_line(text))
    pieces[::2] = (re.sub(r"[\\`*_\[\]<>&#|~!@]", r"\\\g<0>", one) for one in pieces[::2])
    return "".join(pieces)


def _sections(result: FixResult) -> list[_Section]:
    attempts = [(one.number, attempt) for one in result.history for attempt in one.attempts]
    counts = [result.first_failures, *(one.failures for one in result.history)]
    beyond = [f"{test}: {cause}" for test, cause in result.beyond_repair.items()]
    charted = bool(attempts) and len(result.tasks) < 2
    merge = [] if result.applied or not result.merge else [result.merge]
    sections = [
        _Section("Pull request", [one.url for one in [result.pull_request] if one]),
        _Section("Evidence", list(_evidence(result)), "diff"),
        _Section(
            "What broke it", result.culprit.told().splitlines() if result.culprit else [], "diff"
        ),
        _Section("Checks", [str(one["headline"]) for one in result.checks]),
        _Section("Look at these", list(_doubts(result, [one for _, one in attempts]))),
        _Section("Tolerated", list(result.tolerated)),
        _Section("Beyond repair here", beyond),
        _Section("If these failures may stay", [*filter(None, [result.tolerate_command])], "sh"),
        _Section("Failures per round", [" > ".join(map(str, counts))] * charted, "text"),
        _Section("Kept", [_told(number, one) for number, one in attempts if one.kept]),
        _Section("Tried and rejected", [_told(n, one) for n, one in attempts if not one.kept]),
        _Section("What is left", result.remaining.splitlines(), "text"),
        _Section("Suspects", list(result.suspects) * (not result.green and not result.diff)),
        _Section("Diff", result.diff.splitlines(), "diff"),
        _Section("Cost", [_cost(result)]),
        _Section("To merge it" if result.green else "To take the progress so far", merge, "sh"),
        _Section("Applied", ["The change is in your checkout, uncommitted."] * result.applied),
    ]
    return [one for one in sections if one.lines]


def _task_row(task: TaskResult) -> list[str]:
    usage = task.usage
    cost = f"{usage.tokens:,} tokens" + (f", ${usage.cost:.2f}" if usage.cost is not None else "")
    return [task.title, task.goal, one_line(task.grounds, 300), cost]


def _evidence(result: FixResult) -> Iterator[str]:
    for part in (part for task in result.tasks for part in task.parts):
        if part.replaced_diff:
            yield f"# A first test was replaced. A worker said: {part.replaced_because}"
            yield from _added(part.replaced_diff)
        if part.tests or part.opinion:
            yield f"# {one_line(part.part, 100)}: {part.goal}"
        yield from _added(part.test_diff)
        yield from (f"  before: {line}" for line in part.failure.splitlines()[-2:])
        if part.goal == "reviewed":
            yield f"  A model's opinion, which no test bears out: {part.opinion}"


def _added(diff: str) -> list[str]:
    return [line for line in diff.splitlines() if line.startswith("+") and line.strip("+ ")]


def _doubts(result: FixResult, attempts: list[Attempt]) -> Iterator[str]:
    if result.branch_obstacle:
        yield f"Take the patch file, and not the branch. {result.branch_obstacle}"
    for flag in result.flags:
        yield f"{flag.path}:{flag.line}: {flag.why}" + (f": {flag.code}" if flag.code else "")
    if any(one.kept and one.author == "search" for one in attempts):
        yield "An edit was found by search. It passes the tests, and nothing else speaks for it."
    for test in result.flaky:
        yield f"{test} is flaky: it both passed and failed on the same code."
    if discarded := list(dict.fromkeys(path for one in attempts for path in one.discarded)):
        yield (
            f"Changes to protected files were discarded: {_listed(discarded)}. "
            "`--unprotect GLOB` allows them."
        )
    for loaded in (str(one.get("loaded", "")) for one in result.checks):
        if "installed copy that differs" in loaded:
            yield f"The tests took {loaded}. Install it as editable to get the same by hand."
    if result.lifted:
        yield f"Protection was lifted from {_listed(list(result.lifted))}."


def _told(number: int, attempt: Attempt) -> str:
    files = f" ({_listed(list(attempt.files))})" if attempt.files else ""
    who = "By search, with no model" if attempt.author == "search" else f"{attempt.agent} said"
    return f"Round {number}{files}: {attempt.why}. {who}: {attempt.summary}"


def _listed(names: list[str]) -> str:
    more = len(names) - _LISTED_FILES
    return ", ".join(names[:_LISTED_FILES]) + (f" and {more} more" if more > 0 else "")


def _cost(result: FixResult) -> str:
    usage, (minutes, seconds) = result.usage, divmod(round(result.seconds), 60)
    parts = [
        f"{minutes} min {seconds} s" if minutes else f"{seconds} s",
        counted(usage.requests, "request"),
        f"{usage.input_tokens:,} tokens in and {usage.output_tokens:,} out",
    ]
    return ", ".join(parts + ([f"${usage.cost:.2f}"] if usage.cost is not None else []))
