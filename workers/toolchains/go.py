"""Go."""

import json
import posixpath
import re
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import ClassVar

from workers.files.lines import read_text
from workers.runners.commands import Launch
from workers.runners.junit import read_report
from workers.runners.ledger import MAX_DETAIL_LINES, Ledger
from workers.runners.places import Places
from workers.runners.results import Standing, family
from workers.runners.toolchain import (
    Census,
    Covering,
    FirstRun,
    Flags,
    Reader,
    Selection,
    Stages,
    Toolchain,
)

_TEST = re.compile(r"^func (Test(?!Main\b)[A-Z_]\w*)\(", re.MULTILINE)
# Any other word may select some of the tests, or keep their names from being printed.
_RUNS_ALL = re.compile(r"-(v|race|cover|count=\d+|timeout=\w+)|\./\.\.\.|2>")
_STANDINGS: dict[str, Standing] = {"pass": "passed", "fail": "failed", "skip": "skipped"}
_UNBUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")
_RUN_BLOCK = re.compile(r"^(.+):(\d+)\.\d+,(\d+)\.\d+ \d+ [1-9]", re.MULTILINE)
_LEFT_OUT = re.compile(r"(^|/)(testdata/|vendor/|[._])")


class Go(Toolchain):
    order = 30
    manifest = "go.mod"
    suffixes = ".go"
    setup_names = "go.mod go.work .golangci.*"
    caches = compiler_cache = "GOCACHE"
    lock_files = "go.sum"
    item_patterns: ClassVar = [
        ("blocking", r"(?:vet: )?(?P<path>\S+\.go):(?P<line>\d+):\d+: (?P<message>.+)")
    ]
    download_caches = "GOMODCACHE"
    interference: ClassVar = {"reaches into the test runner": r"\btesting\.Testing\(\)"}

    def checks(self, root: Path, files: Sequence[str]) -> Stages:
        stages = {"lint": "go vet ./...", "build": "go build ./...", "test": "go test ./..."}
        return stages if (root / "go.mod").is_file() else {}

    def report_flags(self, launches: Sequence[Launch], junit_pipe: Path, timeout: float) -> Flags:
        tests = any(one.words[:2] == ("go", "test") for one in launches)
        return {"GOFLAGS": "-v -count=1"} if tests else {}

    def report_arguments(self, launch: Launch, file: Path) -> str:
        # Not through GOFLAGS, where it would also make `go vet` exit with 0.
        return "-json" * (launch.words[:2] == ("go", "test") and "-args" not in launch.words)

    def selecting_flags(self, root: Path, runner: str, selection: Selection) -> Flags:
        names = {family(test).partition("/")[0] for test in selection.tests}
        names.update(
            name for one in selection.files for name in _TEST.findall(read_text(root, one))
        )
        return {"GOFLAGS": f"-run=^({'|'.join(sorted(names))})$"} if runner == "go" else {}

    def covering(self, seen_at: Path, launches: Sequence[Launch], folder: Path) -> Covering | None:
        if not any(one.words[:2] == ("go", "test") for one in launches):
            return None
        return Covering({"GOFLAGS": f"-coverpkg=./... -coverprofile={folder / 'go.out'}"})

    def covered(self, root: Path, places: Places, folder: Path) -> Iterator[tuple[str, set[int]]]:
        # A profile names a file by its import path.
        modules = {
            f"{name[1]}/": path.removesuffix("go.mod")
            for path in places.files
            if posixpath.basename(path) == "go.mod"
            and (name := re.search(r'^module\s+"?([^"\s]+)', read_text(root, path), re.MULTILINE))
        }
        profile = read_report(folder / "go.out").decode(errors="replace")
        for file, first, last in _RUN_BLOCK.findall(profile):
            module = max(filter(file.startswith, modules), key=len, default="")
            path = modules.get(module, "") + file.removeprefix(module)
            yield path, set(range(int(first), int(last) + 1))

    def readers(self, ledger: Ledger) -> list[Reader]:
        return [GoReader(ledger).feed, GoEvents(ledger).feed]

    def missing(self, line: str, files: frozenset[str]) -> str:
        unfetched = re.match(r".*missing go\.sum entry|go: .*: dial tcp", line)
        return f"a dependency could not be fetched ({line.strip()})" if unfetched else ""

    async def unreached(self, first: FirstRun) -> tuple[str, Census]:
        return "", {
            test: may_skip
            for launch in first.whole_runs(("go", "test"), _RUNS_ALL)
            for path in _test_files(first.files, launch.folder, below="./..." in launch.words)
            for test, may_skip in go_tests(path, read_text(first.root, path)).items()
            if test not in first.result.tests
        }


