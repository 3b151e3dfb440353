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
    CREATE TABLE slots (
        place INTEGER PRIMARY KEY, gate TEXT, subagent TEXT, pool TEXT, is_held INTEGER,
        UNIQUE (gate, subagent)
    );

    CREATE TABLE reservations (name TEXT, gate TEXT, account TEXT, usd REAL);
    CREATE TABLE accounts (name TEXT PRIMARY KEY, spent REAL, used REAL);
    INSERT INTO accounts
        SELECT 'session ' || shelf, CAST(CAST(value AS TEXT) AS REAL), :now
        FROM notes WHERE key = 'spent';

    ALTER TABLE notes RENAME TO old_notes;
    CREATE TABLE notes (
        revision INTEGER PRIMARY KEY AUTOINCREMENT, gate TEXT,
        session TEXT, key TEXT, days REAL, value BLOB, UNIQUE (session, key)
    );
    INSERT INTO notes (session, key, days, value)
        SELECT shelf, key, CASE WHEN expires IS NULL THEN 90 ELSE 30 END, value
        FROM old_notes WHERE key != 'spent';
    DROP TABLE old_notes;
    CREATE TABLE sessions (name TEXT PRIMARY KEY, used REAL);
    INSERT INTO sessions SELECT DISTINCT session, :now FROM notes;

    CREATE TABLE subagents (
        revision INTEGER PRIMARY KEY AUTOINCREMENT, gate TEXT,
        id TEXT UNIQUE, parent TEXT, started INTEGER, state TEXT, last_seen REAL,
        task BLOB, work BLOB, origin BLOB
    );
    INSERT INTO subagents (gate, id, parent, started, state, last_seen, task, work, origin)
        SELECT 'old', id, parent, started, state, :now, task, work, '[]'
        FROM children ORDER BY rowid;
    DROP TABLE children;
    INSERT INTO gates SELECT DISTINCT gate, NULL FROM subagents;
    CREATE INDEX by_parent ON subagents (parent);
    CREATE INDEX by_start ON subagents (started);
    CREATE INDEX running ON subagents (gate) WHERE state = 'running'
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
