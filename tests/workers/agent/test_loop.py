"""The loop as a sub-agent runs it, in a real actor."""

from itertools import pairwise

import pytest

from tests.support.command_line import ganger
from tests.support.model_server import calls, calls_all, says
from tests.support.workspace import git, write_files

LOOK = calls("read_file", path="README.md")


def explore(*flags):
    ran = ganger("explore", "What does it do?", "--json", *flags)
    return ran.code, ran.json["agents"][0]


def test_a_model_that_always_calls_a_tool_meets_the_ceiling(server, shop):
    server.script(lambda asked: calls("grep", pattern=f"word{asked.step}"))

    code, agent = explore("--max-steps", 2)

    assert (code, agent["status"]) == (3, "step_limit")
    assert [bool(asked.tool_names) for asked in server.requests] == [True, True, False]


def test_the_last_request_collects_a_partial_report(server, shop):
    server.script(LOOK, says("So far: README.md:1"))

    _, agent = explore("--max-steps", 1)

    assert (agent["status"], agent["citations"][0]["verified"]) == ("step_limit", True)


@pytest.mark.parametrize("last", [says(""), says(" \n"), says("It is in the", finish="length")])
def test_an_empty_or_cut_off_answer_is_not_done(server, shop, last):
    server.script(lambda asked: last if asked.step else LOOK)

    code, agent = explore()

    assert (code, agent["status"]) == (3, "failed")
    assert len(server.requests) <= 3


def test_repeated_calls_are_broken_off(server, shop):
    server.script(lambda asked: LOOK if asked.tool_names else says("I am stuck."))

    _, agent = explore("--max-steps", 25)

    assert agent["status"] == "step_limit" and "repeating" in agent["error"]
    assert "Same call, same result" in server.requests[2].last
    assert len(server.requests) <= 6


def test_an_explorer_cannot_write(server, shop):
    server.script(calls("write_file", path="new.py", content="x"), LOOK, says("No luck."))

    explore("--allow", "write,shell,delete")

    assert "write_file" not in server.requests[0].tool_names
    assert "no tool named 'write_file'" in server.requests[1].last
    assert git(shop, "status", "--porcelain") == ""


def test_slightly_wrong_arguments_are_forgiven_and_the_rest_explained(server, shop):
    mistakes = [
        ("read_file", "{'file_path': 'README.md', 'start': '1',}"),
        ("read_file", {"paht": "README.md"}),
        ("read_file", "[1, 2]"),
    ]
    server.script(calls_all(*mistakes), says("Done."))

    explore()

    forgiven, misspelt, unreadable = (one["content"] for one in server.requests[1].messages[-3:])
    assert "# Shop" in forgiven
    assert "Call read_file(path," in misspelt
    assert "one JSON object" in unreadable


def read_on(asked):
    if asked.step < 10:
        return calls("read_file", path="long.py", start=asked.step * 100 + 1)
    return says("Read it all.")


def test_each_request_extends_the_last_until_output_is_shed(server, shop):
    write_files(shop, {"long.py": "".join(f"value_{n} = {n} * 1000\n" for n in range(1000))})
    server.script(read_on)
    server.window = 4096

    code, _ = explore("--context-window", 4096)

    assert (code, server.overflows) == (0, 0)
    for earlier, later in pairwise(server.requests):
        extends = later.messages[: len(earlier.messages)] == earlier.messages
        shed = later.text.count("output dropped") > earlier.text.count("output dropped")
        assert extends != shed
        assert later.body["tools"] == earlier.body["tools"]
        assert "output dropped" not in later.last
    assert "output dropped" in server.requests[-1].text


def test_an_overflow_error_sheds_and_retries(server, shop):
    write_files(shop, {"long.py": "".join(f"value_{n} = {n} * 1000\n" for n in range(1000))})
    server.script(read_on)
    server.window = 4096

    code, _ = explore()

    assert code == 0 and 0 < server.overflows <= 2


def write_refunds(shop):
    body = "".join(f"    refund_{n} = refund_rate * {n}  # {'money ' * 12}\n" for n in range(30))
    write_files(shop, {f"refund{n}.py": f"def refund_{n}():\n{body}" for n in range(9)})


def test_a_head_start_that_the_real_window_cannot_hold_is_given_up(server, shop):
    write_refunds(shop)
    server.script(lambda asked: says("README.md:1, refund0.py:1") if asked.step else LOOK)
    ganger("explore", "Where is a refund made?")
    server.window = server.requests[0].tokens - 1

    ran = ganger("explore", "Where is a refund made?", "--json")

    assert (ran.code, server.overflows) == (0, 1)
    assert server.requests[-1].task == "Where is a refund made?"
    assert [one["verified"] for one in ran.json["agents"][0]["citations"]] == [True, False]


def test_a_head_start_is_given_up_after_a_look_too(server, shop):
    write_refunds(shop)
    answer = says("README.md:1, refund0.py:1")
    server.script(lambda asked: answer if asked.step else LOOK)
    ganger("explore", "Where is a refund made?")
    server.window = server.requests[0].tokens

    ran = ganger("explore", "Where is a refund made?", "--json")

    assert (ran.code, server.overflows) == (0, 1)
    assert server.requests[-1].task == "Where is a refund made?"
    assert "# Shop" in server.requests[-1].last
    assert [one["verified"] for one in ran.json["agents"][0]["citations"]] == [True, True]


@pytest.mark.parametrize("command", ["explore", "run"])
def test_results_shrink_to_a_window_that_turns_out_smaller(server, shop, command):
    write_files(shop, {"wide.py": f"# {'word ' * 30}\n" * 400})
    read = calls("read_file", path="wide.py")
    server.script(lambda asked: says("wide.py:1") if "1: # word" in asked.last else read)
    server.window = 4096

    ran = ganger(command, "What does it do?", "--json")

    assert (ran.code, server.overflows) == (0, 1)


def test_empty_replies_far_apart_do_not_end_the_work(server, shop):
    server.script(says(""), LOOK, says(""), says("README.md:1"))

    assert explore()[0] == 0
