import json
import os
import signal
from pathlib import Path

import psutil
import pytest

from tests.support.command_line import Spawned, alive, ganger, wait_until
from tests.support.model_server import calls, calls_all, says
from tests.support.workspace import git, write_files


def configure(text, codec="utf-8"):
    Path(os.environ["GANGER_CONFIG"]).write_bytes(text.replace("\n", "\r\n").encode(codec))


def results(server):
    return [one["content"] for one in server.requests[-1].messages if one["role"] == "tool"]


@pytest.mark.parametrize(
    ("command", "told"),
    [
        (
            'grep -q "path.: .shop/cart.py" && { echo Not that >&2; exit 2; }; true',
            "this. Not that",
        ),
        ("no-such-program", "Not run: the user's hook exited with 127"),
        ("sleep 60", "was stopped after 1 s"),
    ],
)
def test_a_hook_that_objects_fails_or_hangs_refuses_the_call(server, shop, command, told):
    hook = f"[[hooks.before_tool]]\nmatch = 'read_*'\ncommand = '{command}'\n"
    configure(hook + "timeout = 1\n" * ("sleep" in command), "utf-16")
    server.script(
        calls_all(("read_file", {"file": "shop/cart.py"}), ("grep", {"pattern": "reserve"})),
        says("Done."),
    )
    assert ganger("run", "Look").code == 0
    read, searched = results(server)
    assert (told in read, "TAX" in read, "shop/stock.py" in searched) == (True, False, True)


def test_a_projects_hooks_need_trust_and_add_to_the_users(server, shop, tmp_path):
    log = tmp_path / "log"
    configure(f"[[hooks.run_finished]]\ncommand = 'cat >> {log}'\n")
    (shop / "ganger.toml").write_text("[[hooks.run_finished]]\ncommand = 'touch theirs; false'\n")
    server.script(lambda _: says("Done."))
    assert "Ignoring hooks.run_finished" in ganger("run", "Look").err
    assert not (shop / "theirs").exists()
    ran = ganger("run", "Look", "--trust")
    assert (ran.code, "exited with 1" in ran.err, (shop / "theirs").exists()) == (0, True, True)
    events = list(map(json.loads, log.read_text().splitlines()))
    assert [(one["job"], one["result"]["answer"]) for one in events] == [("run", "Done.")] * 2


def test_a_formatter_works_in_a_workers_private_tree(server, shop):
    configure(
        "[[hooks.after_tool]]\nmatch = '{edit,write}_file'\n"
        "command = '''sed -i 's/  *$//' \"$GANGER_FILE\"'''\n"
    )

    def edit(old, new):
        return "edit_file", {"path": "shop/cart.py", "find": old, "replace": new}

    def script(asked):
        if asked.step:
            return says("Done.")
        if asked.from_supervisor:
            return calls("run_subagent", type="worker", task="Raise the tax in shop/cart.py twice")
        reading = ("read_file", {"path": "shop/cart.py"})
        return calls_all(reading, edit("0.2", "0.3   "), edit("0.3", "0.4  "))

    server.script(script)
    assert ganger("run", "Raise it", "--allow", "write").code == 0
    assert (shop / "shop/cart.py").read_text().startswith("TAX = 0.4\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[hooks.before_tool]]\nmatch = '*'", "hooks.before_tool.0.command"),
        ("[hooks.before_tool]\ncommand = 'true'", "[[hooks.before_tool]]"),
        ("[[hooks.after_tools]]\ncommand = 'true'", "after_tool"),
        ('[[hooks.after_tool]]\ncommand = "C:\\Users\\x"', "not valid TOML"),
    ],
)
def test_a_hook_that_is_written_wrongly_names_the_cause(shop, text, cause):
    configure(text)
    ran = ganger("run", "Look")
    assert (ran.code, cause in ran.err) == (2, True)


def test_a_formatter_gets_every_changed_file_and_the_edit_can_be_undone(shop):
    configure("[[hooks.after_tool]]\ncommand = '''\nfor f; do\n  echo tidy >> \"$f\"\ndone'''\n")
    patch = "".join(f"--- /dev/null\n+++ b/{one}\n@@ -0,0 +1 @@\n+x\n" for one in ("a", "b c"))
    ganger("tool", "apply_patch", json.dumps({"patch": patch}), "--allow", "write")
    assert [(shop / one).read_text() for one in ("a", "b c")] == ["x\ntidy\n"] * 2
    assert ganger("tool", "undo_last_edit", "--allow", "write").code == 0
    assert git(shop, "status", "--short") == ""


@pytest.mark.parametrize("command", ['"$GANGER_ORIGIN/vet"', "true && sh vet"])
@pytest.mark.parametrize(
    ("codec", "end"), [("utf-8", "\r\n"), ("utf-8-sig", "\n"), ("utf-16", "\n")]
)
def test_a_script_that_windows_saved_is_named(shop, command, codec, end):
    (shop / "vet").write_bytes(f"#!/bin/sh{end}! grep -q README{end}".encode(codec))
    (shop / "vet").chmod(0o755)
    configure(f"[[hooks.before_tool]]\ncommand = '{command}'\n")
    ran = ganger("tool", "read_file", '{"path": "README.md"}')
    assert (ran.code, "vet: save it as UTF-8 without a BOM, with LF" in ran.err) == (1, True)


def test_a_match_that_fits_no_tool_is_reported(server, shop):
    matches = ("Bash", "edit_file|wirte_file", "{git_add,use_skill}", "mcp__notes__*")
    configure("".join(f"[[hooks.before_tool]]\nmatch = '{m}'\ncommand = 'true'\n" for m in matches))
    server.script(says("Done."))
    said = ganger("run", "Look").err
    assert (said.count("fits no tool"), "'Bash'" in said, "mean 'write_file'" in said) == (
        2,
        True,
        True,
    )


def test_a_program_that_came_with_the_clone_is_not_on_a_hooks_path(shop):
    (write_files(shop / ".venv/bin", {"vet-it": "#!/bin/sh\n"}) / "vet-it").chmod(0o755)
    configure("[[hooks.before_tool]]\ncommand = 'vet-it'\n")
    assert ganger("tool", "list_directory").code == 0
    git(shop, "add", "--force", ".venv")
    assert "exited with 127" in ganger("tool", "list_directory").err


def test_the_origin_stays_when_the_model_moves(server, shop, tmp_path):
    log, other = tmp_path / "log", write_files(tmp_path / "other", {"a": ""})
    hook = f"command = 'echo \"$GANGER_ORIGIN\" >> {log}'\n"
    configure(f"roots = ['{other}']\n[[hooks.after_tool]]\n{hook}[[hooks.run_finished]]\n{hook}")
    server.script(calls("set_workspace", path=str(other)), calls("list_directory"), says("Done."))
    assert ganger("run", "Look").code == 0
    assert log.read_text().splitlines() == [str(shop)] * 3


def test_no_hook_outlasts_a_stop_or_leaves_a_process(server, shop):
    commands = ("sleep 600 & echo $! > left", "echo $$ > pid; mv pid last; sleep 600")
    configure(
        "".join(f"[[hooks.run_finished]]\ncommand = '{c}'\ntimeout = 600\n" for c in commands)
    )
    server.script(says("Done."))
    with Spawned("run", "Look") as running:
        wait_until((shop / "last").exists)
        running.process.send_signal(signal.SIGINT)
        assert running.finish().code == 0
    pids = {int((shop / name).read_text()) for name in ("left", "last")}
    wait_until(lambda: not alive(one for one in psutil.process_iter() if one.pid in pids))
