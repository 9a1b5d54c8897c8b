"""What the findings by code say of real commits, and of those commits with one file put back.

python -m tests.bench.review_by_code sound RESULTS.jsonl SKIP COUNT REPOSITORY...
python -m tests.bench.review_by_code reverted RESULTS.jsonl SKIP COUNT REPOSITORY...
python -m tests.bench.review_by_code speed DJANGO

The commits are those of the first-parent history that change source, newest first, less the first
SKIP. A row that RESULTS has is not made again. `reverted` and `speed` work in a clone.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from orchestrator.jobs.review.by_code import examine
from orchestrator.jobs.review.input.change import Change
from orchestrator.jobs.review.input.local import local_diff
from orchestrator.jobs.review.input.versions import Versions
from orchestrator.jobs.review.planning import Plan
from orchestrator.jobs.review.skipping import SkipRules
from tests.support.workspace import git
from workers.checks.protection import is_test_file
from workers.diffs.parsing import parse_diff
from workers.git.running import Git

SOURCE = ("*.py", "*.js", "*.ts", "*.tsx", "*.go", "*.rs")
DEFINITION = r"^\s*(def|class|func|type|export|pub) "
JUDGES = (
    ("go.mod", "CGO_ENABLED=0 go vet ./..."),
    ("Cargo.toml", "cargo check --offline --message-format short"),
    ("tsconfig.json", "tsc --noEmit --skipLibCheck --pretty false"),
    (
        ".",
        "mypy --no-pretty --check-untyped-defs --no-site-packages $(ls -d src || echo .)",
    ),
)
OF_OUR_KINDS = re.compile(
    r"\[(attr-defined|name-defined|call-arg|used-before-def)\]"
    r"|TS(2304|2305|2307|2339|2459|2551|2552|2554|2555|2614|2724|1192)"
    r"|missing method"
    r"|undefined|unknown field|(not enough|too many) arguments|E0(425|432|433|412|599|061|609|560)"
)
POSITION = re.compile(r":\d+(:\d+)?|\(\d+,\d+\)")


def examined(folder, base, head):
    change = Change(diff=local_diff(Git(folder), base, head), base=base, head=head)
    files = parse_diff(change.diff)
    start, used = time.perf_counter(), sum(os.times()[:4])
    with Versions(folder, change, files) as versions:
        plan = Plan(files, SkipRules(versions.before, (), versions.may_have_said))
        found = examine(change, files, versions, plan.ruled_out)
    rows = [(one.severity, f"{one.path}:{one.line} {one.title}") for one in found.observations]
    return {
        "blocks": [text for severity, text in rows if severity != "low"],
        "advice": [text for severity, text in rows if severity == "low"],
        "unchecked": found.unchecked,
        "seconds": round(time.perf_counter() - start, 2),
        "cpu": round(sum(os.times()[:4]) - used, 2),
    }


def history(folder):
    return git(
        folder, "rev-list", "--first-parent", "--min-parents=1", "HEAD", "--", *SOURCE
    ).split()


def sound(folder, skip, count, done):
    for commit in history(folder)[skip : skip + count]:
        if commit not in done:
            yield {"commit": commit, **examined(folder, f"{commit}~", commit)}


def reverted(folder, skip, count, done):
    """Of two to ten modified source files, the most changed in which a definition changes."""
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch)
        git(clone, "clone", "--quiet", "--shared", "--no-checkout", str(folder), ".")
        for commit in history(folder)[skip:]:
            flags = ("--numstat", "--no-renames", "--diff-filter=M")
            rows = git(clone, "diff", *flags, f"{commit}~", commit, "--", *SOURCE).splitlines()
            sizes = [(int(a) + int(b), path) for a, b, path in (r.split("\t") for r in rows)]
            flags = ("--name-only", f"-G{DEFINITION}")
            defining = git(clone, "diff", *flags, f"{commit}~", commit).splitlines()
            sizes = [one for one in sizes if one[1] in defining and not is_test_file(one[1])]
            if not (sizes and 2 <= len(rows) <= 10):
                continue
            if (count := count - 1) < 0:
                return
            if commit not in done:
                path = max(sizes)[1]
                git(clone, "read-tree", commit)
                git(clone, "reset", "--quiet", f"{commit}~", "--", path)
                head = git(clone, "commit-tree", git(clone, "write-tree"), "-m", "Put back")
                row = {"commit": commit, "path": path, **examined(clone, f"{commit}~", head)}
                yield row | {"broken": newly_broken(clone, commit, head)}


def newly_broken(clone, commit, head):
    """What a compiler or type checker says of the head and of neither real version."""
    added = complaints(clone, head)
    for real in (commit, f"{commit}~"):
        added = added and added - complaints(clone, real)
    return sorted(added)


def complaints(clone, commit):
    git(clone, "checkout", "--quiet", "--force", "--detach", commit)
    command = next(words for marker, words in JUDGES if (clone / marker).exists())
    done = subprocess.run(command, shell=True, cwd=clone, capture_output=True, text=True)
    lines = (done.stdout + done.stderr).splitlines()
    return {POSITION.sub("", one) for one in lines if OF_OUR_KINDS.search(one)}


def speed(folder):
    """Ten files of Django's core each lose the name of their last function."""
    paths = (
        "db/models/query db/models/base db/models/fields/__init__ forms/fields http/request "  # noqa: SIM905
        "utils/text utils/html urls/resolvers contrib/admin/options template/base".split()
    )
    with tempfile.TemporaryDirectory() as scratch:
        clone = Path(scratch)
        git(clone, "clone", "--quiet", "--shared", str(folder), ".")
        for path in (clone / f"django/{one}.py" for one in paths):
            above, word, below = path.read_text().rpartition("def ")
            path.write_text(f"{above}{word}new_{below}")
        measure("working tree", clone, "HEAD", None)
        git(clone, "commit", "--quiet", "--all", "--message=Rename")
        measure("commit", clone, "HEAD~", "HEAD")


def measure(name, *change):
    rows = [examined(*change) for _ in range(5)]
    medians = {key: statistics.median(one[key] for one in rows) for key in ("seconds", "cpu")}
    print(name, medians, *rows[0]["blocks"], sep="\n  ")


def main(mode, results, skip="0", count="0", *repositories):
    if mode == "speed":
        return speed(Path(results).resolve())
    file = Path(results)
    rows = [json.loads(one) for one in file.read_text().splitlines()] if file.exists() else []
    for folder in (Path(one).resolve() for one in repositories):
        done = {one["commit"] for one in rows}
        for row in {"sound": sound, "reverted": reverted}[mode](
            folder, int(skip), int(count), done
        ):
            rows.append({"repository": str(folder), **row})
            with file.open("a") as output:
                print(json.dumps(rows[-1]), file=output)
        report([one for one in rows if one["repository"] == str(folder)], folder)
    return None


def report(rows, name):
    blocked, advised = ([one for one in rows if one[key]] for key in ("blocks", "advice"))
    print(f"{name}: {len(rows)} commits, {len(blocked)} blocked, {len(advised)} with advice")
    if broken := [one for one in rows if one.get("broken")]:
        print(f"  {sum(bool(one['blocks']) for one in broken)} of {len(broken)} broken are blocked")
    for one in rows:
        if bool(one["blocks"]) != bool(one.get("broken")):
            label = "blocked" if one["blocks"] else "missed"
            print(
                f"  {label} {one['commit'][:10]}",
                *(one["blocks"] or one["broken"])[:3],
                sep="\n    ",
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
