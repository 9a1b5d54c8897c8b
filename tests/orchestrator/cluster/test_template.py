import json
import os
import subprocess
import sys

import psutil
import pytest

from tests.support.workspace import PROJECT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its actors")

OWNER = """
import json, os, sys, threading
from orchestrator.cluster.template import start_template
died = threading.Event()
print(json.dumps(start_template(sys.argv[1], died.set)), flush=True)
died.wait()
print("It died.")
"""
WORKER = """
import json, os, random, sys
facts = [sys.argv[2], os.getenv("WHO"), "workers.agent.actor" in sys.modules, random.random()]
open(sys.argv[1], "w").write(json.dumps(facts))
"""


def test_forks_are_preloaded_and_apart_and_need_the_token(tmp_path):
    for name, text in {"token": "right", "other": "wrong", "worker.py": WORKER}.items():
        (tmp_path / name).write_text(text)
    variables = {"RAY_AUTH_TOKEN_PATH": str(tmp_path / "token")}
    command = [sys.executable, "-c", OWNER, str(tmp_path)]

    def work(name, **more):
        script = [tmp_path / "worker.py", out := tmp_path / name, "a b"]
        subprocess.run([sys.executable, *stand_in, *script], env=variables | more, timeout=100)
        return json.loads(out.read_text()) if out.exists() else None

    with subprocess.Popen(command, cwd=PROJECT, env=variables, stdout=subprocess.PIPE) as owner:
        stand_in = json.loads(owner.stdout.readline())
        [template] = psutil.Process(owner.pid).children()
        try:
            first, second = work("first", WHO="one"), work("second")
            refused = work("third", RAY_AUTH_TOKEN_PATH=os.fspath(tmp_path / "other"))
            threads = template.num_threads()
        finally:
            template.kill()
        assert owner.stdout.read() == b"It died.\n"

    assert (first[:3], second[:3], refused) == (["a b", "one", True], ["a b", None, True], None)
    assert first[3] != second[3]
    assert threads == 1
