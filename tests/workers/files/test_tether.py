import psutil

from tests.support.command_line import Spawned, alive, wait_until
from tests.support.workspace import write_files

SLOW = r'{"pattern": "(?<=a)a.*?[xy](?=q)"}'


def test_a_slow_search_does_not_outlive_a_sigkill(engine, tmp_path):
    write_files(tmp_path, {f"f{number}": ("a" * 3_000 + "!b\n") * 300 for number in range(20)})

    def is_watcher(process):
        try:
            return "kill -9" in process.cmdline()[-1]
        except (psutil.Error, IndexError):
            return False

    with Spawned("tool", "grep", SLOW, "-C", tmp_path) as running:
        wait_until(lambda: any(map(is_watcher, running.descendants())), seconds=15)
        family = running.descendants()

    wait_until(lambda: not alive(family), seconds=5)
