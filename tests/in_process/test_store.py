import asyncio
import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from opencode_reeve.state import database
from opencode_reeve.state.backend import DAY_SECONDS
from opencode_reeve.state.notes import Note
from opencode_reeve.state.store import Store
from tests.support.in_process import Clock
from tests.support.provider import says

pytestmark = pytest.mark.anyio

GARBAGE = b"not a database, " * 1000


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def new_store(home, clock):
    made = []

    def make():
        made.append(Store(home, clock=clock))
        return made[-1]

    yield make
    for store in made:
        store.close()


async def put(store, session, key, value, **options):
    (await store.session(session)).put(Note(key, type(value), **options), value)
    await store.sync([])


async def notes(store, session):
    await store.sync([])
    return (await store.session(session)).notes


async def test_notes_outlast_a_restart(new_store):
    store = new_store()
    await put(store, "s", "kept", {"a": "\ud83d"})
    store.close()

    assert await notes(new_store(), "s") == {"kept": {"a": "\ud83d"}}


async def test_notes_expire_only_when_their_session_has_long_been_unused(new_store, clock):
    store = new_store()
    for session in ("in use", "unused"):
        await put(store, session, "digest", 1)
        await put(store, session, "thought", 2, days=30)

    async def pass_days(days):
        for _ in range(days // 10):
            clock.now += 10 * DAY_SECONDS
            await notes(store, "in use")
        await store.sync([])

    await pass_days(40)
    assert await store.run(lambda backend: backend.notes("unused")) == {"digest": 1}
    await pass_days(60)
    assert await notes(store, "unused") == {}
    assert await notes(new_store(), "in use") == {"digest": 1, "thought": 2}


def test_gates_that_start_together_share_one_new_file(new_store):
    async def start(store):
        await store.run(lambda backend: backend.spend(["a"], 1, store.clock()))
        return store.problem

    with ThreadPoolExecutor(6) as pool:
        problems = list(pool.map(asyncio.run, [start(new_store()) for _ in range(6)]))

    balances = asyncio.run(new_store().run(lambda backend: backend.balances(["a"])))
    assert (problems, balances["a"].spent) == ([None] * 6, 6)


async def test_corrupt_file_is_set_aside_and_a_new_one_serves(new_store, home, caplog):
    (home / "state.db").write_bytes(GARBAGE)
    store = new_store()

    await put(store, "s", "a", 1)

    (kept,) = home.glob("state.broken-*.db")
    assert kept.read_bytes() == GARBAGE
    assert "was corrupt" in store.problem
    assert str(kept) in caplog.text
    later = new_store()
    assert (await notes(later, "s"), later.problem) == ({"a": 1}, None)


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot move a file that is open")
async def test_live_gate_follows_when_another_finds_a_corrupt_page(new_store, home):
    first = new_store()
    await put(first, "s", "a", "x")
    first.close()
    with closing(sqlite3.connect(first.path)) as db:
        query = "SELECT rootpage FROM sqlite_master WHERE name = 'accounts'"
        page, size = (db.execute(it).fetchone()[0] for it in (query, "PRAGMA page_size"))
    with first.path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(GARBAGE[:size])
    finder, other = new_store(), new_store()
    for store in (finder, other):
        await store.catch_up()

    await finder.run(lambda backend: backend.spend(["a"], 1, finder.clock()))
    await other.sync([])
    await put(other, "s", "b", 2)

    assert "was corrupt" in finder.problem
    assert await notes(finder, "s") == {"b": 2}
    assert len(list(home.glob("state.broken-*.db"))) == 1


async def test_file_of_a_later_version_is_not_written_to(new_store, home):
    with closing(sqlite3.connect(home / "state.db")) as db:
        db.execute("PRAGMA user_version = 99")
    store = new_store()

    await put(store, "s", "a", 1)

    assert "a later version" in store.problem
    with closing(sqlite3.connect(home / "state.db")) as db:
        assert db.execute("SELECT * FROM sqlite_master").fetchall() == []


async def test_changes_made_in_memory_reach_the_file_once(new_store, clock, monkeypatch):
    monkeypatch.setattr(database, "BUSY_SECONDS", 0.01)
    store = new_store()

    async def spend_and_read(store, usd):
        store.change(lambda backend: backend.spend(["a"], usd, clock()))
        return (await store.run(lambda backend: backend.balances(["a"])))["a"].spent

    await spend_and_read(store, 1)
    with closing(sqlite3.connect(store.path)) as db:
        db.execute("BEGIN IMMEDIATE")
        assert await spend_and_read(store, 2) == 3
        clock.now += database.RETRY_SECONDS + 1
        await put(store, "s", "a", 1)
        assert "database is locked" in store.problem
    clock.now += database.RETRY_SECONDS + 1
    await store.sync([])

    other = new_store()
    assert store.problem is None
    assert (await spend_and_read(other, 0), await notes(other, "s")) == (3, {"a": 1})


async def test_limits_hold_in_a_home_that_cannot_be_written(gates, provider):
    gates.home.write_text("a file, so no folder can be made")
    gates.configure(limits={"default": 1, "session_usd": 0.001})
    gate = await gates.start()
    provider.script(None, says("", [("read", {})]))

    await gates.post(gate, "first", "root")
    assert await gate.subagents.slots.request("second", "root", "acme/one")
    replies = [await gates.post(gate, "root") for _ in range(3)]

    assert [it.status for it in replies] == [200, 200, 424]
    assert "kept in memory" in gate.store.problem
