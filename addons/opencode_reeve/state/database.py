"""state.db as a file, and what happens when it fails. All of this blocks.

A corrupt file is set aside. For any other failure the gate goes on with a copy in memory, and
makes its changes again in the file once that works.
"""

import logging
import sqlite3
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from ..config.files import for_owner, make_private_dir
from .backend import Backend, GateInfo
from .presence import Presence
from .schema import migrate
from .sqlite import SqliteBackend

logger = logging.getLogger(__name__)

# A write takes well under a millisecond. A longer lock is that of a suspended process.
BUSY_SECONDS = 5.0
RETRY_SECONDS = 5
_MAX_BACKLOG = 50_000
_FAILURES = (sqlite3.DatabaseError, OSError)
_CALLERS_FAULTS = (sqlite3.ProgrammingError, sqlite3.IntegrityError, sqlite3.DataError)
_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


class Database:
    """Runs steps on state.db, or on a copy in memory while the file fails."""

    def __init__(self, path: Path, gate: GateInfo, clock: Callable[[], float]) -> None:
        self._path = path
        self._gate = gate
        self._clock = clock
        self._presence = Presence(path.with_name("gates"), gate.id)
        self._file: SqliteBackend | None = None
        self._inode: int | None = None
        self._memory: SqliteBackend | None = None
        self._backlog = deque[Callable[[Backend], object]](maxlen=_MAX_BACKLOG)
        self._counts_from = gate.started  # if a database has to be created
        self._retry_at = 0.0
        self._failure: str | None = None
        self._corruption: str | None = None

    @property
    def problem(self) -> str | None:
        return self._failure or self._corruption

    @property
    def is_shared(self) -> bool:
        return self._memory is None

    def run[R](self, step: Callable[[Backend], R]) -> R:
        for is_last_try in (False, True):
            if self._memory:
                break
            try:
                return step(self._file or self._open(BUSY_SECONDS))
            except _CALLERS_FAULTS:
                raise
            except _FAILURES as error:
                if is_last_try or not self._set_aside(error):
                    self._go_on_in_memory(error)
        assert self._memory
        return step(self._memory)

    def change(self, step: Callable[[Backend], object]) -> None:
        self.run(step)
        if self._memory:
            self._backlog.append(step)

    def check(self) -> None:
        """Follow a file that has been replaced, and go back to one that works again."""
        if self._file and (_inode_of(self._path) != self._inode or not self._presence.is_held):
            self._close_file()
        if self._memory and abs(self._clock() - self._retry_at) >= RETRY_SECONDS:
            self._retry()

    def close(self) -> None:
        if self._memory:
            self._retry()
        if self._memory:
            self._memory.db.close()
        elif self._file:
            with suppress(*_FAILURES):  # else the next gate clears up
                self._file.leave()
        self._close_file()
        self._presence.release()

    def _open(self, busy_seconds: float) -> SqliteBackend:
        make_private_dir(self._path.parent)
        self._presence.hold()
        # Never opened if it exists: closing it would drop this process's locks on it.
        with suppress(FileExistsError), open(self._path, "xb", opener=for_owner):
            pass
        self._inode = _inode_of(self._path)
        with ExitStack() as undo:
            db = sqlite3.connect(self._path, timeout=busy_seconds, isolation_level=None)
            undo.callback(db.close)
            _use_wal(db, busy_seconds)
            migrate(db, self._counts_from)
            file = SqliteBackend(db, self._gate, self._presence)
            file.join()
            undo.pop_all()
        self._file = file
        return file

    def _close_file(self) -> None:
        if self._file:
            self._file.db.close()
            self._file = None
            if self._memory is None:
                self._counts_from = self._clock()

    def _set_aside(self, error: Exception) -> bool:
        if _code_of(error) not in _CORRUPT:
            return False
        self._close_file()
        kept = self._path.with_name(f"state.broken-{self._inode}.db")
        try:
            # Another gate may have found it first. Only one can make this name.
            if _inode_of(self._path) == self._inode:
                kept.touch(mode=0o600, exist_ok=False)
                _move(self._path, kept)
        except FileExistsError:
            pass
        except OSError:
            with suppress(OSError):
                kept.unlink()
            return False
        self._corruption = (
            f"{self._path} was corrupt ({error}), so Reeve started a new one. Earlier sessions "
            f"have lost their digests and their spend. The old file is now {kept}"
        )
        logger.warning("Reeve: %s", self._corruption)
        return True

    def _go_on_in_memory(self, error: Exception) -> None:
        cause = getattr(error, "strerror", None) or error
        self._failure = (
            f"Reeve cannot use {self._path}: {cause}. Digests, cooldowns, budgets and subagents "
            "are kept in memory, and not shared with other gates."
        )
        logger.warning("%s", self._failure)
        memory = SqliteBackend(_copy_of(self._path, self._counts_from), self._gate, self._presence)
        memory.drop_claims_of_others()
        memory.join()
        self._memory, self._retry_at = memory, self._clock()

    def _retry(self) -> None:
        self._retry_at = self._clock()
        try:
            # Requests wait behind this, so it does not wait for a lock.
            file = self._file or self._open(0)
            file.db.execute("PRAGMA busy_timeout = 0")
            file.join()
            file.db.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000:.0f}")
            while self._backlog:
                self._backlog[0](file)
                self._backlog.popleft()
        except _FAILURES as error:
            self._set_aside(error)
            return
        assert self._memory
        self._memory.db.close()
        self._memory = self._failure = None
        logger.info("Reeve uses %s again", self._path)


def _use_wal(db: sqlite3.Connection, busy_seconds: float) -> None:
    """SQLite does not wait for the lock that this takes on a new file."""
    give_up_at = time.monotonic() + busy_seconds
    while True:
        try:
            db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
            return
        except sqlite3.OperationalError as error:
            if _code_of(error) != sqlite3.SQLITE_BUSY or time.monotonic() >= give_up_at:
                raise
            time.sleep(0.005)


def _copy_of(path: Path, now: float) -> sqlite3.Connection:
    """In memory, and empty if the file cannot be read."""
    # Where no side file can be made, SQLite reads a WAL database only as immutable.
    for mode in ("mode=ro", "immutable=1&mode=ro"):
        copy = sqlite3.connect(":memory:", isolation_level=None)
        address = f"{path.absolute().as_uri()}?{mode}"
        with suppress(*_FAILURES), closing(sqlite3.connect(address, timeout=0, uri=True)) as file:
            file.executescript("BEGIN; PRAGMA schema_version")  # `backup` would wait for ever
            file.backup(copy)
            if copy.execute("PRAGMA quick_check").fetchall() == [("ok",)]:
                migrate(copy, now)
                return copy
        copy.close()
    copy = sqlite3.connect(":memory:", isolation_level=None)
    migrate(copy, now)
    return copy


def _move(path: Path, to: Path) -> None:
    # The side files go first, since a new database must not find them.
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").replace(f"{to}{suffix}")


def _inode_of(path: Path) -> int | None:
    try:
        return path.stat().st_ino
    except OSError:
        return None


def _code_of(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
