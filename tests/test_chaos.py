"""A short version of the chaos run, with one job for each kind of fault."""

import json
import subprocess
import sys

import pytest

from tests.bench.chaos.site import can_mount
from tests.support.workspace import PROJECT

# Each case, and the status in which it ends before it is resumed.
CASES = {
    "review:kill-actor:0.2": "done",
    "tasks:kill-supervisor:0.6": "crashed",
    "review:cut-stream:0.5": "done",
    "prove:kill-supervisor:0.05": "crashed",
    "fix:full-disk:0.3": "failed",
    "fix:second-run:0.3": "done",
    "explore:kill-gcs:0.5:cold": "done",
}


@pytest.mark.timeout(600)
def test_after_each_fault_nothing_is_left_the_status_is_true_and_resume_finishes(tmp_path):
    if not can_mount():
        pytest.skip("needs `unshare --mount` for a small tmpfs")
    results = tmp_path / "results.jsonl"
    command = [sys.executable, "-m", "tests.bench.chaos", results, "--case", *CASES]

    ran = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)

    assert ran.returncode == 0, ran.stdout + ran.stderr
    rows = [json.loads(line) for line in results.read_text().splitlines()]
    assert {row["name"]: row["status"] for row in rows if row["struck"]} == CASES
