"""The chat, through a real pseudo-terminal."""

import signal
import threading
import time

import psutil
import pytest

from orchestrator.chat.screen import verdict_of
from tests.support.command_line import alive
from tests.support.conversing import assert_valid_history, is_summary_request
from tests.support.model_server import calls, calls_all, hangs, says
from tests.support.terminal import Terminal
from tests.support.workspace import make_repository

CTRL_C, CTRL_D, ALT_ENTER, UP, TAB, ESC = "\x03", "\x04", "\x1b\r", "\x1b[A", "\t", "\x1b"


def test_typing_editing_and_commands(server, shop):
    edit = {"path": "shop/cart.py", "find": "0.2", "replace": "0.25"}
    server.script(
        says("**Hello** <b>you</b>\x1b[2J"),
        calls_all(("read_file", {"path": "shop/cart.py"}), ("edit_file", edit)),
        says("Raised it."),
        says("Goal: tax."),
    )
    with Terminal("chat") as chat:
        chat.wait_for("of 32,768 tokens")
        chat.process.send(f"one{ALT_ENTER}two @car")
        chat.wait_for("@shop/cart.py")
        chat.process.send(f"{TAB}\r")
        chat.wait_for("Hello <b>you</b>\\x1b[2J")
        assert server.requests[0].last.endswith("one\ntwo shop/cart.py")

        chat.say("/allow write")
        chat.wait_for("Granted: read, write")
        chat.say("Raise the tax")
        chat.wait_for("Raised it.")
        assert (chat.colour_of("-TAX = 0.2"), chat.colour_of("+TAX = 0.25")) == ("red", "green")

        for command, shown in [
            ("/compact", "Compacted "),
            ("/undo", "Undid edit_file"),
            ("/diff", "Nothing has been changed."),
            ("/tasks", "The checklist is empty."),
            ("/tools", "run_subagent"),
            ("/model other", "other, with a window of"),
            ("/cost", "4 requests"),
            ("/hlep", "Did you mean '/help'"),
            ("/help", "Take back the last edit."),
        ]:
            chat.say(command)
            chat.wait_for(shown)
        assert "0.25" not in (shop / "shop/cart.py").read_text()

        chat.wait_for_prompt()
        chat.process.send(UP)
        chat.wait(lambda: chat.text.count("› /help") == 2)
        chat.process.send(CTRL_C)
        chat.wait_for_prompt()
        chat.process.send(CTRL_D)
        assert chat.exit_code() == 0
    assert is_summary_request(server.requests[-1])


def test_a_command_asks_first_unless_granted_by_flag(server, shop, monkeypatch):
    monkeypatch.setenv("GANGER_ALLOW", "write,shell,delete")

    def script(asked):
        word = asked.last.split()[-1]
        if asked.messages[-1]["role"] == "tool":
            return says(f"Step {asked.step} is over.")
        if word == "delete":
            return calls("delete_path", path="README.md")
        return calls("run_command", command=f"touch shop/{word}")

    server.script(script)
    with Terminal("chat") as chat:
        answers = [("refused", "n"), ("once", "o"), ("always", "a"), ("later", ""), ("delete", "n")]
        for number, (word, answer) in enumerate(answers):
            chat.say(word)
            if answer:
                chat.wait(lambda: chat.text.endswith("[n]o:"))
                chat.process.send(f"{answer}\r")
            chat.wait_for(f"Step {2 * number + 1} is over.")
    with Terminal("chat", "--allow", "write,shell") as chat:
        chat.say("flagged")
        chat.wait_for("Step 1 is over.")

    made = {path.name for path in (shop / "shop").iterdir()} - {"cart.py", "stock.py"}
    assert made == {"once", "always", "later", "flagged"}
    assert (shop / "README.md").exists()


