import sqlite3
import subprocess
import sys
from contextlib import closing

import psutil
import pytest

from workers.tools import database

NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "


@pytest.fixture
def app(tmp_path):
    with closing(sqlite3.connect(tmp_path / "my app?.db", isolation_level=None)) as connection:
        connection.executescript(
            "PRAGMA journal_mode = WAL; CREATE TABLE users (name TEXT, photo BLOB);"
            "INSERT INTO users VALUES ('Zoë', zeroblob(99)), ('a|b', NULL);"
        )
        yield connection


@pytest.fixture
def ask(call, app):
    return lambda query, **more: call("query_database", query=query, db_path="my app?.db", **more)


def test_a_live_wal_database_shows_what_is_committed(ask, app):
    app.executescript("BEGIN IMMEDIATE; INSERT INTO users VALUES ('pending', NULL);")
    assert ask("SELECT * FROM users;").text == (
        "name | photo\nZoë | [blob of 99 bytes]\na\\|b | NULL\n[rows: 2]"
    )


def test_the_count_is_of_the_rows_that_fit(ask):
    _, *rows, footer = ask(NUMBERS + "SELECT printf('%400d', i) FROM n").text.split("\n")
    assert footer == f"[rows: {int(rows[-1])}; there are more, so use LIMIT and OFFSET]"


def test_an_idle_wal_database_gains_no_files(ask, app, tmp_path):
    app.close()
    assert ask("SELECT count(*) FROM users").data["rows"] == [[2]]
    assert [path.name for path in tmp_path.iterdir()] == ["my app?.db"]


def test_schema_json_and_full_text_can_be_read(ask, app):
    app.executescript("CREATE VIRTUAL TABLE docs USING fts5(body); INSERT INTO docs VALUES ('hi');")
    assert ask("PRAGMA table_info(users)").data["rows"][0][1] == "name"
    assert ask("SELECT value FROM json_each('[4]')").data["rows"] == [[4]]
    assert ask("SELECT body FROM docs WHERE docs MATCH 'hi'").data["rows"] == [["hi"]]
    assert "Tables: users, docs" in ask("SELECT * FROM user").text


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM users",
        "WITH x AS (SELECT 1) UPDATE users SET name = ''",
        "UPDATE sqlite_master SET sql = ''",
        "CREATE TEMP TABLE t (a)",
        "ATTACH '{folder}/other.db' AS other",
        "VACUUM INTO '{folder}/copy.db'",
        "PRAGMA user_version = 7",
        "PRAGMA wal_checkpoint",
        "SELECT 1; DROP TABLE users",
        "SELECT load_extension('{folder}/missing')",
    ],
)
def test_nothing_writes(ask, app, tmp_path, query):
    before = list(app.iterdump()), sorted(tmp_path.iterdir())
    assert not ask(query.format(folder=tmp_path)).ok
    assert (list(app.iterdump()), sorted(tmp_path.iterdir())) == before


def test_rows_and_time_are_capped(ask, monkeypatch):
    endless = ask(NUMBERS + "SELECT i FROM n", limit=3)
    assert endless.data["rows"] == [[1], [2], [3]] and "there are more" in endless.text
    before = psutil.Process().children()
    monkeypatch.setattr(database, "SECONDS", 0.5)
    assert "stopped after 0.5 s" in ask(NUMBERS + "SELECT max(i) FROM n").text
    assert set(psutil.Process().children()) <= set(before)


def test_locked_and_foreign_files(ask, app, call, tmp_path):
    app.execute("PRAGMA journal_mode = DELETE")
    # This process would lose the lock as soon as the tool opened and closed the file.
    hold = "import sqlite3; db = sqlite3.connect('my app?.db'); db.execute('BEGIN EXCLUSIVE')"
    command = [sys.executable, "-uc", f"{hold}; print(); open(0).read()"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as holder:
        holder.stdout.readline()
        assert "locked" in ask("SELECT * FROM users").text
    (tmp_path / "notes.db").write_text("Some notes. " * 20)
    assert (
        "not a SQLite" in call("query_database", query="SELECT * FROM a", db_path="notes.db").text
    )
    assert "does not exist" in call("query_database", query="SELECT 1", db_path="none.db").text
