"""The tests that `cargo test` runs, found by following each crate's `mod` lines."""

import posixpath
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from wcmatch import glob

from workers.checks.manifests import read_text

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
