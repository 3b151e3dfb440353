import asyncio
import sqlite3
from contextlib import closing

from opencode_reeve.ledger.store import Store


def with_shelf(home, use):
    async def run():
        store = Store(home)
        try:
            return use(await store.shelf("one"))
        finally:
            store.close()

    return asyncio.run(run())


def test_notes_outlast_a_restart_until_they_expire(home):
    with_shelf(home, lambda it: (it.put("kept", {"a": "\ud83d"}), it.put("old", 1, days=-1)))

    assert with_shelf(home, lambda it: (it.get("kept"), it.get("old"))) == ({"a": "\ud83d"}, None)


def test_reading_makes_no_file(home):
    assert with_shelf(home, lambda it: it.get("a")) is None
    assert list(home.iterdir()) == []


def test_broken_file_is_reported_and_left_alone(home, caplog):
    (home / "state.db").write_text("not a database, " * 100)

    assert with_shelf(home, lambda it: it.put("a", 1) or it.get("a")) == 1
    assert [str(home / "state.db") in it for it in caplog.messages] == [True]
    assert (home / "state.db").read_text() == "not a database, " * 100


def test_file_of_a_later_version_is_not_written_to(home, caplog):
    with closing(sqlite3.connect(home / "state.db")) as db:
        db.execute("PRAGMA user_version = 99")

    with_shelf(home, lambda it: it.put("a", 1))

    assert "a later version" in caplog.text
