"""Real regressions: whether the brief shows what was later mended, and whether a model finds it.

python -m tests.bench.review_regressions REGRESSIONS.jsonl CLONES [RESULTS.jsonl [ganger's flags]]

A row has `repo`, and the commits `introduced` and `mended`. CLONES has a folder for each
repository's name. Without RESULTS.jsonl no model runs, and rows that it has are not run again.
A finding is in place if it lies in a function or type that the mending commit changed. Read it
to know whether it is right.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

from orchestrator.jobs.review.excerpts import touched_by
from tests.support.briefs import briefs
from tests.support.command_line import ganger
from tests.support.diffs import git_bytes, parse_bytes
from tests.support.workspace import git
from workers.index.definitions import definitions
from workers.index.priors import SOURCE, prior
from workers.protocol.profile import ModelProfile

WINDOWS = (8_192, 32_768, 131_072)


def mended_functions(clone, row):
    """Each with its path and its lines, as the faulty commit has them."""

    def defined(commit, path):
        known = git(clone, "ls-tree", commit, "--", path)
        text = git_bytes(clone, "show", f"{commit}:{path}").decode() if known else ""
        return definitions(path, text), text.split("\n")

    before = f"{row['mended']}~"
    for file in parse_bytes(git_bytes(clone, "diff", before, row["mended"])):
        if prior(file.old_path, frozenset()) == SOURCE:
            found, _ = defined(before, file.old_path)
            names = {one.qualified for hunk in file.hunks for one in touched_by(hunk, found, "-")}
            found, lines = defined(row["introduced"], file.old_path)
            for one in found:
                if one.qualified in names and one.kind in ("function", "type"):
                    yield file.old_path, one, lines


def coverage(clone, row, window):
    ends = {"base": f"{row['introduced']}~", "head": row["introduced"]}
    made = briefs(clone, ModelProfile(window=window), **ends)
    tasks = [routine.task for _, routines in made for routine in routines]
    shares = []
    for _, one, lines in mended_functions(clone, row):
        own = [
            (at, lines[at - 1]) for at in range(one.first, one.last + 1) if lines[at - 1].strip()
        ]
        shown = max(
            sum(any(f"\n{at} {sign}{text}" in task for sign in " +") for at, text in own)
            for task in tasks
        )
        shares.append(f"{one.qualified} {shown}/{len(own)} lines")
    size = sum(map(len, tasks))
    return f"{window}: {len(tasks)} parts, {size} characters; {', '.join(shares)}"


def run_case(clone, row, flags):
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        # Two commits alone, so that the reviewer cannot read how it was mended.
        git(scratch, "init")
        git(
            scratch, "fetch", "--no-tags", "--depth=2", clone.absolute().as_uri(), row["introduced"]
        )
        git(scratch, "checkout", "--detach", "FETCH_HEAD")
        ran = ganger("review", "-C", scratch, "--base=HEAD~", "--head=HEAD", "--json", *flags)
    places = list(mended_functions(clone, row))
    findings = [
        {key: one[key] for key in ("path", "line", "severity", "evidence", "title", "body")}
        | {
            "in_place": any(
                path == one["path"] and at.first <= one["head_line"] <= at.last
                for path, at, _ in places
            )
        }
        for one in ran.json.get("findings", [])
    ]
    facts = {"exit": ran.code, "error": ran.json["error"], "usage": ran.json["usage"]}
    return row | facts | {"findings": findings, "seconds": round(time.monotonic() - began, 1)}


def main(data, clones, saved=None, *flags):
    log = saved and Path(saved)
    done = [*map(json.loads, log.read_text().splitlines())] if log and log.exists() else []
    for row in map(json.loads, Path(data).read_text().splitlines()):
        clone = Path(clones, row["repo"].partition("/")[2])
        print(row["repo"], row["introduced"][:8], flush=True)
        if not log:
            print("\n".join(f"  {coverage(clone, row, window)}" for window in WINDOWS))
            continue
        result = next((one for one in done if one["introduced"] == row["introduced"]), None)
        if result is None:
            result = run_case(clone, row, flags)
            with log.open("a") as file:
                print(json.dumps(result), file=file)
        print(f"  exit {result['exit']}, {result['seconds']} s")
        for one in result["findings"]:
            where = "in place" if one["in_place"] else "elsewhere"
            print(f"  {where}: {one['severity']} {one['path']}:{one['line']} {one['title']}")


if __name__ == "__main__":
    main(*sys.argv[1:])
