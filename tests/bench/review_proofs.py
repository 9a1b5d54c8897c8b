"""What `review --prove` makes of planted bugs, and of commits that were merged.

python -m tests.bench.review_proofs bugs CLONE ROWS.jsonl RESULTS.jsonl [--form F] [ganger's flags]
python -m tests.bench.review_proofs merged CLONE COUNT RESULTS.jsonl [ganger's flags]

`bugs` takes SWE-smith's rows: `commit` has a bug in `file`, and its parent is right. Each becomes a
pull request in two forms. In `absent`, neither side has the tests that catch the bug. In `deleted`,
the change deletes them. `merged` reviews the last commits that touch code, each against its parent.

`--venv FOLDER` has the project's test dependencies, and not the project. Pass `--no-model`, or a
model's flags. Cases that RESULTS already has are not run again.
"""

import argparse
import ast
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from functools import cache
from pathlib import Path

from orchestrator.journal.result import INCOMPLETE
from tests.support.command_line import ganger
from tests.support.workspace import git, make_repository
from workers.checks.protection import is_test_file
from workers.review.proving.pair import functions_in
from workers.toolchains import every
from workers.toolchains.python.census import python_functions

FORMS = ("absent", "deleted")
PYTEST = "PYTHONPATH=src python -m pytest"


def export(clone, commit, folder):
    folder.mkdir(exist_ok=True)
    archive = subprocess.run(["git", "archive", commit], cwd=clone, capture_output=True, check=True)
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


@cache
def failing_tests(clone, commit):
    command = f"{PYTEST} -q -rfE --tb=no --continue-on-collection-errors"
    with tempfile.TemporaryDirectory() as scratch:
        folder = export(clone, commit, Path(scratch))
        ran = subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)
    return set(re.findall(r"(?m)^(?:FAILED|ERROR) ([^\s\[]+)", ran.stdout))


def delete_tests(folder, tests):
    names = defaultdict(set)
    for path, _, name in (one.partition("::") for one in tests):
        names[folder / path].add(name)
    for file, doomed in names.items():
        if "" in doomed:
            file.unlink()
            continue
        lines = (text := file.read_text()).splitlines(keepends=True)
        for one in reversed(functions_in(file.name, text)):
            if "::".join((*one.parents, one.name)) in doomed:
                del lines[one.first - 1 : one.last]
        empty_class = r"(?m)^class .*:\n(?:[ \t]*(?:#.*)?\n)*(?=\S|\Z)"
        file.write_text(re.sub(empty_class, "", "".join(lines)))
        ast.parse(file.read_text())


def make_pull_request(clone, row, form, folder):
    """Returns the faulty functions' lines, on the head and on the base."""
    catching = failing_tests(clone, row["commit"])
    export(clone, f"{row['commit']}~", folder)
    if form == "absent":
        delete_tests(folder, catching)
    git(make_repository(folder, {}), "switch", "--create", "change")
    right = (folder / row["file"]).read_text()
    wrong = git(clone, "show", f"{row['commit']}:{row['file']}") + "\n"
    (folder / row["file"]).write_text(wrong)
    if form == "deleted":
        delete_tests(folder, catching)
    git(folder, "commit", "--all", "--message=Tidy up")
    return {"new": differing(wrong, right), "old": differing(right, wrong)}


def differing(text, other):
    own, others = (python_functions(ast.parse(one)) for one in (text, other))
    return [
        range(node.lineno, node.end_lineno + 1)
        for name, (node, _) in own.items()
        if name not in others or ast.dump(node) != ast.dump(others[name][0])
    ]


def review(folder, *flags):
    began = time.monotonic()
    ran = ganger("review", "-C", folder, "--prove", "--gate=proven", "--json", *flags)
    if ran.code > INCOMPLETE:
        sys.exit(ran.code)
    facts = {name: ran.json.get(name) for name in ("error", "summary", "findings")}
    return {"exit": ran.code, "seconds": round(time.monotonic() - began, 1), **facts}


def run_bug(given, row, form, flags):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "project")
        faulty = make_pull_request(given.clone, row, form, folder)
        result = review(folder, "--base=main", f"--check={PYTEST}", *flags)
    result["in_function"] = [
        one["title"]
        for one in result["findings"] or ()
        if one["path"] == row["file"] and any(one["line"] in span for span in faulty[one["side"]])
        if not one["title"].startswith("No test runs")
    ]
    return result


def bugs(given, flags):
    for line in Path(given.rows).read_text().splitlines():
        for form in given.form or FORMS:
            row = json.loads(line)
            case = f"{form} {row['branch'].rpartition('.')[2]}"
            yield case, lambda row=row, form=form: run_bug(given, row, form, flags)


def merged(given, flags):
    commits, code = [], tuple(every("suffixes"))
    for commit in git(given.clone, "rev-list", "--first-parent", "-1000", given.until).split():
        paths = git(given.clone, "diff", "--name-only", f"{commit}~", commit).split("\n")
        if any(one.endswith(code) and not is_test_file(one) for one in paths):
            commits.append(commit)
        if len(commits) == int(given.rows):
            break
    for commit in commits:
        ends = (f"--base={commit}~", f"--head={commit}")
        case = f"{given.clone.name} {commit[:9]}"
        yield case, lambda ends=ends: review(given.clone, *ends, *flags)


def summarise(results):
    groups = defaultdict(list)
    for one in results:
        groups[one["case"].split()[0]].append(one)
    for name, cases in groups.items():
        exits = [one["exit"] for one in cases]
        shown = f", {sum(bool(one.get('in_function')) for one in cases)} shown in the function"
        print(
            f"{name}: of {len(cases)}, {exits.count(1)} blocked on proof, {exits.count(3)} "
            f"incomplete{shown * (name in FORMS)}; "
            f"median {sorted(one['seconds'] for one in cases)[len(cases) // 2]} s"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("kind", choices=("bugs", "merged"))
    parser.add_argument("clone", type=Path)
    parser.add_argument("rows")
    parser.add_argument("results", type=Path)
    parser.add_argument("--form", choices=FORMS, action="append")
    parser.add_argument("--until", default="HEAD", help="the newest of the merged commits")
    parser.add_argument("--venv", type=Path)
    given, flags = parser.parse_known_args()
    if venv := given.venv and given.venv.absolute():
        os.environ.update(VIRTUAL_ENV=str(venv), PATH=f"{venv}/bin:{os.environ['PATH']}")
    with given.results.open("a+") as log:
        log.seek(0)
        results = [json.loads(line) for line in log]
        for case, run in (bugs if given.kind == "bugs" else merged)(given, flags):
            if all(one["case"] != case for one in results):
                results.append({"case": case, **run()})
                print(json.dumps(results[-1]), file=log, flush=True)
    summarise(results)


if __name__ == "__main__":
    main()
