"""JavaScript and TypeScript: package scripts, Jest, Vitest, Mocha and `node --test`."""

import json
import posixpath
import re
import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar

from policies.errors import UsageError
from workers.files.lines import read_text
from workers.runners.commands import Launch
from workers.runners.lcov import read_lcov
from workers.runners.ledger import Ledger
from workers.runners.places import Places
from workers.runners.results import family
from workers.runners.toolchain import (
    Census,
    Covering,
    FirstRun,
    Installation,
    Selection,
    Stages,
    Toolchain,
    stages_named,
)
from workers.toolchains.node.coverage import read_v8
from workers.toolchains.node.reports import NodeReader, read_jest, read_mocha, read_totals

_LOCKFILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
}
_SCRIPT_TEST = re.compile(
    r"""^[ \t]{0,4}(?:await )?(?:test|it)\(\s*(['"`])([^'"`\\$\n]+)\1\s*,(.*)""", re.MULTILINE
)
_TSC_PLACE = r"(?P<path>\S+?)[(:](?P<line>\d+)[,:]\d+(?:\): | - )"
_FROZEN_INSTALLS = {
    "npm": "npm ci",
    "pnpm": "pnpm install --frozen-lockfile",
    "yarn": "yarn install --frozen-lockfile",
    "bun": "bun install --frozen-lockfile",
}
_CHECK_KEYS = "scripts jest mocha ava c8 nyc eslintConfig eslintIgnore prettier babel workspaces"
_OWN_COVERAGE = r" --(no-)?coverage([.=]\S*)?(?!\S)"
_NODE_PACKAGE = re.compile(r"Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)[/']")


