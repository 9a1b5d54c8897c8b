"""The files that `fix` may not change: tests, their data, and what sets up or starts the checks."""

import math
import re
from collections.abc import Iterable
from fnmatch import translate
from functools import cache
from itertools import accumulate
from pathlib import Path

from wcmatch import glob

from policies.errors import UsageError
from policies.frozen import Frozen
from workers.toolchains import every, toolchains

MAX_GLOB_CHARS = 300
MAX_ALTERNATIVES = 100
ASSERTION = re.compile(r"(?i)\bassert|\.assert|\bexpect\(|\braises\(|\bt\.(Error|Fatal)|\.should\b")

# Each toolchain adds its own. A name with a slash after it is a folder's.
_SHARED = {
    "test_names": """
        test/ tests/ spec/ specs/ e2e/ testdata/ test_data/ test-data/ fixtures/ golden/ snapshots/
        __tests__/ __mocks__/ __snapshots__/ __fixtures__/
        test_* test-* test.* tests.* *_test.* *-test.* *_tests.* *.test.* *.spec.* *_spec.rb *.snap
        *.golden *.expected expected.* expected_* expected-* *.bats
    """,
    # The last four are here because linters skip what git ignores.
    "setup_names": """
        .github/ .gitlab/ .circleci/ .ci/ .buildkite/ .config/ justfile taskfile.y*ml cmakelists.txt
        rakefile .rspec .gitlab-ci.yml .travis.yml jenkinsfile
        azure-pipelines.yml .pre-commit-config.yaml ganger.toml meson.build phpunit.xml*
        .rubocop.yml .shellcheckrc .clang-tidy .gitignore .ignore .gitattributes .gitmodules
    """,
}
_GLOB_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.IGNORECASE


def is_test_file(path: str) -> bool:
    """Whether a path, relative to the workspace, is that of a test or of its data."""
    return _is_named(path, "test_names")


def _is_named(path: str, kind: str) -> bool:
    (*folders, name), (known_folders, known_names) = path.lower().split("/"), _names(kind)
    return not known_folders.isdisjoint(folders) or bool(known_names.match(name))


@cache
def _names(kind: str) -> tuple[frozenset[str], re.Pattern[str]]:
    names = [*_SHARED[kind].split(), *every(kind)]
    folders = frozenset(one[:-1] for one in names if one.endswith("/"))
    return folders, re.compile("|".join(map(translate, names)))


def matches(path: str, globs: tuple[str, ...]) -> bool:
    """As in .gitignore: a glob with no slash matches at any depth; a folder holds its files."""
    for pattern in globs:
        bare = pattern.removeprefix("./").strip("/")
        anywhere = "" if "/" in pattern.rstrip("/") else "**/"
        if glob.globmatch(path, [anywhere + bare, f"{anywhere}{bare}/**"], flags=_GLOB_FLAGS):
            return True
    return False


def checked_globs(globs: Iterable[str], workspace: Path) -> tuple[str, ...]:
    """The user's globs, relative to the workspace. One that could never match is an error."""
    found = tuple(one.strip().removeprefix(f"{workspace}/") for one in globs)
    for pattern in found:
        if not pattern.strip("./") or ".." in pattern:
            raise UsageError(f"{pattern!r} is no glob inside the workspace, such as 'docs/**'.")
        alternatives = math.prod(one.count(",") + 1 for one in pattern.split("{")[1:])
        if len(pattern) > MAX_GLOB_CHARS or alternatives > MAX_ALTERNATIVES:
            raise UsageError(
                f"A glob has at most {MAX_GLOB_CHARS} characters and {MAX_ALTERNATIVES} variants."
            )
    return found


def lineage(path: str) -> list[str]:
    """The folders that hold a path, outermost first, and then the path."""
    return list(accumulate(path.split("/"), "{}/{}".format))


class Protection(Frozen):
    globs: tuple[str, ...] = ()
    lifted: tuple[str, ...] = ()
    """Globs that the user took out of protection. They win over everything else."""
    paths: frozenset[str] = frozenset()
    """Files and folders that this project's checks turned out to consist of."""
    frozen: frozenset[str] = frozenset()
    """The files of tests that state a goal. No glob lifts their protection."""
    unrun_examples: tuple[str, ...] = ()
    """The suffixes of the files whose documented examples no check runs."""

    def covers(self, path: str) -> bool:
        if self.lifts(path):
            return False
        return (
            is_test_file(path)
            or _is_named(path, "setup_names")
            or matches(path, self.globs)
            or not self.paths.isdisjoint(lineage(path))
        )

    def is_fixed(self, path: str) -> bool:
        """Whether not even a test may be added to it."""
        named = _is_named(path, "setup_names") or matches(path, (*self.globs, "conftest.py"))
        return named or path in self.frozen

    def lifts(self, path: str) -> bool:
        if path in self.frozen:
            return False
        folder, _, name = path.rpartition("/")
        manifests = (one.manifest for one in toolchains() if name in one.lock_files.split())
        paths = (path, *(f"{folder}/{one}".lstrip("/") for one in manifests))
        return bool(self.lifted) and any(matches(one, self.lifted) for one in paths)

    @property
    def lifts_all(self) -> bool:
        return any(not glob.strip("*/") for glob in self.lifted)
