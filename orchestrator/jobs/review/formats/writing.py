"""Choosing a format by its name."""

import io
import sys
from collections.abc import Callable

from rich.segment import Segments

from orchestrator.displays.answers import plain_console
from orchestrator.jobs.review.findings import Assessment
from orchestrator.jobs.review.formats.escaping import as_json
from orchestrator.jobs.review.formats.github import annotations
from orchestrator.jobs.review.formats.gitlab import code_quality
from orchestrator.jobs.review.formats.markdown import document
from orchestrator.jobs.review.formats.sarif import sarif
from orchestrator.jobs.review.formats.terminal import terminal
from policies.options.review import Format

_WRITERS: dict[Format, Callable[[Assessment], str]] = {
    "terminal": lambda assessment: terminal(assessment).plain,
    "markdown": document,
    "json": lambda assessment: as_json(assessment.model_dump(mode="json")),
    "sarif": sarif,
    "github": annotations,
    "gitlab": code_quality,
}


def render(assessment: Assessment, name: Format) -> str:
    return _WRITERS[name](assessment)


def print_as(assessment: Assessment, name: Format) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A bare CI image can have an ASCII locale, and code and findings are not ASCII.
        sys.stdout.reconfigure(encoding="utf-8")
    if name == "terminal":
        # As text, its tabs would become spaces, and a patch among it would no longer fit.
        console = plain_console()
        console.print(Segments(terminal(assessment).render(console, end="\n")))
    else:
        print(render(assessment, name))
