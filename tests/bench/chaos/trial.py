"""One job under one fault, then `resume`, with everything that must hold checked after both."""

import json
import random
import shutil
import sqlite3
import threading
import time
from contextlib import closing
from dataclasses import asdict, dataclass

from orchestrator.journal.result import RunFinished
from orchestrator.journal.store import JOURNAL_FILE
from tests.bench.chaos.faults import BAD_REPLIES, FILLER, STRIKES, faulty_server
from tests.bench.chaos.jobs import COMMANDS, EVENTS, is_right, make_workspace, respond
from tests.bench.chaos.site import command_of
from tests.support.command_line import Spawned, ganger
from tests.support.workspace import git

_HANG_SECONDS = 90
_SETTLE_SECONDS = 20
_DAEMONS = ("kill-raylet", "kill-gcs", "kill-keeper", "kill-template")
_WEIGHTS = dict.fromkeys([*STRIKES, *BAD_REPLIES], 2) | dict.fromkeys(_DAEMONS, 1)
_WEIGHTS |= {"kill-actor": 5, "kill-supervisor": 5, "full-disk": 5, "kill-warm-host": 0.5}


@dataclass(frozen=True)
class Plan:
    name: str
    kind: str
    fault: str
    point: float
    """How far into the job the fault comes, from 0 to 1."""
    cold: bool = False

    @classmethod
    def draw(cls, seed, number):
        dice = random.Random(name := f"{seed}/{number}")
        [fault] = dice.choices(list(_WEIGHTS), list(_WEIGHTS.values()))
        cold = fault != "kill-warm-host" and dice.random() < (0.75 if fault in _DAEMONS else 0.05)
        return cls(name, dice.choice(list(COMMANDS)), fault, round(dice.random(), 3), cold)


class Trial:
    def __init__(self, site, plan):
        self.site, self.plan, self.dice = site, plan, random.Random(plan.name)
        self.workspace = site.folder / "workspace"
        self.events, self.problems, self.struck = [], [], False

    def run(self):
        began = time.monotonic()
        before = _fingerprint(make_workspace(self.workspace))
        with self.site.small_home() as self.home:
            ran = self._suffer()
            self._check_remains("the fault", before, resumable=True)
            status = self._check_status(ran)
            (self.home / FILLER).unlink(missing_ok=True)
            self._resume()
            self._check_remains("resume", before, resumable=False)
            self.site.clear()
        shutil.rmtree(self.workspace)
        facts = {
            "events": len(self.events),
            "struck": self.struck,
            "status": status,
            "problems": self.problems,
        }
        return asdict(self.plan) | facts | {"seconds": round(time.monotonic() - began, 1)}

    def _suffer(self):
        plan, strike = self.plan, STRIKES.get(self.plan.fault)
        if not plan.cold:
            self.site.warm(self.home)
        self.site.server.script(respond if strike else faulty_server(self))
        flags = ["-C", self.workspace, "--events", *["--stall-timeout=1"] * (plan.fault == "stall")]
        with Spawned(*COMMANDS[plan.kind], *flags) as self.running:
            watchdog = threading.Timer(_HANG_SECONDS, self._end_hang)
            watchdog.start()
            for line in self.running.process.stdout:
                self.events += [json.loads(line)] if line.endswith("\n") else []
                if strike and not self.struck and len(self.events) > plan.point * EVENTS[plan.kind]:
                    time.sleep(self.dice.uniform(0, 0.03))
                    self.struck = strike(self)
            watchdog.cancel()
            return self.running.finish()

    def _end_hang(self):
        self.problems.append(f"it hung for {_HANG_SECONDS} s")
        self.running.process.kill()

    def _check_status(self, ran):
        """Returns the status that `runs` shows."""
        listed = ganger("runs", "-C", self.workspace, "--json").json
        shown = listed["runs"][-1]["status"] if "runs" in listed else listed["error"]
        result = next(
            (one["result"] for one in self.events if one["kind"] == RunFinished.kind), None
        )
        said = f"exit {ran.code}, {result and result['status']}: {ran.err[-400:]}"
        self._expect("Traceback" not in ran.err and "itself failed" not in ran.err, said)
        if ran.code < 0 and self.plan.fault in ("kill-supervisor", "terminate"):
            self._expect(shown in ("crashed", "done", "aborted"), f"killed, but listed as {shown}")
        elif result is None:
            self.problems.append(f"no result, {said}")
        else:
            self._expect(shown == result["status"], f"listed as {shown} after {said}")
            if result["status"] == "done":
                self._expect(self._is_right(result, ran.code), f"a wrong result, {said}")
            else:
                # A finding that was made before the fault still fails a review.
                codes = (3, 143, *[1] * bool(result.get("findings")))
                self._expect(ran.code in codes and result["error"], f"no reason, {said}")
                self._expect(self.struck and self.plan.fault != "second-run", f"no fault, {said}")
        return shown

    def _resume(self):
        with closing(sqlite3.connect(self.home / JOURNAL_FILE)) as journal:
            health = journal.execute("PRAGMA integrity_check").fetchone()[0]
        self._expect(health == "ok", f"the journal is damaged: {health}")
        self.site.warm(self.home)
        self.site.server.script(respond)
        limits = ("--stall-timeout=60", "--max-time=10m")
        ran = ganger("resume", self.events[0]["run"], "--json", *limits)
        whole = ran.json["status"] == "done" and self._is_right(ran.json, ran.code)
        self._expect(
            whole, f"resume gave exit {ran.code}: {ran.json['error'] or ran.json['answer']}"
        )

    def _check_remains(self, after, before, *, resumable):
        deadline = time.monotonic() + _SETTLE_SECONDS
        while (left := self._remains(resumable)) and time.monotonic() < deadline:
            time.sleep(0.1)
        self._expect(not left, f"left after {after}: {left}")
        self._expect(_fingerprint(self.workspace) == before, f"the workspace changed after {after}")

    def _remains(self, resumable):
        # An unfinished `fix` keeps its snapshot for `resume`.
        kept = [one.parent.name for one in self.home.glob("snapshots/*/kept")] if resumable else []
        copies = [*self.home.glob("trees/*"), *self.home.glob("snapshots/*")]
        return [
            *(command_of(one)[:100] for one in self.site.strays()),
            *(str(one) for one in [*copies, *self.site.stray_files()] if one.stem not in kept),
            *["an open stream"] * self.site.server.open_streams,
        ]

    def _is_right(self, result, code):
        return is_right(self.plan.kind, result, code, self.workspace)

    def _expect(self, holds, problem):
        if not holds:
            self.problems.append(problem)


def _fingerprint(workspace):
    """Every file of the user's, git's own included, less what a `fix` branch adds."""
    git(workspace, "fsck", "--connectivity-only")
    files = (one for one in workspace.rglob("*") if one.is_file())
    added = (".git/objects/", "refs/heads/ganger/")
    return {one: one.read_bytes() for one in files if not any(part in str(one) for part in added)}
