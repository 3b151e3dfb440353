"""Whether a gate is alive: it holds a lock on a file of its own.

The system frees the lock however the process ends, and keeps it through a sleep. A heartbeat
would lapse then, and a process id can be reused. SQLite's lock works on every platform.
"""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from ..config.files import make_private_dir


class Presence:
    """A file lock, by which other gates know that this one is alive."""

    def __init__(self, folder: Path, gate: str) -> None:
        self._folder = folder
        self._gate = gate
        self._lock: sqlite3.Connection | None = None

    @property
    def is_held(self) -> bool:
        return self._lock is not None and self._file(self._gate).exists()

    def hold(self) -> None:
        if self.is_held:
            return
        self.release()
        make_private_dir(self._folder)
        self._file(self._gate).touch(mode=0o600)
        lock = sqlite3.connect(self._file(self._gate), isolation_level=None)
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        self._lock = lock

    def release(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None
            self.remove(self._gate)

    def is_alive(self, gate: str) -> bool:
        address = f"{self._file(gate).absolute().as_uri()}?mode=ro"
        try:
            with closing(sqlite3.connect(address, uri=True, timeout=0)) as probe:
                probe.execute("PRAGMA schema_version")
        except sqlite3.Error:
            return self._file(gate).exists()
        return False

    def remove(self, gate: str) -> None:
        with suppress(OSError):
            self._file(gate).unlink()

    def _file(self, gate: str) -> Path:
        return self._folder / f"{gate}.lock"
