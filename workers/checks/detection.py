"""Which checks a project has: those that the user names, or those that its manifests imply."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from policies.errors import UsageError
from policies.options.checks import MAX_CHECKS, MAX_COMMAND_CHARS
from workers.checks.manifests import (
    make_targets,
    makefile,
    package_scripts,
    python_tools,
    read_text,
)
from workers.checks.results import Check

STAGES = ("typecheck", "lint", "build", "test")
PYTEST = Check(name="test", command="pytest")

Stages = dict[str, str]

_ALIASES = {
    "typecheck": ("typecheck", "type-check", "check-types", "tsc"),
    "lint": ("lint",),
    "build": ("build",),
    "test": ("test", "tests", "check"),
}
_LOCKFILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")


def named_checks(commands: Iterable[str]) -> tuple[Check, ...]:
    checks = tuple(Check(name="check", command=command.strip()) for command in commands)
    if len(checks) > MAX_CHECKS:
        raise UsageError(f"There can be at most {MAX_CHECKS} checks, not {len(checks)}.")
    for check in checks:
        if not 0 < len(check.command) <= MAX_COMMAND_CHARS or "\0" in check.command:
            raise UsageError(f"A check is a shell command of 1 to {MAX_COMMAND_CHARS} characters.")
    return checks


def find_checks(root: Path, files: Sequence[str], commands: Iterable[str]) -> tuple[Check, ...]:
    """The checks in the order to run them. Having none is an error, so that it is never green."""
    if named := named_checks(commands):
        return named
    stacks = [_node(root), _cargo(root), _go(root), _python(root, files)]
    # A Makefile's target usually wraps the stack's own command, with the flags that it needs.
    wrapped = _make(root, alone=not any(stacks))
    checks = tuple(
        Check(name=stage, command=stack[stage])
        for stage in STAGES
        for stack in ([wrapped] if stage in wrapped else stacks)
        if stage in stack
    )
    if not checks:
        raise UsageError(
            "No check was found in package.json, Cargo.toml, go.mod, pyproject.toml or a Makefile. "
            "Name one with --check CMD, or under `commands` in the config's [checks] table."
        )
    return checks


def _stages(names: Iterable[str], launcher: str) -> Stages:
    present = set(names)
    return {
        stage: f"{launcher} {name}"
        for stage, aliases in _ALIASES.items()
        for name in reversed(aliases)
        if name in present
    }


def _node(root: Path) -> Stages:
    scripts = package_scripts(root)
    real = [name for name, script in scripts.items() if "no test specified" not in script]
    manager = next((tool for lock, tool in _LOCKFILES.items() if (root / lock).exists()), "npm")
    return _stages(real, f"{manager} run")


def _cargo(root: Path) -> Stages:
    if not (root / "Cargo.toml").is_file():
        return {}
    scope = " --workspace" if "[workspace]" in read_text(root, "Cargo.toml") else ""
    stages = {"build": f"cargo build{scope}", "test": f"cargo test{scope} --no-fail-fast"}
    configured = any((root / name).is_file() for name in ("clippy.toml", ".clippy.toml"))
    if configured or "lints.clippy" in read_text(root, "Cargo.toml"):
        stages["lint"] = f"cargo clippy{scope}"
    return stages


def _go(root: Path) -> Stages:
    if not (root / "go.mod").is_file():
        return {}
    return {"lint": "go vet ./...", "build": "go build ./...", "test": "go test ./..."}


def _python(root: Path, files: Sequence[str]) -> Stages:
    tools = python_tools(root)

    def configured(tool: str, *names: str) -> bool:
        return tool in tools or any((root / name).is_file() for name in names)

    stages = {}
    if configured("mypy", "mypy.ini", ".mypy.ini"):
        stages["typecheck"] = "mypy" if _mypy_has_targets(root, tools.get("mypy")) else "mypy ."
    elif configured("pyright", "pyrightconfig.json"):
        stages["typecheck"] = "pyright"
    if configured("ruff", "ruff.toml", ".ruff.toml"):
        stages["lint"] = "ruff check --output-format=concise ."
    elif (root / ".flake8").is_file():
        stages["lint"] = "flake8"
    if configured("pytest", "pytest.ini", "pytest.toml") or any(map(_PYTHON_TEST.search, files)):
        stages["test"] = PYTEST.command
    return stages


def _mypy_has_targets(root: Path, table: object) -> bool:
    if isinstance(table, dict):
        return not {"files", "packages", "modules"}.isdisjoint(table)
    settings = read_text(root, "mypy.ini") + read_text(root, ".mypy.ini")
    return bool(re.search(r"^(files|packages|modules) *=", settings, re.MULTILINE))


def _make(root: Path, *, alone: bool) -> Stages:
    targets = make_targets(makefile(root))
    stages = _stages(targets, "make")
    if alone and "all" in targets:
        stages.setdefault("build", "make all")
    return stages
