"""What goes wrong. Only descendants of the harness are ever signalled."""

import contextlib
import itertools
import os
import signal

import psutil

from tests.bench.chaos.jobs import COMMANDS, REQUESTS, is_right, respond
from tests.bench.chaos.site import command_of
from tests.support.command_line import Spawned
from tests.support.model_server import breaks_off, fails, hangs

FILLER = "filler"
_PAGE = 4096


def kill_actor(trial):
    started = [one["pid"] for one in trial.events if one["kind"] == "agent_started"]
    return _kill(one for one in _family(os.getpid()) if one.pid in started[-1:])


def kill_supervisor(trial):
    trial.running.process.kill()
    return True


def terminate_supervisor(trial):
    trial.running.process.send_signal(signal.SIGTERM)
    return True


def kill_warm_host(trial):
    return _kill(one for one in _family(os.getpid()) if one.pid == trial.site.cluster().pid)


def kill_daemon(program, skipped=0):
    def strike(trial):
        owner = trial.running.pid if trial.plan.cold else trial.site.cluster().pid
        words = {one: command_of(one).split()[:4] for one in _family(owner)}
        named = [one for one in words if any(word.endswith(program) for word in words[one])]
        return _kill(named[skipped:])

    return strike


def fill_disk(trial):
    """A few pages may stay free, so that the failure comes some writes later."""
    with (trial.home / FILLER).open("wb", buffering=0) as filler:
        with contextlib.suppress(OSError):
            while filler.write(bytes(64 * _PAGE)):
                pass
        filler.truncate(filler.tell() - _PAGE * trial.dice.choice([0, 0, 4, 16, 48]))
    return True


def second_run(trial):
    kind = trial.dice.choice(list(COMMANDS))
    # In this process, a cluster that it started would stay.
    with Spawned(*COMMANDS[kind], "-C", trial.workspace, "--json") as second:
        ran = second.finish()
    if not is_right(kind, ran.json, ran.code, trial.workspace):
        trial.problems.append(f"the second run, {kind}, gave {ran.code}: {ran.json['error']}")
    return True


STRIKES = {
    "kill-actor": kill_actor,
    "kill-supervisor": kill_supervisor,
    "terminate": terminate_supervisor,
    "kill-raylet": kill_daemon("/raylet"),
    "kill-gcs": kill_daemon("/gcs_server"),
    "kill-keeper": kill_daemon("cluster.keeper"),
    # It is a fork of the keeper.
    "kill-template": kill_daemon("cluster.keeper", skipped=1),
    "kill-warm-host": kill_warm_host,
    "full-disk": fill_disk,
    "second-run": second_run,
}
"""Each is tried after every event from a chosen one on, until it says that it has struck."""

# The bad reply, and how many may come in a row.
BAD_REPLIES = {
    "cut-stream": (breaks_off, (1, 2, 3)),
    "stall": (hangs, (1, 4)),
    "429": (lambda: fails(429, retry_after="0.1"), (1, 3, 999)),
    "500": (lambda: fails(500, retry_after="0.1"), (1, 3, 999)),
}


def faulty_server(trial):
    bad_reply, lengths = BAD_REPLIES[trial.plan.fault]
    first, numbers = int(trial.plan.point * REQUESTS[trial.plan.kind]), itertools.count()
    spoilt = range(first, first + trial.dice.choice(lengths))

    def answer(asked):
        if next(numbers) not in spoilt:
            return respond(asked)
        trial.struck = True
        return bad_reply()

    return answer


def _family(pid):
    with contextlib.suppress(psutil.Error):
        return psutil.Process(pid).children(recursive=True)
    return []


def _kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
            return True
    return False
