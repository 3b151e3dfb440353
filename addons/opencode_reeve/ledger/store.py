"""What Reeve must still know of a conversation after a restart: state.db, off the event loop.

If the file fails, the error is shown once, and what was learnt since the start still serves.
"""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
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
            self._store.write((self._name, key, dumps(value), expires))


class Store:
    def __init__(self, home: Path) -> None:
        self.path = home / "state.db"
        self._shelves: LRUCache[str, Shelf] = LRUCache(_MAX_SHELVES)
        self._worker = ThreadPoolExecutor(1, "reeve store")  # so a read follows earlier writes
        self._db: sqlite3.Connection | None = None
        self._failing = False

    async def shelf(self, name: str) -> Shelf:
        if name not in self._shelves:
            notes = await asyncio.wrap_future(self._worker.submit(self._guarded, self._read, name))
            return self._shelves.setdefault(name, Shelf(name, notes or {}, self))
        return self._shelves[name]

    def write(self, row: tuple[str, str, bytes, float | None]) -> None:
        self._worker.submit(self._guarded, self._write, row)

    def close(self) -> None:
        """Write what is left. Blocks until then."""
        self._worker.shutdown()
        if self._db:
            self._db.close()

    def _read(self, name: str) -> Json:
        if self._db is None and not self.path.exists():
            return {}
        rows = self._open().execute("SELECT key, value FROM notes WHERE shelf = ?", (name,))
        return {key: loads(value) for key, value in rows}

    def _write(self, row: tuple[str, str, bytes, float | None]) -> None:
        self._open().execute("INSERT OR REPLACE INTO notes VALUES (?, ?, ?, ?)", row)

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

    def _guarded[A, R](self, step: Callable[[A], R], argument: A) -> R | None:
        try:
            return step(argument)
        except (sqlite3.Error, OSError, ValueError) as error:
            if not self._failing:
                logger.error("Reeve cannot use %s: %s. Traffic goes on.", self.path, error)
            self._failing = True
            return None