def test_ctrl_c_stops_the_turn_and_resume_survives_a_sigkill(server, shop):
    def script(asked):
        if not asked.from_supervisor:
            return hangs()
        if asked.last.endswith("Delegate"):
            return calls("run_subagent", type="explorer", task="Study the whole shop closely")
        return says(f"Answer to {asked.last.split()[-1]}.")

    server.script(script)
    with Terminal("chat") as chat:
        chat.say("Delegate")
        chat.wait(lambda: len(server.requests) == 2 and "└─ explorer-1" in chat.text)
        chat.process.send(CTRL_C)
        chat.wait_for("Stopped.")
        chat.wait(lambda: server.open_streams == 0)
        chat.say("Hello")
        chat.wait_for("Answer to Hello.")
        chat.say("Delegate")
        chat.wait(lambda: len(server.requests) == 5)
        chat.process.kill(signal.SIGKILL)
    with Terminal("resume") as chat:
        chat.wait_for("That turn was cut off.")
        chat.say("Again")
        chat.wait_for("Answer to Again.")

    assert_valid_history(server.requests[-1].messages)
    assert "Answer to Hello." in server.requests[-1].text


def test_what_is_typed_ahead_steers_the_turn_and_answers_no_question(server, shop, monkeypatch):
    monkeypatch.setenv("GANGER_ALLOW", "write,shell")
    typed = threading.Event()

    def script(asked):
        if asked.step == 0:
            typed.wait(90)
            return calls(
                "run_command", command="touch made; echo '== 3 failed =='; echo bye; false"
            )
        return hangs() if asked.last == "Wait" else says(f"Heard {asked.last}.")

    server.script(script)
    with Terminal("chat") as chat:
        chat.say("Go")
        chat.wait(lambda: server.requests)
        chat.process.send("yes\rand thex\x7fn")
        chat.wait(lambda: "queued: yes" in chat.text and "» and then" in chat.text)
        typed.set()
        chat.wait(lambda: chat.text.endswith("[n]o:"))
        assert not (shop / "made").exists()
        chat.process.send("o\r")
        chat.wait_for("Heard yes.")
        assert "3 failed [exit 1" in chat.text
        assert "/allow NAME" in server.requests[0].system

        chat.wait_for("› and then")
        chat.process.send("\x15")
        chat.say("Wait")
        chat.wait(lambda: len(server.requests) == 3)
        chat.process.send("/cost\r")
        chat.wait_for("queued: /cost")
        chat.process.send(ESC)
        chat.wait(lambda: "Stopped." in chat.text and "› /cost" in chat.text)
        chat.wait(lambda: server.open_streams == 0)


def test_jobs_and_commands_join_the_conversation_until_it_is_cleared(server, shop):
    server.script(lambda asked: says("Noted." if asked.from_supervisor else "No problem found."))
    with Terminal("chat") as chat:
        for typed, shown in [
            ("!echo 'TAX = RATE' > shop/cart.py; echo $((6 * 7))", "Exit 0"),
            ("/explore Where is reserve defined?", "shop/stock.py:1"),
            ("/review", "RATE"),
            ("/fix", "No check was found"),
            ("So?", "Noted."),
        ]:
            chat.say(typed)
            chat.wait(lambda typed=typed, shown=shown: shown in chat.text.partition(typed)[2])
        told = server.requests[-1].text
        assert all(one in told for one in ("Exit 0\n42", "shop/stock.py:1", "I ran `/review`"))
        chat.say("/clear the cache")
        chat.wait_for("/clear stands alone")
        chat.say("/clear")
        chat.wait_for("The conversation is cleared.")
        chat.wait_for_prompt()
        run = chat.text.partition(", run ")[2][:8]
        chat.process.send(CTRL_D)
        assert chat.exit_code() == 0
    with Terminal("resume", run) as chat:
        chat.say("Again")
        chat.wait_for("Noted.")
        assert "cut off" not in chat.text
    assert [one["role"] for one in server.requests[-1].messages] == ["system", "user"]


