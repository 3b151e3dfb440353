"""The tables of state.db, as the steps that lead to them. `user_version` counts the steps taken."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager

_STEPS = (
    """
    CREATE TABLE IF NOT EXISTS notes (
        shelf TEXT, key TEXT, value BLOB, expires REAL, PRIMARY KEY (shelf, key)
    );
    CREATE TABLE IF NOT EXISTS children (
        id TEXT PRIMARY KEY, parent TEXT, started INTEGER, state TEXT, task BLOB, work BLOB
    )
    """,
    # Each write gives its row a higher `revision`, by which the other gates find it.
    """
    CREATE TABLE times (created REAL, expired REAL);
    INSERT INTO times VALUES (:now, 0);
    CREATE TABLE gates (id TEXT PRIMARY KEY, info BLOB);
    CREATE TABLE cooldowns (scope TEXT PRIMARY KEY, until REAL, words BLOB);
    CREATE TABLE health (model TEXT PRIMARY KEY, failures INTEGER, rests_until REAL);
    CREATE TABLE slots (
        place INTEGER PRIMARY KEY, gate TEXT, child TEXT, pool TEXT, is_held INTEGER,
        UNIQUE (gate, child)
    );

    CREATE TABLE reservations (name TEXT, gate TEXT, account TEXT, usd REAL);
    CREATE TABLE accounts (name TEXT PRIMARY KEY, spent REAL, used REAL);
    INSERT INTO accounts
        SELECT 'session ' || shelf, CAST(CAST(value AS TEXT) AS REAL), :now
        FROM notes WHERE key = 'spent';

    ALTER TABLE notes RENAME TO old_notes;
    CREATE TABLE notes (
        revision INTEGER PRIMARY KEY AUTOINCREMENT, gate TEXT,
        shelf TEXT, key TEXT, days REAL, value BLOB, UNIQUE (shelf, key)
    );
    INSERT INTO notes (shelf, key, days, value)
        SELECT shelf, key, CASE WHEN expires IS NULL THEN 90 ELSE 30 END, value
        FROM old_notes WHERE key != 'spent';
    DROP TABLE old_notes;
    CREATE TABLE shelves (name TEXT PRIMARY KEY, used REAL);
    INSERT INTO shelves SELECT DISTINCT shelf, :now FROM notes;

    ALTER TABLE children RENAME TO old_children;
    CREATE TABLE children (
        revision INTEGER PRIMARY KEY AUTOINCREMENT, gate TEXT,
        id TEXT UNIQUE, parent TEXT, started INTEGER, state TEXT, heard_at REAL,
        task BLOB, work BLOB, origin BLOB
    );
    INSERT INTO children (gate, id, parent, started, state, heard_at, task, work, origin)
        SELECT 'old', id, parent, started, state, :now, task, work, '[]'
        FROM old_children ORDER BY rowid;
    DROP TABLE old_children;
    INSERT INTO gates SELECT DISTINCT gate, NULL FROM children;
    CREATE INDEX by_parent ON children (parent);
    CREATE INDEX by_start ON children (started);
    CREATE INDEX running ON children (gate) WHERE state = 'running'
    """,
)


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """Takes the write lock first, so that what is read inside stays true."""
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def migrate(db: sqlite3.Connection, now: float) -> None:
    if _version(db) == len(_STEPS):
        return
    with transaction(db):
        for step in _STEPS[_version(db) :]:
            for statement in step.split(";"):
                db.execute(statement, {"now": now})
        db.execute(f"PRAGMA user_version = {len(_STEPS)}")


def _version(db: sqlite3.Connection) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(_STEPS):
        raise sqlite3.OperationalError("a later version of Reeve wrote it")
    return version
