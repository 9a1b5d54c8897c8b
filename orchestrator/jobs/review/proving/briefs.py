"""What a verifier is told: the claim, the code on both sides, and how tests here call it."""

import posixpath
import re

from orchestrator.jobs.review.findings import Finding
from policies.limits import cut
from workers.checks.protection import is_test_file
from workers.files.lines import read_text
from workers.index.definitions import Definition
from workers.review.proving.pair import Function, Pair, Spot
from workers.review.proving.reproducing import Reproducer
from workers.review.proving.scripts import module_of
from workers.review.proving.verifier import WriteReproduction

_MAX_SHARE_CHARS = 6_000
_SCRIPTS = (".js", ".jsx", ".cjs", ".mjs", ".ts", ".tsx", ".cts", ".mts")


def brief(
    reproducer: Reproducer, finding: Finding, complaint: str, window: int
) -> WriteReproduction | None:
    """None where the project has no tests that a reproduction could stand beside."""
    pair, room = reproducer.pair, min(window // 3, _MAX_SHARE_CHARS)
    function = reproducer.function_at(Spot(finding.path, finding.line, finding.side))
    name = function.new.qualified.split(".") if function else []
    sample, path, opening = _nearest_test(pair, finding.path, name), "", ""
    if finding.path.endswith(".py"):
        module = module_of(pair.head.files, finding.path)[1]
        opening = f"from {module} import {name[0] if name else '*'}\n"
        form = f"Write a Python script with plain asserts. It can start: {opening.strip()}"
    elif sample and reproducer.suites:
        folder, file = posixpath.split(sample)
        path = posixpath.join(folder, re.sub(r"^(test[_-])?", r"\1reproduction_", file))
        form = f"Write the whole of a new test file, {path}, with one test of a new name."
    else:
        return None
    parts = [
        f"Claim, at {finding.place}: {finding.title}. {cut(finding.body, room)}",
        *(
            f"{label}:\n```\n{cut(code, room)}\n```"
            for label, code in _code(pair, function, finding)
        ),
    ]
    if sample:
        parts.append(f"From {sample}:\n```\n{_usage(pair, sample, name, room)}\n```")
    parts += [form, *[f"This try was no proof:\n{cut(complaint, 2 * room)}"] * bool(complaint)]
    return WriteReproduction(task="\n\n".join(parts), path=path, opening=opening)


def _code(pair: Pair, function: Function | None, finding: Finding) -> list[tuple[str, str]]:
    def text(whole: str | None, span: Definition) -> str:
        return "\n".join((whole or "").split("\n")[span.first - 1 : span.last])

    if function is None:
        return [("The code", "\n".join(line for _, line in finding.frame) or finding.quote)]
    edit = next(one for one in pair.code if one.path == function.path)
    before = [("Before the change", text(edit.before, function.old))] if function.old else []
    return [*before, ("After the change", text(edit.after, function.new))]


def _nearest_test(pair: Pair, path: str, names: list[str]) -> str:
    folder, file = posixpath.split(path)
    stem, suffix = posixpath.splitext(file)
    suffixes = _SCRIPTS if suffix in _SCRIPTS else (suffix,)

    def nearness(test: str) -> tuple[bool, bool, bool, int]:
        text = read_text(pair.head.root, test)
        has_tests = bool(re.search(r"(?m)^\s*(def test|func Test|#\[test|it\(|test\()", text))
        named = bool(names) and names[-1] in text
        return has_tests, posixpath.dirname(test) == folder, named, text.count(stem)

    both = sorted(pair.head.files & pair.base.files)
    tests = (one for one in both if suffix and one.endswith(suffixes) and is_test_file(one))
    return max(tests, key=nearness, default="")


def _usage(pair: Pair, test: str, names: list[str], room: int) -> str:
    """Its imports, and the first stretch that names the function."""
    text = read_text(pair.head.root, test)
    at = text.find(names[-1], room // 2) if names else -1
    if len(text) <= room or at < 0:
        return text[:room]
    start = max(text.rfind("\n\n", 0, at), at - room // 3)
    return f"{text[: room // 2].rpartition(chr(10))[0]}\n...{text[start : start + room // 2]}"
