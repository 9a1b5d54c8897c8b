import sqlite3
import subprocess
import sys
from contextlib import closing

from orchestrator.state import memory
from tests.support.by_hand import by_hand
from tests.support.command_line import ganger
from tests.support.model_server import calls, says
from tests.support.workspace import PROJECT


def titles(result):
    return [entry["title"] for entry in result["data"]["entries"]]


def test_entries_are_listed_searched_and_counted(call):
    call("save_memory", content="Use Postgres for the café's orders.\nIt has JSONB.", tags=["db"])
    call("track_important_event", type="error", title="Deploy failed", content="The 100% '; --")
    assert titles(call("get_context_memory")) == [
        "Deploy failed",
        "Use Postgres for the café's orders.",
    ]
    (entry,) = call("get_context_memory", type="decision")["data"]["entries"]
    assert set(entry) == {"id", "time", "type", "title", "content", "tags", "run"}
    assert titles(call("search_context", query="the CAFE"))[0] == entry["title"]
    assert titles(call("search_context", query="%")) == ["Deploy failed"]
    assert call("search_context", query="zebra")["text"] == "No entries."
    assert call("context_summary")["data"] == {
        "entries": 2,
        "types": {"decision": 1, "error": 1},
        "tags": {"db": 1},
    }


def test_a_long_entry_is_cut_in_lists_and_whole_by_id(call):
    number = call("save_memory", content="word " * 1_000 + "end")["data"]["id"]
    assert f"id={number}" in call("get_context_memory")["text"]
    assert call("get_context_memory", id=number)["text"].endswith("end")
    assert call("get_context_memory", id=number, offset=5_000)["text"].count("word") < 30
    assert not call("get_context_memory", limit=51)["success"]


def test_deleting_needs_confirmation_and_stays_in_its_workspace(call, tmp_path):
    (tmp_path / "other").mkdir()
    other = by_hand(tmp_path / "other", "memory")
    theirs = other("save_memory", content="Theirs")["data"]["id"]
    first, _ = (call("save_memory", content=text)["data"]["id"] for text in "ab")
    assert not call("delete_context_entry", id=theirs)["success"]
    assert call("delete_context_entry", id=first)["success"]
    assert "confirm" in call("clear_context_memory")["error"]
    assert call("clear_context_memory", confirm=True)["data"] == {"deleted": 1}
    assert titles(other("get_context_memory")) == ["Theirs"]


def test_a_full_memory_refuses_rather_than_forgets(call, monkeypatch):
    monkeypatch.setattr(memory, "MAX_ENTRIES", 1)
    call("save_memory", content="First")
    assert "full" in call("save_memory", content="Second")["error"]
    assert titles(call("get_context_memory")) == ["First"]


def test_concurrent_processes_lose_nothing(home, shop):
    script = f"""
import sys, pathlib
from orchestrator.state.memory import Memory
memory = Memory(pathlib.Path({str(home)!r}), pathlib.Path({str(shop)!r}))
for number in range(25):
    memory.add("decision", f"{{sys.argv[1]}}{{number}}", "", (), "run")
"""
    writers = [subprocess.Popen([sys.executable, "-c", script, one], cwd=PROJECT) for one in "abcd"]
    assert [writer.wait() for writer in writers] == [0] * 4
    assert len({entry.title for entry in memory.Memory(home, shop).entries()}) == 100


def test_a_newer_or_damaged_file_is_refused(call, home):
    with closing(sqlite3.connect(home / memory.MEMORY_FILE)) as db:
        db.execute("PRAGMA user_version = 99")
    assert "newer ganger" in call("get_context_memory")["error"]
    (home / memory.MEMORY_FILE).write_text("Not a database. " * 20)
    assert "Cannot use the memory file" in call("get_context_memory")["error"]


def test_a_summary_says_what_the_run_really_did(call, server):
    assert "Nothing has happened" in call("auto_summarize_context")["error"]
    server.script(
        calls("write_file", path="NEWS.md", content="News\n"),
        calls("read_file", path="absent.txt"),
        calls("auto_summarize_context", note="Release day"),
        says("Written."),
    )
    run = ganger("run", "Write the news file", "--allow", "write,memory", "--json").json["run"]
    (entry,) = call("get_context_memory")["data"]["entries"]
    assert (entry["type"], entry["run"]) == ("summary", run)
    assert entry["content"].startswith(
        "Release day\nAsked: Write the news file\nChanged: NEWS.md (added)\nFailed: read_file: "
    )
    assert "Answered: Written." in call("auto_summarize_context")["text"]
