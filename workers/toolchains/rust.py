"""Rust and Cargo. The tests of a crate are found by following its `mod` lines."""

import posixpath
import re
import shlex
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

from wcmatch import glob

from workers.files.lines import read_text
from workers.runners.commands import Launch
from workers.runners.lcov import read_lcov
from workers.runners.ledger import Ledger
from workers.runners.places import Places
from workers.runners.results import Standing
from workers.runners.toolchain import Census, Covering, FirstRun, Selection, Stages, Toolchain

_ITEM = r"^([ \t]*)((?:#\[[^\]]*\]\s*)*)(?:pub\S* )?"
_TEST = re.compile(_ITEM + r"(?:async )?fn (\w+)", re.MULTILINE)
_MODULE = re.compile(_ITEM + r"mod (\w+) *([;{])", re.MULTILINE)
_NOT_CODE = re.compile(r'r(#+)".*?"\1|"(?:\\.|[^"\\\n])*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_CONDITION = re.compile(r"\bcfg(_attr)?\((?!test\))|\bpath *=")
_CONDITIONAL_FILE = re.compile(r"#!\[cfg\((?!test\))|\bcfg_if!")
_TARGET = re.compile(
    r"tests/[^/]+\.rs|src/(lib|main)\.rs|(tests|src/bin)/[^/]+/main\.rs|src/bin/[^/]+\.rs"
)
_OWN_TARGETS = re.compile(r"\b(test|harness|auto(tests|bins|lib)) *= *false|required-features")
# Any other word may select some of the tests, or keep their names from being printed.
_RUNS_ALL = re.compile(
    r"--(workspace|all|all-(targets|features)|no-fail-fast|locked|offline|frozen|release|verbose)"
    r"|-v|2>"
)

# LLVM's tools must be of the compiler's own release. `rustup component add llvm-tools` has them.
_TO_LCOV = """
PATH="$(rustc --print target-libdir)/../bin:$PATH"; cd {folder} &&
llvm-profdata merge -sparse -o all.profdata ./*.profraw &&
find {built} -path '*/deps/*' -type f -perm -u+x ! -name '*.*' |
sed 's/^/-object=/' > objects &&
llvm-cov export -format=lcov -instr-profile all.profdata @objects > lcov.info
"""


class Rust(Toolchain):
    order = 20
    manifest = "Cargo.toml"
    suffixes = ".rs"
    setup_names = """
        cargo.toml build.rs clippy.toml .clippy.toml rustfmt.toml .rustfmt.toml rust-toolchain*
        .cargo/
    """
    output_folders = compiler_cache = "target"
    lock_files = "Cargo.lock"
    item_patterns: ClassVar = [("blocking", r"error(?:\[(?P<code>E\d+)\])?: (?P<message>.+)")]
    caches_in_tree = "CARGO_TARGET_DIR"
    download_caches = "CARGO_HOME"
    interference: ClassVar = {"reaches into the test runner": r"cfg!\(test\)|cfg\(not\(test\)\)"}

    def checks(self, root: Path, files: Sequence[str]) -> Stages:
        if not (root / "Cargo.toml").is_file():
            return {}
        scope = " --workspace" if "[workspace]" in read_text(root, "Cargo.toml") else ""
        stages = {"build": f"cargo build{scope}", "test": f"cargo test{scope} --no-fail-fast"}
        configured = any((root / name).is_file() for name in ("clippy.toml", ".clippy.toml"))
        if configured or "lints.clippy" in read_text(root, "Cargo.toml"):
            stages["lint"] = f"cargo clippy{scope}"
        return stages

    def readers(self, ledger: Ledger) -> list[Callable[[str], None]]:
        return [CargoReader(ledger).feed]

    def selecting_arguments(self, launch: Launch, selection: Selection) -> str:
        if not (selection.exactly and launch.words[:2] == ("cargo", "test")):
            return ""
        names = [test.rpartition(".rs::")[2] for test in selection.tests]
        return shlex.join(["--"] * ("--" not in launch.words) + ["--exact", *names])

    def covering(self, seen_at: Path, launches: Sequence[Launch], folder: Path) -> Covering | None:
        if not any(one.words[:2] == ("cargo", "test") for one in launches):
            return None
        # Built apart, or the next ordinary run would compile everything again.
        built = folder.with_name("covered-target")
        flags = {"RUSTFLAGS": "-Cinstrument-coverage", "LLVM_PROFILE_FILE": f"{folder}/%p.profraw"}
        places = {"folder": shlex.quote(str(folder)), "built": shlex.quote(str(built))}
        return Covering(flags | {"CARGO_TARGET_DIR": str(built)}, "", _TO_LCOV.format(**places))

    def covered(self, root: Path, places: Places, folder: Path) -> Iterator[tuple[str, set[int]]]:
        return read_lcov(folder / "lcov.info")

    def safe_fix(self, launch: Launch) -> Sequence[str]:
        if launch.words[:2] == ("cargo", "clippy"):
            return [
                *launch.words[:2],
                "--fix",
                "--allow-dirty",
                "--allow-no-vcs",
                *launch.words[2:],
            ]
        formats = launch.words[:2] == ("cargo", "fmt")
        return [word for word in launch.words if word != "--check"] if formats else ()

    def check_settings(self, path: str, text: str) -> object:
        if posixpath.basename(path) != self.manifest:
            return None
        manifest = tomllib.loads(text)
        workspace = manifest.get("workspace", {})
        own = [manifest.get(name) for name in ("lints", "lib", "test", "profile")]
        return own, workspace.get("lints"), workspace.get("members"), _OWN_TARGETS.findall(text)

    def missing(self, line: str, files: frozenset[str]) -> str:
        unfetched = re.match(r"error: (failed to (download|get `)|no matching package named)", line)
        return f"a dependency could not be fetched ({line.strip()})" if unfetched else ""

    def inner_tests(self, path: str, text: str) -> Iterator[str]:
        if path.endswith(".rs"):
            yield from re.findall(r"//[/!] ?```.*?//[/!] ?```", text, re.DOTALL)
            for mark in re.finditer(r"(#\[.*\]\s*)*#\[(\w+::)?test\]", text):
                yield _item(text, mark.start())

    async def unreached(self, first: FirstRun) -> tuple[str, Census]:
        reached = {test.partition("::")[0] for test in first.result.tests}
        census: Census = {}
        for launch in first.whole_runs(("cargo", "test"), _RUNS_ALL):
            whole = not {"--workspace", "--all"}.isdisjoint(launch.words)
            for crate, target in cargo_targets(
                first.root, first.files, launch.folder, workspace=whole
            ):
                census |= {} if target in reached else cargo_tests(first.root, crate, target)
        return "", census


def cargo_targets(
    root: Path, files: frozenset[str], folder: str, *, workspace: bool
) -> Iterator[tuple[str, str]]:
    """Each crate's folder with the file, inside it, at which one of its test programs starts."""
    for crate in _crates(root, files, folder, workspace=workspace):
        if not _OWN_TARGETS.search(read_text(root, f"{crate}Cargo.toml")):
            inside = (path.removeprefix(crate) for path in sorted(files) if path.startswith(crate))
            yield from ((crate, path) for path in inside if _TARGET.fullmatch(path))


def cargo_tests(root: Path, crate: str, target: str) -> dict[str, bool]:
    """Whether each test may be ignored, by `owner::function`: the target, or the module's name."""
    return dict(_tests(root, crate + target, target, posixpath.dirname(crate + target)))


def _crates(root: Path, files: frozenset[str], folder: str, *, workspace: bool) -> list[str]:
    top = f"{folder}/" if folder.strip(".") else ""
    try:
        manifest = tomllib.loads(read_text(root, f"{top}Cargo.toml"))
    except tomllib.TOMLDecodeError:
        return []
    table: dict[str, Any] = manifest.get("workspace", {})
    own = [top] if "package" in manifest else []
    if workspace:
        members = table.get("members", [])
    elif "default-members" in table:
        own, members = [], table["default-members"]
    else:
        members = [] if own else table.get("members", [])
    wanted, left_out = (
        [posixpath.normpath(f"{top}{one}/Cargo.toml") for one in globs]
        for globs in (members, table.get("exclude", []))
    )
    found = glob.globfilter(sorted(files), wanted, exclude=left_out)
    return [*own, *(path.removesuffix("Cargo.toml") for path in found)]


def _tests(root: Path, path: str, owner: str, folder: str) -> Iterator[tuple[str, bool]]:
    """Whatever a condition might leave out is not owed. `folder` has the file's modules."""
    text = _NOT_CODE.sub("", read_text(root, path))
    if _CONDITIONAL_FILE.search(text):
        return
    modules = _MODULE.findall(text)
    unsure = any(end == "{" and _CONDITION.search(marks) for _, marks, _, end in modules)
    for _, marks, name in () if unsure or "macro_rules" in text else _TEST.findall(text):
        if "test]" in marks and not _CONDITION.search(marks):
            yield f"{owner}::{name}", "ignore" in marks
    for indent, marks, name, end in modules:
        if end == ";" and not (indent or _CONDITION.search(marks)):
            for file in (f"{folder}/{name}.rs", f"{folder}/{name}/mod.rs"):
                yield from _tests(root, file, name, f"{folder}/{name}")


def _item(text: str, start: int) -> str:
    """From `start` to the brace that closes the next block."""
    depth = 0
    for brace in re.finditer(r'"(?:\\.|[^"\\])*"|[{}]', text[start:]):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if brace[0] == "}" and depth == 0:
            return text[start : start + brace.end()]
    return text[start:]


class CargoReader:
    _TARGET = re.compile(r"\s+(?:Running (?:unittests )?(\S+) \(|Doc-tests )")
    _RESULT = re.compile(
        r"test (.+?)(?: \(line \d+\))?(?: - should panic| - compile(?: fail)?)? "
        r"\.\.\. (ok|FAILED|ignored)\b(?:, (.*))?"
    )
    _SECTION = re.compile(r"---- (.+?)(?: \(line \d+\))? stdout ----$")
    _END = ("failures:", "stack backtrace:", "note: run with `RUST_BACKTRACE")

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._target = ""
        self._failing = ""

    def feed(self, line: str) -> None:
        if target := self._TARGET.match(line):
            self._target = f"{target[1]}::" if target[1] else ""
        elif result := self._RESULT.match(line):
            standings: dict[str, Standing] = {"ok": "passed", "FAILED": "failed"}
            standing = standings.get(result[2], "skipped")
            self._ledger.record("cargo", self._target + result[1], standing, result[3] or "")
        elif section := self._SECTION.match(line):
            self._failing = self._target + section[1]
        elif line.startswith(self._END):
            self._failing = ""
        elif self._failing:
            self._ledger.explain(self._failing, [line])


TOOLCHAIN = Rust()
