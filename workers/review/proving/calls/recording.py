"""Running tests and examples under the probe, and reading what each call came to."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from pydantic import Field, ValidationError

from policies.frozen import Frozen
from workers.review.proving.calls.targets import Target, watching
from workers.review.proving.checks import Suite
from workers.review.proving.pair import Pair
from workers.review.proving.scripts import PLUGINS, SECONDS, without_paths
from workers.runners.junit import read_report
from workers.runners.results import Check
from workers.runners.toolchain import Selection

PROBING_SECONDS = 20
"""What the base may spend on the calls of all functions together."""
MAX_CALLS = 24
"""How many recorded calls of a function are made again. A quarter of them are also varied."""
BASE_CPU_SECONDS = 0.3
HEAD_CPU_SECONDS = 3

_PLUGINS = ("call_probe.py", "call_values.py", "example_runner.py")
_ACCIDENTAL = re.compile(r"0x[0-9a-f]{6,}|pytest-\d+|(?<=id=.)\d{9,}")
_MAX_SELECTED = 200

Key = tuple[str, str]
"""A call, and a variation of it."""


class Call(Frozen):
    call: str
    variation: str
    """A statement that changed the arguments first."""
    sure: bool
    """Whether a caller could surely pass what that made."""
    watched: str
    target: str
    test: str
    ordinal: int
    end: Literal["returned", "raised", "crashed", "hung"]
    arguments: dict[str, str] = Field(default_factory=dict)
    literal: bool = False
    module: str = ""
    text: str = ""
    by_chance: bool = False
    """Whether it drew a random number."""
    error: str = ""
    frames: tuple[tuple[str, int | None], ...] = ()
    effects: dict[str, str] = Field(default_factory=dict)

    @property
    def key(self) -> Key:
        return self.call, self.variation


@dataclass
class Recorder:
    pair: Pair
    suites: list[Suite]
    examples: Mapping[str, list[str]]
    launcher: str
    routes: list[tuple[Target, Target]]
    """Whose calls are watched, and who is called with their arguments."""

    @property
    def marked(self) -> list[Target]:
        return list(dict.fromkeys(one for route in self.routes for one in route))

    async def record(self, *, old: bool, like: Iterable[Call] | None = None) -> dict[Key, Call]:
        """Both versions run the base's tests. With `like`, only those calls are made again."""
        side = self.pair.base if old else self.pair.head
        wanted = None if like is None else list(like)
        tests = None if wanted is None else {one.test for one in wanted}
        overlay = watching(side, self.marked, old=old)
        examples = {n: one for n, one in self.examples.items() if tests is None or n in tests}
        with side.folder(*(PLUGINS / name for name in _PLUGINS)) as folder:
            (folder / "plan.json").write_text(json.dumps(self._plan(wanted, old=old)))
            (folder / "examples.json").write_text(json.dumps(examples))
            flags, extra = {"PYTHONPATH": str(folder)}, SECONDS + 3 * PROBING_SECONDS
            for suite in self.suites if tests is None or tests - set(examples) else ():
                check, runner = suite.before.check, suite.before.runner
                chosen = sorted((tests or set()) - set(examples))
                narrow = chosen and "" not in chosen and len(chosen) <= _MAX_SELECTED
                await side.run(
                    _seeded(check.command),
                    {**({} if old else self.pair.base.contents(suite.test_paths)), **overlay},
                    timeout=suite.timeout + extra,
                    flags=flags,
                    part=(runner, Selection(chosen)) if narrow else None,
                )
            if examples:
                runner = shlex.quote(str(folder / "ganger_example_runner.py"))
                command = _seeded(f"{self.launcher} {runner}")
                root = {"PYTHONPATH": f"{folder}:{side.box.root}"}
                await side.run(command, overlay, timeout=extra, flags=root, tidy=True)
            text = read_report(folder / "calls.jsonl").decode(errors="replace")
        found: dict[Key, Call] = {}
        for line in _ACCIDENTAL.sub("...", without_paths([side], text)).split("\n"):
            with suppress(ValidationError):
                call = Call.model_validate_json(line)
                found.setdefault(call.key, call)
        return found

    def _plan(self, wanted: Iterable[Call] | None, *, old: bool) -> dict[str, object]:
        targets: dict[str, list[str]] = {}
        for watched, target in self.routes:
            targets.setdefault(watched.key, []).append(target.key)
        calls: dict[str, list[str]] = {}
        for one in wanted or ():
            calls.setdefault(one.call, []).append(one.variation)
        return {
            "targets": targets,
            "words": {one.key: one.words for one in self.marked},
            "samples": {one.key: one.samples for one in self.marked},
            "most": {one.key: MAX_CALLS if one.changed else MAX_CALLS // 4 for one in self.marked},
            "calls": None if wanted is None else calls,
            "seconds": min(PROBING_SECONDS / len({one for _, one in self.routes}), 5),
            "cpu_seconds": BASE_CPU_SECONDS if old else HEAD_CPU_SECONDS,
        }


def _seeded(command: str) -> Check:
    return Check(name="check", command=f"export PYTHONHASHSEED=0; {command}")
