"""The state of each subagent, from traffic alone.

A child belongs to the gate that it last spoke to, and only that gate watches it. If that gate
dies, the child is an orphan until it, its parent or its opencode speaks to another.
"""

import logging
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cachetools import LRUCache

from ..config.fallback import Limits
from ..opencode.subagents import Dispatch
from ..state.backend import ChildRecord, StoredChild
from ..state.store import Store
from ..state.subagents import State, Task, Work, milliseconds
from .slots import Slots
from .subagent_ledger import ChildLedger

logger = logging.getLogger(__name__)

WALL_CLOCK = "wall_clock_timeout"
NO_RESULT = "stopped_without_terminal_result"
MISSING = "child_session_missing"
IN_WORDS = {
    WALL_CLOCK: "it ran past limits.wall_clock_seconds",
    NO_RESULT: "it ended without an answer",
    MISSING: "its session was not heard from again",
}

_GATE_STOPPED = "Reeve's gate was stopped"

_MAX_IDLE = 500
_MAX_ROOTS = 2000
# A silent child may be in a long tool run, or waiting on the user. So it is never taken for dead,
# but it gives up its slot: soon if its client has gone, as when opencode was killed.
_QUIET_SECONDS = 900
_QUIET_SECONDS_IF_GONE = 20
_FORGOTTEN_SECONDS = 86_400
# Sweeps come several times a second. A longer gap means that the machine slept.
_SLEEP_SECONDS = 10


@dataclass(eq=False)
class Child:
    task: Task
    work: Work
    last_seen: float
    unconfirmed: Work = field(default_factory=Work)  # from a request that may be sent again
    open_requests: int = 0
    connection: str | None = None  # None once the client has closed it
    run: str | None = None  # the opencode that it runs in, if its plugin has said
    database: Path | None = None  # that opencode's
    fallback: str | None = None  # a model for when the chain has failed too
    tried_fallback: bool = False
    failure: str | None = None  # of its last request
    retry_due: float | None = None
    stalls: int = 0
    partial_output: str = ""  # of a reply that was cut off
    runs_elsewhere: bool = False  # in another live gate

    @property
    def is_running(self) -> bool:
        return self.task.state == "running"


def checksum_of(prompt: str | None) -> int:
    return zlib.crc32((prompt or "").strip().encode(errors="replace"))


