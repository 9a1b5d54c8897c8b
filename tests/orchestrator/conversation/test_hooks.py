import json
import os
from pathlib import Path

import pytest

from tests.support.command_line import ganger
from tests.support.model_server import calls, calls_all, says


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
    configure(f"[[hooks.run_finished]]\ncommand = '(cat; echo) >> {log}'\n")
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
