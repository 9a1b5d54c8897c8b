"""What a language's tools must tell ganger. Only `checks` is required."""

import re
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from workers.runners.commands import Launch
from workers.runners.items import ItemPattern
from workers.runners.ledger import Ledger
from workers.runners.places import Places
from workers.runners.results import Check, CheckResult

Stages = dict[str, str]
"""A command for some of `typecheck`, `lint`, `build` and `test`."""
Flags = dict[str, str]
"""Words to add to variables, which reach a runner however it is launched."""
Census = dict[str, bool]
"""Tests by their ids, and whether their own text lets each be skipped."""
Reader = Callable[[str], str | None]
"""Is given every line of output and picks out its own runner's. It may return what one means."""

_ALIASES = {
    "typecheck": ("typecheck", "type-check", "check-types", "tsc"),
    "lint": ("lint",),
    "build": ("build",),
    "test": ("test", "tests", "check"),
}


class FirstRun(NamedTuple):
    """The run of one check before any repair."""

    root: Path
    files: frozenset[str]
    test_files: Sequence[str]
    launches: Sequence[Launch]
    result: CheckResult
    runner: str
    """Whose report is expected, as far as is known."""
    again: Callable[[Mapping[str, str]], Awaitable[CheckResult]]
    """Runs the check with these texts in the place of those files."""

    def whole_runs(self, words: tuple[str, ...], harmless: re.Pattern[str]) -> list[Launch]:
        """The launches of `words` that select every test, unless the check is known to be whole."""
        return [
            one
            for one in self.launches
            if one.words[: len(words)] == words
            and all(map(harmless.fullmatch, one.words[len(words) :]))
            and not (self.result.runner and self.result.passed)
        ]


class Selection(NamedTuple):
    """A part of a suite. A runner may run more than this, and must not run less."""

    tests: Sequence[str] = ()
    files: Sequence[str] = ()
    is_new: bool = False
    """Whether those files have tests that no earlier run has seen."""
    exactly: bool = False
    """Whether to leave out all that can be, even if the runner then calls it skipped."""


class Covering(NamedTuple):
    """How to have a run note the lines that it reaches."""

    flags: Flags
    words: str = ""
    """For the check's only runner."""
    afterwards: str = ""
    """A command that makes the notes readable."""
    unwanted: str = ""
    """A pattern for words that must be taken out of the check's command."""


class Installation(NamedTuple):
    """How to install the declared dependencies in a private tree."""

    script: str
    folder: str = ""
    """A virtual environment that the script makes, which commands must then use."""


