"""How often an explorer on a real model cites the right file, with the head start and without.

    python -m tests.bench.exploration CLONES RESULTS.jsonl [--without] [--model M]

CLONES holds a clone of Requests. The questions and their answers are model-labelled, and were
fixed before the first run. Each answer is appended to RESULTS, and a later call goes on from there.
"""

import argparse
import json
import subprocess
import tempfile
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from tests.bench.localisation import check_out, read_rows
from tests.support.command_line import GANGER

QUESTIONS = Path(__file__).with_name("questions.jsonl")


def explore(rows, workspace, arguments):
    """Yield each agent's report as it ends, with the usage of each of its requests."""
    usages = defaultdict(list)
    command = [*GANGER, "explore", *(row["question"] for row in rows), "--events"]
    command += ["-C", workspace, "--model", arguments.model, "--max-time", arguments.max_time]
    command += ["--no-head-start"] * arguments.without
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        for event in map(json.loads, process.stdout):
            if event["kind"] == "model_replied":
                usages[event["agent"]].append(event["usage"])
            elif "report" in event:
                yield event["report"] | {"usages": usages[event["agent"]]}


def is_right(result):
    """Only the first citation counts, so citing many files gains nothing."""
    first = result["citations"][:1]
    return any(one["verified"] and one["path"] in result["files"] for one in first)


def summarise(results):
    for kind in ("symbol", "behaviour"):
        some = [one for one in results if one["kind"] == kind]
        print(f"{kind}: {sum(map(is_right, some))} of {len(some)}")
    for name in ("input_tokens", "cached_tokens", "output_tokens", "requests"):
        print(f"{name}: {sum(one['usage'][name] for one in results) / len(results):.1f} a question")
    steps = [pair for one in results for pair in pairwise(one["usages"])]
    cached = sum(later["cached_tokens"] for _, later in steps)
    print(f"cached after a first step: {cached / sum(b['input_tokens'] for _, b in steps):.0%}")
    whole = sum(later["cached_tokens"] >= earlier["input_tokens"] for earlier, later in steps)
    print(f"reused the whole previous prompt: {whole} of {len(steps)} requests")
    print(f"seconds: {sum(one['seconds'] for one in results) / len(results):.1f} a question")
    print(f"done: {sum(one['status'] == 'done' for one in results)} of {len(results)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clones", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("--without", action="store_true", help="no head start")
    parser.add_argument("--model", default="embedded:HuggingFaceTB/SmolLM2-1.7B-Instruct")
    parser.add_argument("--questions", type=Path, default=QUESTIONS)
    parser.add_argument("--max-time", default="2h")
    arguments = parser.parse_args()
    arguments.results.touch()
    done = {one["question"] for one in read_rows(arguments.results)}
    rows = {r["question"]: r for r in read_rows(arguments.questions) if r["question"] not in done}
    with tempfile.TemporaryDirectory() as scratch, arguments.results.open("a") as results:
        if rows:
            workspace = check_out(next(iter(rows.values())), arguments.clones, Path(scratch))
            for report in explore(rows.values(), workspace, arguments):
                # These ended because the time for this call ran out.
                if report["status"] not in ("budget", "aborted"):
                    print(json.dumps(report | rows[report["task"]]), file=results, flush=True)
    if results := read_rows(arguments.results):
        summarise(results)


if __name__ == "__main__":
    main()
