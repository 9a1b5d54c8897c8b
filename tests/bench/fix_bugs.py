"""`ganger fix` on bugs in real projects.

    python -m tests.bench.fix_bugs library BUGS.jsonl CLONE RESULTS.jsonl [--history] [FLAGS]
    python -m tests.bench.fix_bugs fixes FIXES.jsonl CLONES RESULTS.jsonl [FLAGS]
    python -m tests.bench.fix_bugs quixbugs NAMES CLONE RESULTS.jsonl [FLAGS]

`library`: each row's `commit` has a bug and its parent has none. The `python` on the PATH must have
the library's test dependencies. `fixes`: a maintainer's fix is taken back and its test is kept, in
CLONES/NAME, which must be installed and is changed. Tests that fail with the fix too are tolerated,
and a row may name a later commit to `start` from. `quixbugs`: NAMES has commas between programs.
FLAGS go to `ganger fix`. A row that RESULTS has is not run again.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path

from tests.bench.fix_model import read_lines
from tests.support.command_line import ganger
from tests.support.workspace import git, make_repository
from workers.checks.protection import is_test_file
from workers.index.definitions import definitions, enclosing
from workers.index.languages import language_of


def faulty_lines(folder, right, wrong):
    """By path, the lines of the wrong version that differ from the right one."""
    found = {}
    for part in git(folder, "diff", "-U0", "-w", right, wrong).split("\n+++ b/")[1:]:
        spans = re.findall(r"^@@ \S+ \+(\d+)(?:,(\d+))?", part, re.MULTILINE)
        found[part.partition("\n")[0]] = {
            line
            for at, count in spans
            for line in range(int(at), int(at) + max(int(count or 1), 1))
        }
    return found


def functions_at(project, lines):
    return {
        f"{path} {function.qualified}"
        for path in lines
        for defined in [definitions(path, (project / path).read_text())]
        for line in lines[path]
        if (function := enclosing(defined, line)) and function.kind == "function"
    }


def library(source, clone, scratch, history):
    for row in read_lines(Path(source)):

        def prepare(row=row):
            project = Path(tempfile.mkdtemp(dir=scratch), "library")
            git(scratch, "clone", "--quiet", "--no-checkout", clone, project)
            git(project, "checkout", "--quiet", "-B", "bug", row["commit"])
            lines = faulty_lines(project, "HEAD^", "HEAD")
            if not history:
                shutil.rmtree(project / ".git")
                make_repository(project, {})
            return project, lines, "PYTHONPATH=src python -m pytest", ()

        yield row["branch"].rpartition(".")[2], prepare


def fixes(source, clones, scratch, history):
    for row in read_lines(Path(source)):

        def prepare(row=row):
            project, fix = Path(clones, row["repo"].partition("/")[2]), row["fix"]
            git(project, "checkout", "--quiet", "--force", "--detach", row.get("start", fix))
            changed = git(project, "diff", "--name-only", f"{fix}^", fix).split("\n")
            code = [path for path in changed if language_of(path) and not is_test_file(path)]
            [sound] = ganger("verify", "-C", project, "--check", row["test"], "--json").json[
                "checks"
            ]
            git(project, "checkout", f"{fix}^", "--", *code)
            right = git(project, "rev-parse", "HEAD")
            wrong = git(project, "commit-tree", git(project, "write-tree"), "-m", "The project")
            git(project, "checkout", "--quiet", "--detach", wrong)
            return project, faulty_lines(project, right, wrong), row["test"], sound["failed_tests"]

        yield row["repo"], prepare


def quixbugs(names, clone, scratch, history):
    for name in names.split(","):

        def prepare(name=name):
            def shown(path):
                return git(clone, "show", f"HEAD:{path}") + "\n"

            path = f"python_programs/{name}.py"
            known = git(clone, "ls-tree", "-r", "--name-only", "HEAD").split("\n")
            wanted = re.compile(rf"conftest\.py|python_\w+/(node|load_testdata|test_{name})\.py")
            files = {one: shown(one) for one in known if wanted.fullmatch(one)}
            files |= {one: shown(one) for one in known if one == f"json_testcases/{name}.json"}
            project = Path(tempfile.mkdtemp(dir=scratch), "quixbugs")
            make_repository(project, files | {path: shown(path)})
            first = next(one for one in definitions(path, shown(path)) if one.name == name)
            return project, {path: set(range(first.first, first.last + 1))}, "python -m pytest", ()

        yield name, prepare


def measure(project, lines, check, tolerated, flags):
    flags = [*flags, *(f"--tolerate={test}" for test in tolerated)]
    faulty = functions_at(project, lines)
    result = ganger("fix", "-C", project, "--check", check, "--json", *flags).json
    named = [re.sub(r":\d+ ", " ", one) for one in result["suspects"]]
    culprit, usage = result["culprit"] or {}, result["usage"]
    blamed = range(culprit.get("line", 0), culprit.get("last_line", -1) + 1)
    attempts = [one for done in result["history"] for one in done["attempts"]]
    return {
        "red": bool(result["first_failures"]),
        "rank": next((n for n, one in enumerate(named, 1) if one in faulty), None),
        "hunk": not lines.get(culprit.get("path"), set()).isdisjoint(blamed),
        "green": result["green"],
        "authors": sorted({one["author"] for one in attempts if one["kept"]}),
        "seconds": result["seconds"],
        "requests": usage["requests"],
        "input_tokens": usage["input_tokens"],
        "faulty": sorted(faulty),
        **{name: result[name] for name in ("run", "answer", "error", "suspects", "diff")},
    }


def main(kind, source, clone, results, *flags):
    results, history = Path(results), "--history" in flags
    done = {one["bug"] for one in read_lines(results)}
    rows = {"library": library, "fixes": fixes, "quixbugs": quixbugs}[kind]
    os.environ["GANGER_FIX__KEEP_AWAKE"] = "false"
    with tempfile.TemporaryDirectory() as scratch:
        for bug, prepare in rows(source, Path(clone).resolve(), scratch, history):
            if bug not in done:
                record = measure(*prepare(), [one for one in flags if one != "--history"])
                with results.open("a") as file:
                    print(json.dumps({"bug": bug, **record}), file=file)
    ran = [one for one in read_lines(results) if one["red"]]
    tallies = {
        "the first suspect": [one["rank"] == 1 for one in ran],
        "among the first three": [bool(one["rank"]) for one in ran],
        "hunk named": [one["hunk"] for one in ran],
        "green": [one["green"] for one in ran],
        "green by the search alone": [one["green"] and one["authors"] == ["search"] for one in ran],
    }
    for name, outcomes in tallies.items():
        print(f"{name}: {sum(outcomes)} of {len(ran)}")
    requests = sum(one["requests"] for one in ran)
    print("tokens in a brief:", sum(one["input_tokens"] for one in ran) // max(requests, 1))


if __name__ == "__main__":
    main(*sys.argv[1:])
