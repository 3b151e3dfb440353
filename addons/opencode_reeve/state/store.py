"""Shared state, for code on the event loop.

Writes are queued for one thread, so a read follows every earlier write. Notes and cooldowns are
read from memory, which `catch_up` keeps current.
"""

import asyncio
import logging
import os
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec
from cachetools import LRUCache

from ..jsonio import Json, dumps
from .backend import DAY_SECONDS, Backend, Changes, Cooldown, GateInfo, OpenRequest, StoredSubagent
from .database import Database
from .notes import Note
from .table import SharedTable

logger = logging.getLogger(__name__)

SYNC_SECONDS = 0.25
_FRESH_SECONDS = 1
_MAX_SESSIONS = 1024


class SessionState:
    """The stored notes on one session, read from memory."""

    def __init__(self, name: str, notes: Json, store: "Store") -> None:
        self.notes = notes
        self.used_at = 0.0  # as the store has it
        self._name = name
        self._store = store

    def get[T](self, note: Note[T], name: str = "") -> T | None:
        value = self.notes.get(note.key(name))
        return None if value is None else msgspec.convert(value, note.value_type)

    def put[T](self, note: Note[T], value: T, name: str = "") -> None:
        key, plain = note.key(name), msgspec.to_builtins(value)
        if self.notes.get(key) != plain:
            self.notes[key], self.used_at = plain, self._store.clock()
            written = self._name, key, dumps(plain), note.days, self.used_at
            self._store.change(lambda backend: backend.put_note(*written))


class Store:
    """One gate's access to what all gates of a home share."""

    def __init__(
        self, home: Path, command: str = "mitmdump", clock: Callable[[], float] = time.time
    ) -> None:
        self.path = home / "state.db"
        self.clock = clock
        self.gate = GateInfo(secrets.token_hex(6), command, os.getpid(), clock(), _directory())
        self.created = 0.0  # when the backend began to count spend; known after `catch_up`
        self.cooldowns = SharedTable[Cooldown](self._put_cooldown)
        self.on_subagent: Callable[[StoredSubagent], None] = lambda changed_elsewhere: None
        self._database = Database(self.path, self.gate, clock)
        self._worker = ThreadPoolExecutor(1, "reeve store")
        self._sessions: LRUCache[str, SessionState] = LRUCache(_MAX_SESSIONS)
        self._alone_at: float | None = None  # when this was last seen to be the only gate
        self._has_other_gates, self._mark = True, object()

    @property
    def problem(self) -> str | None:
        """For the user. A fault at the start is known after `catch_up`."""
        return self._database.problem

    @property
    def is_shared(self) -> bool:
        return self._database.is_shared

    @property
    def mark_while_alone(self) -> object | None:
        """None unless this is the only gate. It stays the same until another one has written."""
        is_alone = self._alone_at and abs(self.clock() - self._alone_at) <= _FRESH_SECONDS
        return self._mark if is_alone else None

    async def session(self, name: str) -> SessionState:
        state, now = self._sessions.get(name), self.clock()
        if state is None or (state.notes and now - state.used_at > 2 * DAY_SECONDS):
            # After a long pause its notes may have expired, and all gates must agree on that.
            self._sessions.pop(name, None)
            state = await self._read(
                lambda backend: backend.notes(name),
                lambda notes: self._sessions.setdefault(name, SessionState(name, notes, self)),
            )
        if state.notes and now - state.used_at > DAY_SECONDS / 2:
            state.used_at = now
            self.change(lambda backend: backend.mark_used(name, now))
        return state

    async def run[R](self, step: Callable[[Backend], R]) -> R:
        return await asyncio.wrap_future(self._worker.submit(self._database.run, step))

    def change(self, step: Callable[[Backend], object]) -> None:
        """`step` runs later, on another thread, so it must hold nothing that may be edited."""

        def run() -> None:
            try:
                self._database.change(step)
            except Exception:
                logger.exception("Reeve could not store a change to its state")

        with suppress(RuntimeError):  # the process is ending
            self._worker.submit(run)

    async def catch_up(self) -> None:
        """Take in what other gates have changed. With no other gate, this does not wait."""
        if self.mark_while_alone is None:
            await self._take_changes()

    async def sync(self, requests: list[OpenRequest]) -> bool:
        """The upkeep for every SYNC_SECONDS. True if it found that a gate had died."""

        def upkeep(backend: Backend) -> bool:
            backend.publish(requests)
            backend.expire(self.clock())
            return backend.remove_dead_gates()

        self._worker.submit(self._database.check)
        has_died = await self.run(upkeep)
        await self._take_changes()
        return has_died

    def close(self) -> None:
        """Write what is left. Blocks until then."""
        with suppress(RuntimeError):  # closed already
            self._worker.submit(self._database.close)
        self._worker.shutdown()

    def _put_cooldown(self, scope: str, cooldown: Cooldown | None) -> None:
        self.change(lambda backend: backend.put_cooldown(scope, cooldown))

    async def _take_changes(self) -> None:
        cooldown_edits, now = self.cooldowns.edits, self.clock()

        def adopt(changes: Changes | None) -> None:
            if changes:
                self.created, self._has_other_gates = changes.created, changes.has_other_gates
                self._mark = object()
                self.cooldowns.adopt(changes.cooldowns, cooldown_edits)
                for name, key, value in changes.notes:
                    if state := self._sessions.get(name):
                        state.notes[key] = value
                for subagent in changes.subagents:
                    self.on_subagent(subagent)
            self._alone_at = None if self._has_other_gates else now

        await self._read(lambda backend: backend.changes(), adopt)

    async def _read[T, R](self, step: Callable[[Backend], T], adopt: Callable[[T], R]) -> R:
        """Results are adopted in the order of their reads, even if the caller is cancelled."""
        read = asyncio.wrap_future(self._worker.submit(self._database.run, step))
        adopted: list[R] = []

        def on_done(_: object) -> None:
            if read.exception() is None:
                adopted.append(adopt(read.result()))

        read.add_done_callback(on_done)
        await asyncio.shield(read)
        return adopted[0]


def _directory() -> str:
    try:
        return str(Path.cwd())
    except OSError:  # it has been deleted
        return ""
