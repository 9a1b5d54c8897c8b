"""Seeded `explore`, `fix` and `review` jobs, each under one fault and then resumed. Linux only.

python -m tests.bench.chaos RESULTS.jsonl [--jobs 300] [--seed 1] [--seconds N] [--case CASE...]

Jobs that RESULTS already holds are skipped, so `--seconds` cuts a long run into slices.
"""

import argparse
import json
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path

from tests.bench.chaos.site import enter_own_mounts, open_site
from tests.bench.chaos.trial import Plan, Trial


def read_arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--jobs", type=int, default=300)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start none after this")
    parser.add_argument(
        "--case", type=named_plan, nargs="+", help="KIND:FAULT:POINT[:cold], in place of drawn jobs"
    )
    return parser.parse_args()


def named_plan(case):
    kind, fault, point, *cold = case.split(":")
    return Plan(case, kind, fault, float(point), bool(cold))


def summarise(rows):
    by_fault = defaultdict(Counter)
    for row in rows:
        by_fault[row["fault"]][row["status"] if row["struck"] else "missed"] += 1
        for problem in row["problems"]:
            print(f"{row['name']} ({row['kind']}, {row['fault']}): {problem}")
    for fault, statuses in sorted(by_fault.items()):
        print(f"{fault:16}", ", ".join(f"{n} {status}" for status, n in statuses.most_common()))
    print(f"{len(rows)} jobs, {sum(bool(row['problems']) for row in rows)} with a problem")


def main():
    given = read_arguments()
    enter_own_mounts()
    deadline = time.monotonic() + given.seconds
    plans = given.case or [Plan.draw(given.seed, number) for number in range(given.jobs)]
    given.results.touch()
    rows = [json.loads(line) for line in given.results.read_text().splitlines()]
    finished = {row["name"] for row in rows}
    with open_site() as site, given.results.open("a", buffering=1) as results:
        for plan in plans:
            if plan.name not in finished and time.monotonic() < deadline:
                rows.append(Trial(site, plan).run())
                print(json.dumps(rows[-1]), file=results)
    summarise(rows)
    return any(row["problems"] for row in rows)


if __name__ == "__main__":
    sys.exit(main())
