"""What code, and no model, has found out about a change."""

from typing import Literal

from policies.frozen import Frozen
from policies.options.review import Severity

Evidence = Literal["model", "static", "executed"]
DIFFERS = "behaves differently"
"""How the title ends where two versions answer one call differently."""


class Proof(Frozen):
    """How to see a finding for oneself."""

    command: str = ""
    """Run from the repository's root, it shows the difference between the two versions."""
    test: str = ""
    """The id of the test, or the source of a reproduction that the repository does not hold."""
    base_output: str = ""
    head_output: str = ""
    unannounced: bool = False
    """A public function returns something else for a real call, in a change that adds only code.
    The command then passes on the base and fails on the head."""


class Reproduction(Frozen):
    """What a model wrote to show a finding."""

    code: str = ""
    path: str = ""
    """Of a new test file. Without one, the code is a Python script."""
    written_for: str = ""
    """A hash of the new code that it proved wrong, where no base vouches for what it expects."""


class Observation(Frozen):
    """A finding before it is given its quote and fingerprint."""

    path: str
    line: int
    side: Literal["new", "old"] = "new"
    severity: Severity
    """Advice is `low`."""
    title: str
    body: str
    evidence: Evidence
    proof: Proof | None = None
    subjects: tuple[str, ...] = ()
    """What it is about, where that outlasts its line and its title: the tests that fail, say."""


class Examination(Frozen):
    observations: tuple[Observation, ...] = ()
    checked: tuple[str, ...] = ()
    """What was checked and how, as a phrase each, for the review's summary."""
    unchecked: tuple[str, ...] = ()
    """What was not, and why."""