def go_tests(path: str, text: str) -> Census:
    tagged = "//go:build" in text or re.search(r"_(windows|darwin|linux)_", path)
    return {} if tagged else dict.fromkeys(_TEST.findall(text), ".Skip" in text)


def _test_files(files: frozenset[str], folder: str, *, below: bool) -> list[str]:
    top = f"{folder}/" if folder.strip(".") else ""
    inside = [path.removeprefix(top) for path in files if path.startswith(top)]
    modules = tuple(path.removesuffix("go.mod") for path in inside if path.endswith("/go.mod"))
    return [
        top + path
        for path in inside
        if path.endswith("_test.go")
        and (below or "/" not in path)
        and not (path.startswith(modules) or _LEFT_OUT.search(path))
    ]


class GoReader:
    """For `go test` inside a longer command. A test's own output may run into its result."""

    _RESULT = re.compile(r"(?!\{.(?:Time|Action)).*?--- (PASS|FAIL|SKIP): (\S+) \(")
    _START = re.compile(r"=== (?:RUN|CONT|NAME) +(\S+)")

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._verbose = False
        self._current = ""
        self._logs: dict[str, deque[str]] = {}

    def feed(self, line: str) -> None:
        # Without -v only failures are printed, which would make every repaired test go missing.
        if start := self._START.match(line):
            self._verbose, self._current = True, start[1]
        elif self._verbose and (result := self._RESULT.match(line)):
            test = self._ledger.record("go", result[2], _STANDINGS[result[1].lower()])
            log = self._logs.pop(result[2], ())
            if result[1] == "FAIL" and log:
                self._ledger.explain(test, log)
        elif unbuilt := _UNBUILT.match(line):
            self._ledger.record_unloaded("go", unbuilt[1])
        elif self._current and line.startswith("    ") and len(self._logs) < MAX_DETAIL_LINES:
            self._logs.setdefault(self._current, deque(maxlen=40)).append(line.strip())


class GoEvents:
    """What `go test -json` writes. Packages run at once, so they are put in order at the end."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._ended: dict[str, list[tuple[str, Standing, Sequence[str]]]] = {}
        self._logs: dict[tuple[str, str], deque[str]] = {}
        ledger.on_close.append(self._record)

    def feed(self, line: str) -> str | None:
        if not line.startswith(('{"Time":', '{"Action":', '{"ImportPath":')):
            return None
        try:
            event = json.loads(line)
        except ValueError:
            return ""
        package, test = str(event.get("Package", "")), str(event.get("Test", ""))
        output = str(event.get("Output", "")).rstrip()
        if output and not output.lstrip().startswith(("=== ", "--- ")):
            self._logs.setdefault((package, test), deque(maxlen=40)).append(output.strip())
        elif standing := _STANDINGS.get(str(event.get("Action"))):
            log = self._logs.pop((package, test), ())
            ended = self._ended.setdefault(package, [])
            ended.append((test, standing, log if standing == "failed" else ()))
        return output

    def _record(self) -> None:
        for package, ended in sorted(self._ended.items()):
            for test, standing, log in ended:
                if test:
                    name = self._ledger.record("go", test, standing)
                    if log:
                        self._ledger.explain(name, log)
                elif standing == "failed" and not any(t and s == "failed" for t, s, _ in ended):
                    self._ledger.record_unloaded("go", package)


TOOLCHAIN = Go()
