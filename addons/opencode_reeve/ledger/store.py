"""What Reeve must still know of a conversation after a restart: state.db, off the event loop.

If the file fails, the error is shown once, and what was learnt since the start still serves.
"""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from ..config.files import make_private_dir
from ..dialects.jsonio import Json, dumps, loads

logger = logging.getLogger(__name__)

_MAX_SHELVES = 1024
_DAY_SECONDS = 86_400
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS notes (
        shelf TEXT, key TEXT, value BLOB, expires REAL, PRIMARY KEY (shelf, key)
    );
    CREATE INDEX IF NOT EXISTS expiring ON notes (expires) WHERE expires IS NOT NULL;
    CREATE TABLE IF NOT EXISTS children (
        id TEXT PRIMARY KEY, parent TEXT, started INTEGER, state TEXT, task BLOB, work BLOB
    );
    CREATE INDEX IF NOT EXISTS by_parent ON children (parent);
    CREATE INDEX IF NOT EXISTS by_start ON children (started);
    CREATE INDEX IF NOT EXISTS running ON children (started) WHERE state = 'running';
"""
_VERSION = 1


class Shelf:
    """The notes on one conversation."""

    def __init__(self, name: str, notes: Json, store: "Store") -> None:
        self._name = name
        self._notes = notes
        self._store = store

    def get(self, key: str) -> Any:
        return self._notes.get(key)

    def put(self, key: str, value: Any, *, days: float | None = None) -> None:
        """Without `days`, the note stays for good."""
        if self._notes.get(key) != value:
            self._notes[key] = value
            expires = days and time.time() + days * _DAY_SECONDS
            statement = "INSERT OR REPLACE INTO notes VALUES (?, ?, ?, ?)"
            self._store.change(statement, self._name, key, dumps(value), expires)


class Store:
    def __init__(self, home: Path) -> None:
        self.path = home / "state.db"
        self._shelves: LRUCache[str, Shelf] = LRUCache(_MAX_SHELVES)
        self._worker = ThreadPoolExecutor(1, "reeve store")  # so a read follows earlier writes
        self._db: sqlite3.Connection | None = None
        self._failing = False

    async def shelf(self, name: str) -> Shelf:
        if name not in self._shelves:
            rows = await self.select("SELECT key, value FROM notes WHERE shelf = ?", name)
            notes = {key: loads(value) for key, value in rows}
            return self._shelves.setdefault(name, Shelf(name, notes, self))
        return self._shelves[name]

    async def select(self, query: str, *values: object) -> list[Any]:
        def read() -> list[Any]:
            is_there = self._db or self.path.exists()
            return self._open().execute(query, values).fetchall() if is_there else []

        return await asyncio.wrap_future(self._worker.submit(self._guarded, read)) or []

    def change(self, statement: str, *values: object) -> None:
        with suppress(RuntimeError):  # the process is ending
            self._worker.submit(self._guarded, lambda: self._open().execute(statement, values))

    def close(self) -> None:
        """Write what is left. Blocks until then."""
        self._worker.shutdown()
        if self._db:
            self._db.close()

    def _open(self) -> sqlite3.Connection:
        if self._db is None:
            make_private_dir(self.path.parent)
            self.path.touch(mode=0o600)
            db = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
            try:
                if db.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
                    raise sqlite3.DatabaseError("a later version of Reeve wrote it")
                db.executescript(f"{_SCHEMA} PRAGMA user_version = {_VERSION};")
                db.execute("DELETE FROM notes WHERE expires < ?", (time.time(),))
            except sqlite3.Error:
                db.close()
                raise
            self._db = db
        return self._db

    def _guarded[R](self, step: Callable[[], R]) -> R | None:
        try:
            return step()
        except (sqlite3.Error, OSError, ValueError) as error:
            if not self._failing:
                logger.error("Reeve cannot use %s: %s. Traffic goes on.", self.path, error)
            self._failing = True
            return None
