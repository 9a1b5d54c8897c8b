"""The `[review]` table: reviewing a diff."""

from typing import Annotated, Literal

from pydantic import Field

from policies.options.section import Harmless, Section

Severity = Literal["low", "medium", "high", "critical"]
Threshold = Literal["low", "medium", "high", "critical", "never"]
Gate = Literal["all", "proven"]
Format = Literal["terminal", "markdown", "json", "sarif", "github", "gitlab"]


class ReviewOptions(Section):
    fail_on: Annotated[Threshold, Harmless] = "high"
    """The least severity of a finding that makes the review exit with 1."""
    gate: Annotated[Gate, Harmless] = "all"
    """Which findings can block. `proven` leaves out those that rest on a model's word."""
    model: Annotated[bool, Harmless] = True
    """Have a model read the change. Without one, the findings are code's alone."""
    prove: bool = False
    """Run the base and the change in the sandbox, and compare them."""
    checks: tuple[str, ...] = ()
    """The commands that `prove` runs, in place of those detected in the base."""
    full: Annotated[bool, Harmless] = False
    """Reuse nothing of a posted review."""
    confirm: Annotated[bool, Harmless] = False
    """Have a second reviewer try to refute each finding."""
    rules: Annotated[tuple[str, ...], Harmless] = ()
    """What reviewers are told to look for, beside AGENTS.md."""
    skip: Annotated[tuple[str, ...], Harmless] = ()
    """Patterns, as in .gitattributes, of files that need no review."""
    method: Annotated[Literal["auto", "tools", "direct"], Harmless] = "auto"
    """`direct` is one request a part, without tools. `auto` picks it for a guided model."""
    part_chars: Annotated[int, Harmless, Field(ge=500)] = 120_000
    """The most diff that one reviewer gets, however large its window."""
