"""Every check by code, in one examination."""

import shlex
from collections import defaultdict
from collections.abc import Iterator

from workers.graph.syntax import text_of
from workers.review.evidence import Examination, Observation, Proof
from workers.review.static.comparison import Comparison, Edit
from workers.review.static.conflicts import conflict_markers
from workers.review.static.parsing import compiles, new_break
from workers.review.static.unset_names import unset_names
from workers.review.static.uses.go import GoRules
from workers.review.static.uses.python import PythonRules
from workers.review.static.uses.rules import Use
from workers.review.static.uses.rust import RustRules
from workers.review.static.uses.script import ScriptRules
from workers.review.static.uses.search import MAX_FILES_FOR_A_NAME, Search
from workers.review.static.weakening import weakened_tests

_LANGUAGES = (PythonRules, ScriptRules, GoRules, RustRules)
_LISTED = 5


def examine(comparison: Comparison) -> Examination:
    found: list[Observation] = []
    checked = ["conflict markers, syntax and weakened tests, by reading the changed files"]
    unchecked: list[str] = []
    for edit in comparison.edits:
        if markers := list(conflict_markers(edit)):
            found += markers
        elif not (edit.skipped or comparison.is_sample(edit.path)):
            found += _in_one_file(comparison, edit, unchecked)
    paths = [path for one in comparison.edits for path in (one.path, one.diff.old_path)]
    for kind in (one for one in _LANGUAGES if any(p.endswith(one.suffixes) for p in paths)):
        if not comparison.is_whole:
            unchecked.append(f"uses across {kind.language} files, since no checkout fits the diff")
            continue
        search = Search(comparison, kind)
        try:
            found += _grouped(list(search.broken()))
        except RecursionError:
            unchecked.append(f"uses across {kind.language} files, which are nested too deeply")
            continue
        checked.append(f"uses of the {kind.language} names that changed, by resolving them")
        if search.cut_short:
            names = _some(search.cut_short)
            unchecked.append(f"uses of {names} beyond the first {MAX_FILES_FOR_A_NAME} files")
    found += weakened_tests(comparison.examined)
    return Examination(
        observations=tuple(found), checked=tuple(checked), unchecked=tuple(unchecked)
    )


def _in_one_file(comparison: Comparison, edit: Edit, unchecked: list[str]) -> Iterator[Observation]:
    is_python = edit.after and edit.diff.hunks and edit.path.endswith(".py")
    file = comparison.after.resolver.file(edit.path) if is_python else None
    if file and compiles(file, edit):
        for line, name in unset_names(comparison, edit, file):
            proof = Proof(command=shlex.join(["python", "-m", "pyflakes", f"./{edit.path}"]))
            body = "Nothing has defined or imported it by then, so this raises `NameError`."
            yield _blocking(edit.path, line, f"`{name}` is used before it is set", body, proof)
    elif (broken := new_break(edit)) and broken.certain:
        command = f"{broken.parser} {shlex.quote(f'./{edit.path}')}" if broken.parser else ""
        proof = Proof(command=command, head_output=broken.message)
        body = f"The parser stops here: {broken.message}."
        yield _blocking(edit.path, broken.line, "The file does not parse", body, proof)
    elif broken:
        unchecked.append(f"the syntax of {edit.path}, which may be newer than the parser's")


def _grouped(uses: list[tuple[str, Use]]) -> Iterator[Observation]:
    """One finding for each fault, at its first use."""
    by_fault = defaultdict(list)
    for path, use in sorted(uses, key=lambda one: (one[0], one[1].line)):
        by_fault[use.fault].append((path, use))
    for (path, first), *others in by_fault.values():
        places = dict.fromkeys(f"{where}:{use.line}" for where, use in others)
        places.pop(f"{path}:{first.line}", None)
        also = f" The same holds at {_some(list(places))}." if places else ""
        proof = Proof(
            command=shlex.join(["git", "grep", "-nF", "-e", text_of(first.node).strip("'\"")])
        )
        yield _blocking(path, first.line, first.fault, first.why + also, proof)


def _blocking(path: str, line: int, title: str, body: str, proof: Proof) -> Observation:
    return Observation(
        path=path,
        line=line,
        severity="high",
        title=title,
        body=body,
        evidence="static",
        proof=proof,
    )


def _some(words: list[str]) -> str:
    more = f" and {len(words) - _LISTED} more" if len(words) > _LISTED else ""
    return ", ".join(f"`{one}`" for one in words[:_LISTED]) + more