def test_awkward_moments_approve_nothing_and_lose_nothing(server, shop, monkeypatch):
    monkeypatch.setenv("GANGER_ALLOW", "write,delete")
    typing = threading.Event()

    def script(asked):
        if asked.step == 0:
            typing.wait(90)
            return calls(
                "apply_patch", patch="--- a/README.md\n+++ /dev/null\n@@ -1 +0,0 @@\n-# Shop\n"
            )
        return hangs()

    server.script(script)
    with Terminal("chat") as chat:
        chat.say("![picture](a.png) Go")
        chat.wait(lambda: server.requests)
        chat.process.send("see")
        chat.wait_for("» see")
        typing.set()
        for letter in " the repo\r":
            time.sleep(0.1)
            chat.process.send(letter)
        chat.wait(lambda: chat.text.endswith("[n]o:"))
        chat.process.send("keep it\r")
        chat.wait(lambda: "queued: keep it" in chat.text and chat.text.endswith("[n]o:"))
        chat.process.send(ESC)
        chat.wait_for("› see the repo\n  keep it")
        assert chat.text.count("Allow?") == 2

        chat.process.send("\r")
        chat.wait(lambda: len(server.requests) == 2)
        chat.process.send("!true\r\x1b[200~touch made\r\tagain\x1b[201~\r")
        chat.wait_for("queued: touch made again")
        chat.process.send(ESC)
        chat.wait(lambda: "history: !true" in chat.text and "› touch made" in chat.text)
        chat.process.send(CTRL_C)

        chat.say("!sleep 600 & echo $! > pid")
        chat.wait_for("Exit 0")
        pid = int((shop / "pid").read_text())
        chat.wait(lambda: not alive(one for one in psutil.process_iter() if one.pid == pid))
        chat.say("!yes $(seq 300)")
        chat.wait_for("299 300")
        chat.process.send(ESC)
        chat.wait_for_prompt()
    assert ((shop / "README.md").exists(), (shop / "made").exists()) == (True, False)


def test_the_queue_keeps_its_order_and_trust_stays_in_its_folder(server, shop, monkeypatch):
    hook = "[[hooks.run_finished]]\ncommand = 'touch ran'\n"
    other = make_repository(shop.with_name("other"), {"ganger.toml": hook})
    (shop / "ganger.toml").write_text(f"roots = ['{other}']\n{hook}")
    typed = threading.Event()

    def script(asked):
        typed.wait(90)
        return says("Fine.") if asked.step else calls("set_workspace", path=str(other))

    server.script(script)
    with Terminal("chat", "--trust") as chat:
        chat.say("Move")
        chat.wait(lambda: server.requests)
        chat.process.send("/cost\rFirst\r/review\rSecond\r!true\r/exit\r")
        chat.wait_for("queued: /exit")
        typed.set()
        assert chat.exit_code() == 0
    assert [one.last.split()[-1] for one in server.requests] == ["Move", "First", "Second"]
    assert "I ran `/review`" in server.requests[-1].text
    assert ((shop / "ran").exists(), (other / "ran").exists()) == (True, False)
    with Terminal("resume", chat.text.partition(", run ")[2][:8]) as chat:
        chat.wait_for("Fine.")
        assert "cut off" not in chat.text


@pytest.mark.parametrize(
    ("output", "verdict"),
    [
        ("not ok 1 - a\nok 2 - b\n# pass 1\n# fail 1\n[exit 1]", "# fail 1 [exit 1]"),
        ("4 passed; 0 failed\n0 passed; 0 failed\n[exit 0]", "4 passed; 0 failed [exit 0]"),
        ("FAIL\tshop/cart\nok\tshop/stock\n[exit 1]", "FAIL shop/cart [exit 1]"),
    ],
)
def test_a_commands_verdict_is_its_failures_before_its_passes(output, verdict):
    assert verdict_of(output) == verdict
