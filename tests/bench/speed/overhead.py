"""What ganger itself costs: to start, and for each step. It runs in namespaces and prints JSON."""

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from tests.bench.speed import projects
from tests.bench.speed.contestants import ganger_flags
from tests.support.command_line import GANGER
from tests.support.conversing import is_summary_request
from tests.support.model_server import ModelServer, calls, says

_STARTS = 21
_COMMANDS = {
    "from pydantic import BaseModel": [sys.executable, "-c", "from pydantic import BaseModel"],
    "import pydantic": [sys.executable, "-c", "import pydantic"],
    **{f"ganger {name}": [*GANGER, name] for name in ("--help", "runs", "tools")},
}


def _seconds_of(command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def starts():
    rounds = [[_seconds_of(one) for one in _COMMANDS.values()] for _ in range(_STARTS)]
    return dict(zip(_COMMANDS, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def steps(count, window, *arguments):
    """The seconds from each reply to the next request, tool included, and the first request."""
    gaps, replied, paths = [], [], sorted(map(str, Path().glob("*/*.py")))

    def respond(asked):
        if is_summary_request(asked):
            return says("Goal: read the files.")
        gaps.extend(asked.at - last for last in replied[-1:])
        line, file = divmod(len(gaps), len(paths))
        reply = calls("read_file", path=paths[file], start=line + 1, lines=20)
        reply = reply if len(gaps) < count else says("They hold constants.")
        reply.prompt_tokens = asked.tokens
        del server.requests[1:]
        replied.append(time.monotonic())
        return reply

    with ModelServer() as server:
        server.script(respond)
        task = "What do the modules hold?"
        _seconds_of([*GANGER, *arguments, task, *ganger_flags(server.url, window)])
    return gaps, server.requests[0].body


def main(rounds):
    projects.generated(folder := Path.home() / "project")
    os.chdir(folder)
    _seconds_of([*GANGER, "up", "--actors", "1"])
    lean = {
        name: steps(1, 128_000, "explore", "--toolset", "lean", *flags)[1]
        for name, flags in (("with", []), ("without", ["--no-head-start"]))
    }
    runs = {
        "Explorer, 24 steps": (24, 128_000, "explore", "--max-steps", "25"),
        "Supervisor, 500 steps in a 32K window": (500, 32_768, "run"),
        "Supervisor, 500 steps in a 1M window": (500, 1_000_000, "run"),
    }
    gaps = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            gaps[name].append(steps(*run)[0])
    _seconds_of([*GANGER, "down"])
    print(json.dumps({"lean": lean, "steps": gaps, "starts": starts()}))


if __name__ == "__main__":
    main(int(sys.argv[1]))
