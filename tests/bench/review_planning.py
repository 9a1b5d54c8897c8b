"""Time and memory from a repository's two commits to the reviewers' tasks.

python -m tests.bench.review_planning
"""

import multiprocessing
import resource
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

from tests.support.briefs import briefs
from tests.support.workspace import git, make_repository, write_files
from workers.diffs.model import DiffError
from workers.protocol.profile import ModelProfile

PROFILE = ModelProfile("any", 32_768, 4, native_tools=True, lean=False)


def module(number, operator):
    """Twelve functions. Two of them change, in 34 lines of diff."""
    return "".join(
        f"def step_{number}_{at}(value):\n"
        + "".join(
            f"    value = value {operator if at in (2, 9) else '+'} weight({number}, {line})\n"
            for line in range(8 + (at == 2))
        )
        + "    return value\n\n\n"
        for at in range(12)
    )


def build(folder, files):
    def tree(operator):
        return {f"pkg{n % 60}/mod{n}.py": module(n, operator) for n in range(files)}

    write_files(make_repository(folder, tree("+")), tree("*"))
    git(folder, "commit", "--quiet", "--all", "--message=Change")
    return folder


def plan(folder, **flags):
    """A part's neighbours are found when its turn comes, while other reviewers are at work."""
    began, used, facts = time.perf_counter(), time.process_time(), []

    def planned(files, parts):
        seconds = time.perf_counter() - began
        changed = sum(line.sign != " " for file in files for line in file.lines())
        facts.append(f"{len(files)} files, {changed} changed lines, {len(parts)} parts")
        facts.append(f"planned in {seconds:.2f} s ({time.process_time() - used:.2f} s of CPU)")

    try:
        times = [time.perf_counter() for _ in islice(briefs(folder, PROFILE, planned, **flags), 11)]
    except DiffError:
        return f"refused in {time.perf_counter() - began:.3f} s"
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e3)
    further = (times[-1] - times[0]) / (len(times) - 1)
    facts += [f"first brief at {times[0] - began:.2f} s", f"each further one {further:.2f} s"]
    return ", ".join([*facts, f"{megabytes:.0f} MB"])


def measure(label, folder, **flags):
    with multiprocessing.get_context("spawn").Pool(1) as fresh:
        print(f"{label}: {fresh.apply(plan, (folder,), flags)}", flush=True)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        for files in (30, 300, 3_000):
            measure("plan", build(Path(scratch, str(files)), files), base="HEAD~", head="HEAD")
        folder = write_files(Path(scratch, "30"), {"huge.txt": ("x" * 99 + "\n") * 400_000})
        measure("40 MB by --diff", folder, diff=str(folder / "huge.txt"))
        git(folder, "add", "--all")
        measure("40 MB from git", folder)


if __name__ == "__main__":
    main()
