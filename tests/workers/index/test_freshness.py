import fcntl
import os
import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from policies.errors import GangerError
from policies.options.tools import ToolOptions
from tests.support.workspace import git, write_files
from workers.index import snapshot, store
from workers.index.ranking import rank
from workers.toolkit.context import ToolContext, Tree


def index_file(home):
    [file] = home.glob("index/*/code.sqlite3")
    return file


def stored_contents(home):
    with closing(sqlite3.connect(index_file(home))) as sql:
        return sql.execute("SELECT count(*) FROM contents").fetchone()[0]


@pytest.mark.parametrize("settled", [0, snapshot.SETTLED_NANOSECONDS])
def test_an_edit_shows_at_once_even_with_the_same_size_and_time(shop, found, monkeypatch, settled):
    monkeypatch.setattr(snapshot, "SETTLED_NANOSECONDS", settled)
    assert found(shop, "reserve") == ["shop/stock.py"]
    file = shop / "shop/stock.py"
    before = file.stat()
    file.write_text(file.read_text().replace("reserve", "release"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert (found(shop, "reserve"), found(shop, "release")) == ([], ["shop/stock.py"])


def test_new_moved_and_deleted_files_show_at_once(shop, found, home):
    found(shop, "reserve")
    (shop / "shop/stock.py").rename(shop / "shop/store.py")
    (shop / "shop/cart.py").unlink()
    write_files(shop, {"new.py": "def prices(): ..."})

    assert (found(shop, "reserve"), found(shop, "prices")) == (["shop/store.py"], ["new.py"])
    assert stored_contents(home) == 4


def test_a_private_tree_shares_the_index_but_not_its_edits(shop, found, home, tmp_path):
    found(shop, "total")
    private = Tree(shutil.copytree(shop, tmp_path / "private").resolve(), shop.resolve())
    write_files(private.root, {"shop/stock.py": "def refund(): ..."})

    assert (found(private, "refund"), found(private, "reserve")) == (["shop/stock.py"], [])
    assert (found(shop, "refund"), found(shop, "reserve")) == ([], ["shop/stock.py"])
    assert stored_contents(home) == 4
    assert git(shop, "status", "--porcelain", "--ignored") == ""


def test_after_many_edits_it_stays_small_and_ranks_like_a_new_one(
    shop, home, tmp_path, monkeypatch
):
    monkeypatch.setattr(store, "SPARE_SEGMENTS", 3)
    chance, words = random.Random(1), ["tax", "price", "stock", "order", "refund"]

    def scores(folder):
        hits = rank(ToolContext(Tree.at(shop), folder), "refund order tax", 10).hits
        return [(hit.path, round(hit.score, 9)) for hit in hits]

    for turn in range(20):
        text = f"def {'_'.join(chance.sample(words, 2))}(): return {turn}"
        write_files(shop, {f"part{chance.randrange(3)}.py": text})
        updated = scores(home)

    assert updated == scores(tmp_path / "new") != []
    assert stored_contents(home) <= 10


def run_sql(statement):
    def damage(file):
        with closing(sqlite3.connect(file)) as sql, sql:
            sql.execute(statement)

    return damage


@pytest.mark.parametrize(
    "damage",
    [
        lambda file: file.write_bytes(b"not a database" * 500),
        lambda file: file.write_bytes(file.read_bytes()[:5000]),
        run_sql("DROP TABLE postings"),
        run_sql("UPDATE postings SET entries = x'01'"),
        run_sql("UPDATE outlines SET definitions = '[['"),
        run_sql("UPDATE contents SET length = 'long'"),
    ],
)
def test_a_damaged_index_rebuilds_itself(shop, found, home, damage):
    found(shop, "reserve")
    damage(index_file(home))
    events = []

    assert found(shop, "reserve", emit=events.append) == ["shop/stock.py"]
    assert "Rebuilding" in events[0].text


def test_a_newer_format_is_refused(shop, found, home):
    found(shop, "reserve")
    run_sql("PRAGMA user_version = 99")(index_file(home))
    with pytest.raises(GangerError, match="format 99"):
        found(shop, "reserve")


def test_agents_that_start_together_index_once(shop, found, home):
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: found(shop, "reserve"), range(4)))
    assert (answers, stored_contents(home)) == ([["shop/stock.py"]] * 4, 3)


def test_slow_indexing_shows_progress(shop, found, monkeypatch):
    monkeypatch.setattr(snapshot, "_PROGRESS_SECONDS", 0)
    events = []
    found(shop, "reserve", emit=events.append)
    assert [(one.done, one.total) for one in events] == [(1, 3), (2, 3), (3, 3)]


def test_what_may_not_be_read_is_not_indexed(shop, found, home, tmp_path):
    outside = write_files(tmp_path / "outside", {"cart.py": "walrus", "stock.py": "walrus"})
    shutil.rmtree(shop / "shop")
    (shop / "shop").symlink_to(outside)
    (shop / "link.py").symlink_to(outside / "cart.py")
    (shop / "README.md").unlink()
    os.mkfifo(shop / "README.md")
    files = dict.fromkeys(
        [".env", "ignored.py", "node_modules/a.js", "old/a.py", "ok.py"], "walrus"
    )
    files |= {".gitignore": "ignored.py", "a.bin": b"walrus\0", ".env": "walrus=hunter"}
    write_files(shop, files | {"deploy": "-----BEGIN RSA PRIVATE KEY-----\nwalrus"})

    assert found(shop, "walrus", options=ToolOptions(index={"exclude": ["old/"]})) == ["ok.py"]
    assert b"hunter" not in index_file(home).read_bytes()


def test_the_index_is_free_while_files_are_read_and_may_even_go(shop, found, home, monkeypatch):
    expected, read = found(shop, "reserve shop"), snapshot.Snapshot.lines

    def read_beside_another_user(self, path):
        [lock_file] = home.glob("index/*/code.lock")
        with lock_file.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            lock_file.with_suffix(".sqlite3").unlink(missing_ok=True)
        return read(self, path)

    monkeypatch.setattr(snapshot.Snapshot, "lines", read_beside_another_user)

    assert len(expected) > 1
    assert found(shop, "reserve shop") == expected