class Children:
    def __init__(self, ledger: ChildLedger, store: Store, limits: Callable[[], Limits]) -> None:
        self.ledger = ledger
        self.slots = Slots(store, limits)
        self._limits = limits
        self._clock = store.clock
        self._awake_at = store.clock()
        self._running: dict[str, Child] = {}  # this gate's own
        self._orphans: dict[str, Child] = {}
        self._idle: LRUCache[str, Child] = LRUCache(_MAX_IDLE)  # ended, or another gate's
        self._roots: LRUCache[str, bool] = LRUCache(_MAX_ROOTS)
        store.on_child = self._changed_elsewhere

    def now(self) -> float:
        """The time. A sleep counts neither as a child's silence nor against its time limit."""
        now = self._clock()
        gap, self._awake_at = now - self._awake_at, now
        for child in list(self._running.values()) if gap > _SLEEP_SECONDS else ():
            child.last_seen += gap
            child.retry_due = child.retry_due and child.retry_due + gap
            child.work.began_at = child.work.began_at and child.work.began_at + gap
            self.save(child)
        return now

    def known(self, session: str) -> Child | None:
        return self._running.get(session) or self._orphans.get(session) or self._idle.get(session)

    def note_root(self, session: str) -> None:
        self._roots[session] = True

    async def find(self, session: str) -> Child | None:
        if (child := self.known(session)) or session in self._roots:
            return child
        stored = await self.ledger.find(session)
        if stored and self.known(session) is None:
            self._load(stored)
        return self.known(session)

    async def line_above(self, session: str) -> tuple[list[Child], str]:
        """The children from this session up, and the session at the top."""
        line: list[Child] = []
        while (child := await self.find(session)) and child not in line:
            line.append(child)
            session = child.task.parent or session
        return line, session

    def of_parent(self, parent: str) -> list[Child]:
        """Those in memory: all that run, and the last to end."""
        every = (*self._running.values(), *self._orphans.values(), *self._idle.values())
        return [child for child in every if child.task.parent == parent]

    def uncertain_of(self, parent: str) -> list[Child]:
        running = (*self._running.values(), *self._orphans.values())
        return [
            child
            for child in running
            if child.task.status_uncertain and child.task.parent == parent
        ]

    def adopt_orphans_of(self, run: str) -> None:
        """Their opencode has outlived its gate, and now speaks to this one."""
        for child in [child for child in self._orphans.values() if child.run == run]:
            self.save(child)

    def add(self, session: str, parent: str | None, dispatch: Dispatch) -> Child:
        task = Task(
            id=session,
            parent=parent,
            session=session,
            agent=dispatch.agent or None,
            description=dispatch.description[:200] or None,
            background=dispatch.background,
        )
        child = Child(task, Work(checksum_of(dispatch.prompt)), self.now())
        self.save(child)
        return child

    def revive(self, child: Child) -> None:
        """It has spoken again: opencode has retried, or its parent has given it more to do."""
        task = child.task
        if child.work.is_reported:
            child.work, child.unconfirmed, child.stalls = Work(child.work.prompt_digest), Work(), 0
            task.timed_out, task.repeating = False, None
        task.state, task.status_uncertain = "running", False
        task.reason = task.terminal_source = task.ended_at = None
        self.save(child)

    def end(self, child: Child, state: State, reason: str | None, source: str) -> None:
        if not child.is_running:
            return
        task = child.task
        task.state, task.reason, task.terminal_source = state, reason, source
        task.ended_at, task.timed_out = milliseconds(), reason == WALL_CLOCK
        task.status_uncertain = task.queued = False
        child.retry_due = None
        self.save(child)
        self.slots.free(task.id)
        if state in ("error", "stopped"):
            name = f"{task.agent or 'a subagent'} ({task.description or task.id})"
            logger.warning("Reeve: %s did not finish: %s", name, cause_of(task))

    def save(self, child: Child) -> None:
        """This makes the child this gate's own."""
        child.runs_elsewhere = False
        self._forget(child.task.id)
        (self._running if child.is_running else self._idle)[child.task.id] = child
        database = str(child.database) if child.database else None
        self.ledger.save(
            ChildRecord(
                child.task, child.work, child.last_seen, child.run, database, child.fallback
            )
        )

    def deadline_of(self, child: Child) -> float | None:
        seconds, began_at = self._limits().wall_clock_seconds, child.work.began_at
        return began_at + seconds if seconds and began_at else None

    def connection_closed(self, connection: str) -> None:
        for child in self._running.values():
            if child.connection == connection:
                child.connection = None

    def run_ended(self, run: str) -> None:
        self.adopt_orphans_of(run)
        for child in [child for child in self._running.values() if child.run == run]:
            self.end(child, "stopped", "opencode has exited", "process")

    def close(self) -> None:
        for child in list(self._running.values()):
            self.end(child, "stopped", _GATE_STOPPED, "process")

    def sweep(self) -> None:
        now = self.now()
        for child in list(self._orphans.values()):
            if now - child.last_seen > _FORGOTTEN_SECONDS:
                self.end(child, "reconciled", MISSING, "silence")
        for child in list(self._running.values()):
            quiet = 0 if child.open_requests else now - child.last_seen
            if not child.open_requests and now >= (self.deadline_of(child) or now + 1):
                self.end(child, "error", WALL_CLOCK, "limit")
            elif quiet and now >= (child.retry_due or now + 1):
                self.end(child, "error", child.failure, "traffic")
            elif quiet > _FORGOTTEN_SECONDS:
                self.end(child, "reconciled", MISSING, "silence")
            elif quiet > (_QUIET_SECONDS if child.connection else _QUIET_SECONDS_IF_GONE):
                self._mark_uncertain(child)

    def _mark_uncertain(self, child: Child) -> None:
        if not child.task.status_uncertain:
            child.task.status_uncertain, child.task.queued = True, False
            self.save(child)
            self.slots.free(child.task.id)

    def _changed_elsewhere(self, stored: StoredChild) -> None:
        session = stored.record.task.id
        child = self.known(session)
        if child and child.open_requests:
            return  # it speaks here, and is saved again when that is done
        self._forget(session)
        self._roots.pop(session, None)
        self.slots.free(session)
        if child or stored.owner == "nobody":
            self._load(stored)

    def _load(self, stored: StoredChild) -> None:
        record, owner = stored
        child = Child(record.task, record.work, record.last_seen)
        child.run, child.fallback = record.run, record.fallback
        child.database = Path(record.database) if record.database else None
        child.runs_elsewhere = child.is_running and owner == "another gate"
        if child.runs_elsewhere or not child.is_running:
            self._idle[child.task.id] = child
        else:
            (self._orphans if owner == "nobody" else self._running)[child.task.id] = child

    def _forget(self, session: str) -> None:
        for children in (self._running, self._orphans, self._idle):
            children.pop(session, None)


def cause_of(task: Task) -> str:
    return IN_WORDS.get(task.reason or "", task.reason) or task.state
