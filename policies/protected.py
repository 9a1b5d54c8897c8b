"""The files that `fix` may not change: tests, their data, and what sets up or starts the checks."""

import math
import re
from collections.abc import Iterable
from fnmatch import translate
from itertools import accumulate
from pathlib import Path

from wcmatch import glob

from policies.errors import UsageError
from policies.frozen import Frozen

MAX_GLOB_CHARS = 300
MAX_ALTERNATIVES = 100

_TEST_FOLDERS = frozenset(
    {
        "test", "tests", "spec", "specs", "e2e", "testdata", "test_data", "test-data", "fixtures",
        "golden", "snapshots", "__tests__", "__mocks__", "__snapshots__", "__fixtures__",
    }
)  # fmt: skip
_TEST_NAMES = (
    "test_*", "test-*", "test.*", "tests.*", "*_test.*", "*-test.*", "*_tests.*", "*.test.*",
    "*.spec.*", "*_spec.rb", "conftest.py", "setuptests.*", "*.snap", "*.golden", "*.expected",
    "expected.*", "expected_*", "expected-*", "*.bats",
)  # fmt: skip
_SETUP_FOLDERS = frozenset(
    {".github", ".gitlab", ".circleci", ".ci", ".buildkite", ".husky", ".cargo", ".yarn", ".config"}
)
_SETUP_NAMES = (
    # Python
    "pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "tox.toml", "noxfile.py", "pytest.ini",
    ".pytest.ini", "pytest.toml", ".pytest.toml", ".coveragerc", "mypy.ini", ".mypy.ini",
    "pyrightconfig.json", "ruff.toml", ".ruff.toml", ".flake8", "pylintrc", ".pylintrc",
    "sitecustomize.py", "usercustomize.py", "*.pth", "entry_points.txt", ".python-version",
    # JavaScript
    "package.json", "package-lock.json", "pnpm-lock.yaml", "pnpm-workspace.yaml", "yarn.lock",
    "bun.lock", "bun.lockb", "bunfig.toml", ".npmrc", ".yarnrc*", "tsconfig*.json", "jsconfig.json",
    "jest.config.*", "jest.setup.*", "vitest.*", "vite.config.*", "playwright.config.*",
    "karma.conf.*", ".mocharc*", "babel.config.*", ".babelrc*", "eslint.config.*", ".eslintrc*",
    ".eslintignore", ".prettierrc*", ".prettierignore", "biome.json*", ".nycrc*", ".c8rc*",
    # Rust and Go
    "cargo.toml", "build.rs", "clippy.toml", ".clippy.toml", "rustfmt.toml", ".rustfmt.toml",
    "rust-toolchain*", "go.mod", "go.work", ".golangci.*",
    # Launchers and CI
    "makefile", "gnumakefile", "*.mk", "justfile", "taskfile.y*ml", "cmakelists.txt", "pom.xml",
    "build.gradle*", "gradlew", "rakefile", ".rspec", ".gitlab-ci.yml", ".travis.yml",
    "jenkinsfile", "azure-pipelines.yml", ".pre-commit-config.yaml", "ganger.toml",
    "meson.build", "phpunit.xml*", ".rubocop.yml", ".shellcheckrc", ".clang-tidy", "deno.json*",
    # Linters skip what git ignores.
    ".gitignore", ".ignore", ".gitattributes", ".gitmodules",
)  # fmt: skip

_TEST_NAME = re.compile("|".join(map(translate, _TEST_NAMES)))
_SETUP_NAME = re.compile("|".join(map(translate, _SETUP_NAMES)))
_GLOB_FLAGS = glob.GLOBSTAR | glob.DOTGLOB | glob.BRACE | glob.IGNORECASE


def is_test_file(path: str) -> bool:
    """Whether a path, relative to the workspace, is that of a test or of its data."""
    *folders, name = path.lower().split("/")
    return not _TEST_FOLDERS.isdisjoint(folders) or bool(_TEST_NAME.match(name))


def _is_setup_file(path: str) -> bool:
    *folders, name = path.lower().split("/")
    return not _SETUP_FOLDERS.isdisjoint(folders) or bool(_SETUP_NAME.match(name))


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

    def covers(self, path: str) -> bool:
        if self.lifts(path):
            return False
        return (
            is_test_file(path)
            or _is_setup_file(path)
            or matches(path, self.globs)
            or not self.paths.isdisjoint(lineage(path))
        )

    def lifts(self, path: str) -> bool:
        return matches(path, self.lifted)