class Toolchain:
    """The lists of names are words with spaces between them, and those of files can be globs."""

    order = 50
    """Within a stage, checks run in this order."""
    manifest = ""
    suffixes = ""
    test_names = ""
    setup_names = ""
    """The files and folders that set up the checks, in lower case. `fix` may not change them."""
    litter = ""
    dependency_folders = ""
    output_folders = ""
    caches = ""
    """Variables that name a cache. A sandbox gets its own."""
    caches_in_tree = ""
    """Likewise, but the default lies in the tree, and stays there if that can be written."""
    download_caches = ""
    """Likewise, but without a network the user's copies are the only source, and stay in use."""
    installed_in_cache = ""
    """`VARIABLE=folder`, for what is installed in the user's cache folder and must be found."""
    interference: ClassVar[Mapping[str, str]] = {}
    """By the offence, a pattern for code that a repair may not add."""
    test_runners = ""
    item_patterns: ClassVar[Sequence[ItemPattern]] = ()
    dependency_files = ""
    """If a change touches one, the checks run on a new `installation`."""
    lock_files = ""
    """They are open to change once the manifest is."""
    compiler_cache = ""
    """One of `caches`, or of `output_folders`. Every round starts from the first run's."""

    def checks(self, root: Path, files: Sequence[str]) -> Stages:
        raise NotImplementedError

    async def settle(self, check: Check, works: Callable[[list[str]], Awaitable[bool]]) -> Check:
        """A check that was detected, as this machine can best run it."""
        return check

    def commands_behind(self, root: Path, launch: Launch) -> str:
        """What a launcher goes on to run, by the tree's files."""
        return ""

    def forwarding(self, launch: Launch) -> str | None:
        """For a launcher that passes further words on to its script, what must come before them."""
        return None

    def report_flags(self, launches: Sequence[Launch], junit_pipe: Path, timeout: float) -> Flags:
        return {}

    def watching(
        self, root: Path, seen_at: Path, launches: Sequence[Launch], folder: Path
    ) -> Flags:
        """Flags under which a run writes `loaded-*` in `folder`: where it took the code from."""
        return {}

    def report_files(self, launches: Sequence[Launch]) -> Iterable[str]:
        """Globs of the JUnit files that these launches write unasked."""
        return ()

    def selecting_flags(self, root: Path, runner: str, selection: Selection) -> Flags:
        return {}

    def selecting_arguments(self, launch: Launch, selection: Selection) -> str:
        return ""

    def safe_fix(self, launch: Launch) -> Sequence[str]:
        """The command with which this tool mends what it finds, without changing behaviour."""
        return ()

    def installation(
        self,
        root: Path,
        origin: Path,
        variables: Mapping[str, str],
        changed: Sequence[str],
        *,
        online: bool,
    ) -> Installation | None:
        """None where the build tool itself goes by the manifest."""
        return None

    def unmet_requirement(self, root: Path, variables: Mapping[str, str]) -> str:
        """A dependency that is installed in a version which the tree does not allow."""
        return ""

    def check_settings(self, path: str, text: str) -> object:
        """What a manifest says of tests and linters. It stays protected when the rest is open."""
        return None

    def skips_examples(self, root: Path, files: frozenset[str], launches: list[Launch]) -> str:
        """The suffix of the files whose documented examples no check runs."""
        return ""

    def report_arguments(self, launch: Launch, file: Path) -> str:
        """Words that make a check's only runner name its tests, in its output or in `file`."""
        return ""

    def read_report(self, launch: Launch, document: bytes, ledger: Ledger) -> None:
        """Take in that file."""

    def readers(self, ledger: Ledger) -> Iterable[Reader]:
        return ()

    def refuses_flags(self, line: str) -> bool:
        """Whether the check must be run again as it is written."""
        return False

    def missing(self, line: str, files: frozenset[str]) -> str:
        """What the machine lacks, if this line of an error says so."""
        return ""

    def guarded(self, root: Path, files: frozenset[str], launches: list[Launch]) -> Iterable[str]:
        """Further paths that these launches depend on, whether or not they exist."""
        return ()

    def holds_tests(self, path: str, text: str, runner: str, names: set[str]) -> bool:
        """Whether a file in which the runner found `names` is a test file, and not code."""
        return False

    def inner_tests(self, path: str, text: str) -> Iterable[str]:
        """The texts of the tests that live among a file's code."""
        return ()

    async def unreached(self, first: FirstRun) -> tuple[str, Census]:
        """The tests that the check selects and did not get to, and their runner if it is known."""
        return "", {}

    def skip_reasons(self, path: str, text: str) -> Iterable[str]:
        return ()

    def doomed(self, path: str, text: str, test: str) -> tuple[str, Flags] | None:
        """A test file in which `test` must fail, and flags that select it."""
        return None

    def tracing(self, result: CheckResult, folder: Path) -> Flags | None:
        """Flags under which the runner answers `request.json` in `folder` with `lines-*.json`."""
        return None

    def serving(self, result: CheckResult, folder: Path) -> Flags | None:
        """Flags under which the runner stays, and runs the tests that a pipe in `folder` names."""
        return None

    def covering(self, seen_at: Path, launches: Sequence[Launch], folder: Path) -> Covering | None:
        return None

    def covered(self, root: Path, places: Places, folder: Path) -> Iterable[tuple[str, set[int]]]:
        """The files that such a run has noted in `folder`, each with its lines."""
        return ()


def stages_named(names: Iterable[str], launcher: str) -> Stages:
    """The stages among the names of a project's own scripts or targets."""
    present = set(names)
    return {
        stage: f"{launcher} {name}"
        for stage, aliases in _ALIASES.items()
        for name in reversed(aliases)
        if name in present
    }
