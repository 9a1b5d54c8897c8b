import io
import json
import socket
import sqlite3
import subprocess
import sys

import pytest

from tests.support.command_line import GANGER, Spawned, ganger
from tests.support.model_server import calls, fails, says
from tests.support.workspace import PROJECT, write_files


def one_line_error(ran, code, *words):
    errors = [line for line in ran.err.splitlines() if line.startswith("ganger: ")]
    assert (ran.code, len(errors)) == (code, 1), ran.err
    assert all(word in errors[0] for word in words), errors[0]
    assert "Traceback" not in ran.err


def test_no_server(shop):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}/v1"
        ran = ganger("explore", "Where?", "Why?", "--base-url", url, "--model", "m")
    one_line_error(ran, 3, url.removesuffix("/v1"))
    assert ran.out == ""


@pytest.mark.parametrize("command", ["explore", "run"])
@pytest.mark.parametrize(
    ("failure", "word"),
    [(fails(401, "Bad key"), "401"), (fails(404, "Model not found"), "scripted")],
)
def test_a_refusing_server(server, shop, command, failure, word):
    server.script(lambda _: failure)
    ran = ganger(command, "Where is the total?", "--json")
    one_line_error(ran, 3, word)
    assert ran.json["status"] == "failed"
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["explore", "Where?"], "--model embedded"),
        (["explore", "Where?", "-C", "nowhere"], "nowhere does not exist"),
        (["explore", "Where?", "--max-steps", "26"], "--max-steps"),
        (["explore", "Where?", "--colour"], "--colour"),
        (["explore", " "], "empty"),
        (["explore", "Where?", "--base-url", "localhost:1"], "--base-url"),
        (["explroe"], "explroe"),
        (["-C", ".", "runs"], "Flags follow the command"),
        (["run", "--colour"], "Unknown option: --colour"),
        (["show"], "no run"),
        (["chat"], "terminal"),
        (["tool", "grep", "{"], "JSON"),
    ],
)
def test_wrong_usage(shop, arguments, word):
    ran = ganger(*arguments, "--json")
    one_line_error(ran, 2, word)
    assert ran.json["status"] == "failed"


def test_help_is_a_command_too_and_names_the_capabilities():
    assert ganger("help").out == ganger("--help").out
    ran = ganger("help", "explore")
    assert ran.code == 0 and "--split" in ran.out and "git-write" in ran.out


def test_doctor_names_a_missing_extra(server, shop, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    ran = ganger("doctor", "--allow", "rag")
    assert ran.code == 1 and "the 'rag' extra" in ran.out


def test_detaching_without_a_model_warns_while_the_user_is_still_there(shop):
    with Spawned("fix", "--check", "false", "--detach", "--json") as launcher:
        ran = launcher.finish()
    ganger("stop", ran.json["run"])
    one_line_error(ran, 0, "Warning", "--model embedded")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_task_is_read_from_standard_input(server, shop, monkeypatch, encoding):
    task = "- Count the cafés"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(task.encode(encoding))))
    server.script(lambda _: says("None."))
    assert ganger("run", "-").code == 0
    assert task in server.requests[0].text


def test_tools_and_tool(shop):
    listed = {one["name"]: one["capability"] for one in ganger("tools", "--json").json["tools"]}
    assert listed["read_file"] == "read" and set(listed.values()) == {"read"}

    read = ganger("tool", "read_file", '{"path": "README.md"}', "--json")
    assert (read.code, read.json["success"]) == (0, True) and "# Shop" in json.dumps(
        read.json["data"]
    )

    escape = ganger("tool", "read_file", '{"path": "../x"}', "--json")
    assert (escape.code, escape.json["success"]) == (1, False) and "outside" in escape.json["error"]

    one_line_error(ganger("tool", "write_file", "{}"), 1, "--allow write")


def test_events_runs_and_show_agree(server, shop):
    server.script(calls("grep", pattern="TAX ="), says("See shop/cart.py:1."))

    events = ganger("run", "What is the tax?", "--events").events

    assert (events[0]["kind"], events[-1]["kind"]) == ("run_started", "run_finished")
    assert ganger("show", "--events").events == events
    result = ganger("show", events[0]["run"][:4], "--json").json
    assert result == events[-1]["result"]
    assert result["citations"][0]["verified"]
    assert [(one["run"], one["status"]) for one in ganger("runs", "--json").json["runs"]] == [
        (result["run"], "done")
    ]


def test_escape_codes_and_markup_are_shown_as_text(server, shop, monkeypatch):
    write_files(shop, {"evil.py": "x = '\x1b]0;owned\x07[red]'\n"})
    answer = "[bold]\x1b[2J evil.py:1\n::error::no ##[group]"
    server.script(calls("read_file", path="evil.py"), says(answer))

    ran = ganger("run", "Read evil.py")

    assert "\x1b" not in ran.out + ran.err and "\x07" not in ran.out
    assert "[bold]\\x1b[2J" in ran.out and "owned\\x07[red]" in ran.out
    assert "\n::" not in ran.out and "##[" not in ran.out
    assert ganger("show", "--json").json["answer"] == answer


def test_a_newer_or_damaged_journal_is_refused_and_left_alone(shop, home):
    journal = home / "journal.sqlite"
    with sqlite3.connect(journal) as db:
        db.execute("PRAGMA user_version = 99")
    one_line_error(ganger("runs"), 3, "newer ganger")
    journal.write_bytes(b"not a database" * 100)
    one_line_error(ganger("runs"), 3, str(journal))
    assert journal.read_bytes() == b"not a database" * 100


@pytest.mark.parametrize("arguments", [["--help"], ["tools"], ["runs"]])
def test_commands_without_agents_do_not_import_ray(shop, arguments):
    command = [sys.executable, "-X", "importtime", *GANGER[1:], *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "orchestrator.cli.main" in imported
    assert imported.isdisjoint({"ray", "httpx2", "openai", "numpy"})


def test_a_name_clash_is_one_clear_error(tmp_path):
    write_files(tmp_path, {"workers/__init__.py": ""})
    paths = [str(tmp_path), str(PROJECT)]
    code = f"import sys; sys.path[:0] = {paths}; from orchestrator.cli.main import main; main()"
    ran = subprocess.run([sys.executable, "-c", code, "runs"], capture_output=True, text=True)
    assert ran.returncode == 2
    assert "hides ganger's own package 'workers'" in ran.stderr and "Traceback" not in ran.stderr
