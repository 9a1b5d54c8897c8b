"""One contestant's trial of the fan-out case, inside its namespaces. It prints JSON."""

import contextlib
import json
import os
import re
import subprocess
import sys
import threading
import time
from pathlib import Path

from tests.bench.speed import contestants, projects
from tests.bench.speed.script import ANSWER, TASK, FanOut

_SAMPLE_SECONDS = 0.25


class MemoryWatch(threading.Thread):
    """The peak PSS of all other processes in the namespace, so a warm cluster counts too."""

    peak_kib = 0

    def run(self):
        # At the lowest priority, sampling takes no time from the contestant.
        os.setpriority(os.PRIO_PROCESS, threading.get_native_id(), 19)
        while True:
            others = set(filter(str.isdigit, os.listdir("/proc"))) - {str(os.getpid())}
            self.peak_kib = max(self.peak_kib, sum(map(_pss_kib, others)))
            time.sleep(_SAMPLE_SECONDS)


def _pss_kib(pid):
    with contextlib.suppress(OSError):
        if found := re.search(r"^Pss: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text(), re.M):
            return int(found[1])
    return 0


def main(name, scratch, reply_seconds, clone=None):
    contestant, memory = contestants.ALL[name], MemoryWatch(daemon=True)
    folder = Path.home() / "project"
    parts = projects.cloned(folder, clone) if clone else projects.generated(folder)
    os.chdir(folder)
    with FanOut(contestant, parts, float(reply_seconds)) as server:
        command = [*contestant.prepare(Path(scratch), server.url), TASK]
        memory.start()
        began = time.monotonic()
        ran = subprocess.run(command, input="", capture_output=True, text=True, timeout=120)
        seconds = time.monotonic() - began
    if ran.returncode or ANSWER not in ran.stdout:
        sys.exit(f"{name} failed:\n{ran.stderr[-2000:]}\n{ran.stdout[:2000]}")
    figures = {"seconds": seconds, "launch": server.first_at - began, "mib": memory.peak_kib / 1024}
    print(json.dumps(figures | server.first_requests))


if __name__ == "__main__":
    main(*sys.argv[1:])
