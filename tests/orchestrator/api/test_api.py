import asyncio
import signal
import subprocess
import sys
import threading

import pytest

import orchestrator
from orchestrator import UsageError, aexplore, arun, explore, fix, review, run, stream, tool
from tests.support.command_line import Spawned, ganger, wait_until
from tests.support.examples import examples
from tests.support.model_server import calls, calls_all, hangs, says
from tests.support.workspace import PROJECT


def looks_then_answers(asked):
    if "ticket" in asked.tool_names:
        return says(asked.last) if asked.step else calls("ticket", number=7)
    return says("See shop/cart.py:1") if asked.step else calls("grep", pattern="TAX")


def program(source):
    return Spawned(command=[sys.executable, "-P", "-c", source], env={"PYTHONPATH": str(PROJECT)})


@pytest.mark.parametrize(
    ("number", "printed"),
    [
        (0, "done See shop/cart.py:1\nshop/cart.py 1 True\n"),
        (1, 'explorer-1: grep("TAX")\ndone\n'),
        (2, "The tax on the cart is wrong.\n"),
    ],
)
def test_the_documented_examples(server, shop, capsys, number, printed):
    server.script(looks_then_answers)

    exec(examples("python-api.md", "python")[number], {})

    assert capsys.readouterr().out.endswith(printed)


def test_importing_the_package_loads_nothing_and_every_name_exists():
    check = "import sys, orchestrator; assert 'pydantic' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], cwd=PROJECT, check=True)
    assert all(getattr(orchestrator, name) for name in orchestrator.__all__)


def test_plain_functions_work_in_a_running_loop_and_give_what_json_prints(server, shop, home):
    server.script(looks_then_answers)
    (shop / "shop/stock.py").write_text("def reserve(item):\n    return False\n")

    async def main():
        return review(api_key="sk-private"), fix(checks="true")

    reviewed, fixed = asyncio.run(main())

    assert (reviewed.findings, reviewed.exit_code, fixed.green) == ((), 0, True)
    for result in (reviewed, fixed):
        assert result.model_dump(mode="json") == ganger("show", result.run, "--json").json
    assert not any(b"sk-private" in file.read_bytes() for file in home.glob("journal*"))


def test_each_way_to_cancel_closes_the_request_and_records_the_abort(server, shop):
    server.script(lambda asked: hangs())

    def check_aborted():
        wait_until(lambda: not server.open_streams)
        assert ganger("show", "--json").json["status"] == "aborted"

    async def main():
        task = asyncio.create_task(aexplore("Where?"))
        await asyncio.to_thread(wait_until, lambda: server.open_streams)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        check_aborted()
        async with stream(arun, "Wait") as running:
            await asyncio.to_thread(wait_until, lambda: server.open_streams)
            running.cancel()
            assert [event.kind async for event in running][-1] == "run_finished"
        check_aborted()

    asyncio.run(main())
    cancel = threading.Event()
    cancel.set()
    assert run("Wait", cancel=cancel).exit_code == 130
    with pytest.raises(ZeroDivisionError):
        run("Wait", on_event=lambda event: 1 / 0)
    check_aborted()


def test_custom_tools_are_validated_capped_and_held_to_the_grants(server, shop):
    @tool("read")
    async def stock(items: list[str], depot: int = 1) -> dict[str, int]:
        """Count items."""
        return {item * 20_000 if item == "long" else item: 6 // depot for item in items}

    @tool("write")
    def restock() -> None:
        """Order more."""

    given = [{"items": ["tea"]}, {"items": 3}, {"items": ["tea"], "depot": 0}, {"items": ["long"]}]
    server.script(
        lambda a: says("Six.") if a.step else calls_all(*[("stock", one) for one in given])
    )

    assert explore("How much tea?", tools=[stock, restock], allow="write").status == "done"

    good, invalid, broken, long = (one["content"] for one in server.requests[1].messages[-4:])
    assert good == '{"tea": 6}'
    assert "Bad arguments. items" in invalid
    assert "ZeroDivisionError" in broken
    assert "[cut from" in long
    assert "restock" not in server.requests[0].tool_names
    run("Order tea", tools=[restock])
    assert "restock" not in server.requests[-1].tool_names
    run("Order tea", tools=[restock], allow=["write"])
    assert "restock" in server.requests[-1].tool_names


def test_wrong_usage_is_raised_before_any_run(shop):
    def grep(pattern: str):
        """Search."""

    def untyped(thing):
        """Do."""

    for mistake, cause in [
        (lambda: explore("Q", max_step=3), "Did you mean 'max_steps'"),
        (lambda: explore("Q", tools=[tool("read")(grep)]), "grep is taken"),
        (lambda: explore("Q", tools=[grep]), "Declare it with @tool"),
        (lambda: explore(["Q"]), "questions: Input should be a valid string"),
        (lambda: review(pr="7"), "number"),
        (lambda: run("Q", on_event=asyncio.sleep), "plain function"),
        (lambda: tool("reed"), "Did you mean 'read'"),
        (lambda: tool("read")(untyped), "thing must be a named argument with a type"),
    ]:
        with pytest.raises(UsageError, match=cause):
            mistake()


HOST = """
import logging, os, signal, time
import orchestrator

{start}
got = []
signal.signal(signal.SIGTERM, lambda *_: got.append("mine"))
logging.basicConfig(level=logging.ERROR)

def state():
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    return handlers, logging.root.level, list(logging.root.handlers)

before = state()
print(orchestrator.explore("Where is the tax?").status, state() == before)
os.kill(os.getpid(), signal.SIGTERM)
while not got:
    time.sleep(0.01)
import ray
print(got, ray.is_initialized(), flush=True)
try:
    orchestrator.run("Hang")
except KeyboardInterrupt:
    print("interrupted")
"""
OWN_RAY = """
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")
import ray
ray.init("local", num_cpus=0, include_dashboard=False, object_store_memory=10**8)
"""


@pytest.mark.parametrize("start", ["", OWN_RAY], ids=["our Ray", "its own Ray"])
def test_a_program_keeps_its_logging_its_handlers_and_its_ray(
    server, shop, start, tmp_path, monkeypatch
):
    # Without this file, Ray's own head asks the clouds' metadata services where it runs.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    server.script(lambda asked: hangs() if asked.from_supervisor else looks_then_answers(asked))

    with program(HOST.format(start=start)) as host:
        wait_until(
            lambda: any(one.from_supervisor for one in server.requests) or host.process.poll(), 150
        )
        host.process.send_signal(signal.SIGINT)
        ran = host.finish()

    assert (ran.code, ran.out) == (0, "done True\n['mine'] True\ninterrupted\n"), ran.err
    assert ganger("show", "--json").json["status"] == "aborted"