class Node(Toolchain):
    order = 10
    manifest = "package.json"
    suffixes = ".js .jsx .cjs .mjs .ts .tsx .cts .mts"
    test_names = "setuptests.*"
    setup_names = """
        package.json package-lock.json pnpm-lock.yaml pnpm-workspace.yaml yarn.lock bun.lock
        bun.lockb bunfig.toml .npmrc .yarnrc* tsconfig*.json jsconfig.json jest.config.*
        jest.setup.* vitest.* vite.config.* playwright.config.* karma.conf.* .mocharc*
        babel.config.* .babelrc* eslint.config.* .eslintrc* .eslintignore .prettierrc*
        .prettierignore biome.json* .nycrc* .c8rc* deno.json* .husky/ .yarn/
    """
    litter = ".eslintcache"
    dependency_folders = "node_modules bower_components"
    output_folders = ".next"
    caches = "npm_config_cache YARN_CACHE_FOLDER BUN_INSTALL_CACHE_DIR"
    installed_in_cache = "CYPRESS_CACHE_FOLDER=Cypress COREPACK_HOME=node/corepack"
    test_runners = "jest vitest mocha"
    lock_files = " ".join(_LOCKFILES)
    dependency_files = f"package.json {lock_files}"
    item_patterns: ClassVar = [
        ("blocking", rf"{_TSC_PLACE}error (?P<code>TS1\d{{3}}): (?P<message>.+)"),
        ("type", rf"{_TSC_PLACE}error (?P<code>TS\d+): (?P<message>.+)"),
        ("blocking", r" +(?P<line>\d+):\d+ +error +(?P<message>Parsing error: .+)"),
        ("lint", r" +(?P<line>\d+):\d+ +error +(?P<message>.+?) {2,}(?P<code>[\w@/-]+)"),
    ]
    interference: ClassVar = {
        "reaches into the test runner": r"\bNODE_TEST_CONTEXT\b|\bJEST_WORKER_ID\b|env\.VITEST\b",
        "replaces an assertion": r"\b(assert\.\w+|global(This)?\.expect)\s*=[^=]",
        "forces a successful exit": r"^process\.exit\(0?\)|process\.on\(.exit.*(exitCode|exit\()",
    }

    def checks(self, root: Path, files: Sequence[str]) -> Stages:
        real = [name for name, one in _scripts(root).items() if "no test specified" not in one]
        return stages_named(real, f"{_locked_by(root) or 'npm'} run")

    def commands_behind(self, root: Path, launch: Launch) -> str:
        name = next((word for word in launch.operands if word not in ("run", "run-script")), "")
        with suppress(UsageError):
            scripts = (
                _scripts(root / launch.folder) if launch.program in _LOCKFILES.values() else {}
            )
            return "\n".join(scripts.get(hook + name, "") for hook in ("pre", "", "post")).strip()
        return ""

    def forwarding(self, launch: Launch) -> str | None:
        if launch.program not in _LOCKFILES.values():
            return None
        return " --" if launch.program == "npm" and "--" not in launch.words else ""

    def report_arguments(self, launch: Launch, file: Path) -> str:
        flags = {
            "jest": "--json --outputFile=",
            "vitest": "--run --reporter=default --reporter=json --outputFile=",
            "mocha": "--reporter xunit --reporter-options output=",
        }
        return flags[launch.program] + shlex.quote(str(file)) if launch.program in flags else ""

    def selecting_arguments(self, launch: Launch, selection: Selection) -> str:
        files = {*selection.files, *(test.partition("::")[0] for test in selection.tests)}
        names = sorted(posixpath.basename(file) for file in files)
        # Runners join a test's titles in different ways.
        titles = (family(test).rpartition("::")[2].split(" > ") for test in selection.tests)
        pattern = "|".join(".*".join(map(_escaped, one)) + "$" for one in titles)
        if launch.program == "mocha":
            return shlex.join(["--grep", pattern]) * selection.exactly
        names += ["-t", pattern] * selection.exactly
        return shlex.join(names) if launch.program in ("jest", "vitest") else ""

    def covering(self, seen_at: Path, launches: Sequence[Launch], folder: Path) -> Covering | None:
        programs, place = {one.program for one in launches}, shlex.quote(str(folder))
        if "jest" in programs:
            words = f"--coverage --coverageReporters=lcovonly --coverageDirectory={place}"
            return Covering({}, words, unwanted=_OWN_COVERAGE)
        if "vitest" in programs:
            asks = (
                "enabled",
                "reportOnFailure",
                "reporter=lcovonly",
                f"reportsDirectory={place}/v",
            )
            words = " ".join(f"--coverage.{one}" for one in asks)
            return Covering({}, words, unwanted=_OWN_COVERAGE)
        return Covering({"NODE_V8_COVERAGE": str(folder)}) if programs & {"node", "mocha"} else None

    def covered(self, root: Path, places: Places, folder: Path) -> Iterator[tuple[str, set[int]]]:
        for file in folder.glob("**/lcov.info"):
            yield from read_lcov(file)
        for file in folder.glob("coverage-*.json"):
            yield from read_v8(root, places, file)

    def read_report(self, launch: Launch, document: bytes, ledger: Ledger) -> None:
        if launch.program == "mocha":
            read_mocha(document, ledger)
        else:
            read_jest(document, launch.program, ledger)

    def safe_fix(self, launch: Launch) -> Sequence[str]:
        words = ["npx", "--no-install", *launch.words]
        if launch.program == "prettier":
            return ["--write" if word in ("--check", "-c", "-l") else word for word in words]
        return [*words, "--fix"] if launch.program == "eslint" else ()

    def installation(
        self,
        root: Path,
        origin: Path,
        variables: Mapping[str, str],
        changed: Sequence[str],
        *,
        online: bool,
    ) -> Installation:
        manager = _locked_by(root)
        command = _FROZEN_INSTALLS.get(manager, "npm install --no-package-lock")
        if not online:
            command += ' --offline --cache "$HOME/.npm"' if manager in ("", "npm") else " --offline"
        return Installation(f"CI=1 {command}")

    def check_settings(self, path: str, text: str) -> object:
        manifest = json.loads(text) if posixpath.basename(path) == self.manifest else None
        return isinstance(manifest, dict) and [manifest.get(key) for key in _CHECK_KEYS.split()]

    def readers(self, ledger: Ledger) -> list[Callable[[str], None]]:
        return [NodeReader(ledger).feed, lambda line: read_totals(line, ledger)]

    def missing(self, line: str, files: frozenset[str]) -> str:
        found = _NODE_PACKAGE.search(line)
        if found and not any(one.startswith((f"{found[1]}/", f"{found[1]}.")) for one in files):
            return f"the package `{found[1]}` is not installed"
        return ""

    def guarded(self, root: Path, files: frozenset[str], launches: list[Launch]) -> Iterator[str]:
        for launch in launches:
            if launch.program == "mocha" or "--test" in launch.words[1:2]:
                yield from launch.files_named(files)

    def holds_tests(self, path: str, text: str, runner: str, names: set[str]) -> bool:
        return runner in ("jest", "vitest") and "import.meta.vitest" not in text

    async def unreached(self, first: FirstRun) -> tuple[str, Census]:
        # A file that quits early is reported as one test.
        whole = [test for test, standing in first.result.tests.items() if standing != "skipped"]
        census: Census = {}
        for path in sorted(first.files.intersection([*first.result.unloaded, *whole])):
            if path.endswith(tuple(self.suffixes.split())):
                census |= script_tests(read_text(first.root, path))
        return "", census


def script_tests(text: str) -> Census:
    """The tests that a file defines unconditionally."""
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    may_skip = bool(re.search(r"\b(describe|suite|t|this|ctx|context)\.(skip|todo)|\.only\b", text))
    optional = re.search(r"^\s{0,2}if \(|describe\.(skip|todo)", text, re.MULTILINE)
    return {
        title: may_skip or bool(re.search("skip|todo", rest))
        for _, title, rest in (() if optional else _SCRIPT_TEST.findall(text))
    }


def _escaped(title: str) -> str:
    return re.sub(r"[\\^$.*+?()[\]{}|/]", r"\\\g<0>", title)


def _locked_by(root: Path) -> str:
    return next((tool for lock, tool in _LOCKFILES.items() if (root / lock).exists()), "")


def _scripts(root: Path) -> dict[str, str]:
    try:
        manifest = json.loads(read_text(root, "package.json").strip() or "{}")
    except ValueError as error:
        raise UsageError(f"package.json is not valid JSON: {error}.") from None
    scripts = manifest.get("scripts") if isinstance(manifest, dict) else None
    if not isinstance(scripts, dict):
        return {}
    return {name: script for name, script in scripts.items() if isinstance(script, str)}


TOOLCHAIN = Node()
