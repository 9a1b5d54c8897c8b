"""ganger beside its peers: `python -m tests.bench.speed SCRATCH [--rounds N] [--only PART]`.

SCRATCH keeps the peers and everyone's bytecode between runs. It lies outside the project and, as
Codex demands, outside /tmp. Linux only; it needs `npm`, `ip` and unprivileged user namespaces.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench.speed import contestants, tables
from tests.support.workspace import PROJECT

# The namespace of processes ends whatever a trial leaves running.
_NAMESPACES = ["unshare", "--map-root-user", "--net", "--pid", "--mount-proc", "--kill-child"]
_ON_LOOPBACK = ["sh", "-c", 'PATH="$PATH:/usr/sbin:/sbin" ip link set lo up && exec "$@"', "sh"]


def isolated(scratch, module, *arguments):
    """What a trial prints, run with only loopback, a new home and none of the user's variables."""
    with tempfile.TemporaryDirectory(dir=scratch) as home:
        variables = {"PATH": os.environ["PATH"], "HOME": home, "LANG": "C.UTF-8"}
        variables["PYTHONPYCACHEPREFIX"] = str(scratch / "bytecode")
        trial = [sys.executable, "-m", f"{__package__}.{module}", *map(str, arguments)]
        command = [*_NAMESPACES, *_ON_LOOPBACK, *trial]
        return json.loads(subprocess.check_output(command, cwd=PROJECT, env=variables))


def race(scratch, rounds, *clone):
    print(contestants.install(scratch))
    trials = {name: [] for name in contestants.ALL}
    for name in trials:
        # An untimed run with instant replies fills the bytecode and page caches.
        isolated(scratch, "fan_out", name, scratch, 0, *clone)
    for _ in range(rounds):
        for name, results in trials.items():
            results.append(
                isolated(scratch, "fan_out", name, scratch, tables.REPLY_SECONDS, *clone)
            )
    tables.print_race(trials)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scratch", type=lambda text: Path(text).resolve())
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=("race", "overhead"))
    parser.add_argument("--clone", type=os.path.abspath, help="race in this Python repository")
    asked = parser.parse_args()
    if asked.scratch.is_relative_to(PROJECT) or asked.scratch.is_relative_to("/tmp"):
        parser.error("SCRATCH must lie outside the project and outside /tmp")
    if asked.rounds < 1:
        parser.error("--rounds must be 1 or more")
    asked.scratch.mkdir(parents=True, exist_ok=True)
    if asked.only != "overhead":
        race(asked.scratch, asked.rounds, *[asked.clone] if asked.clone else [])
    if asked.only != "race":
        tables.print_overhead(isolated(asked.scratch, "overhead", asked.rounds))


if __name__ == "__main__":
    main()
