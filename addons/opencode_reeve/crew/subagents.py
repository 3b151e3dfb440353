"""The state of each subagent, from traffic alone.

A subagent belongs to the gate that it last spoke to, and only that gate watches it. If that gate
dies, the subagent is an orphan until it, its parent or its opencode speaks to another.
"""

import logging
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cachetools import LRUCache

from ..config.fallback import Limits
from ..opencode.subagents import Dispatch
from ..state.backend import StoredSubagent, SubagentRecord
from ..state.store import Store
from ..state.subagents import State, Task, Work, milliseconds
from .slots import Slots
from .subagent_ledger import SubagentLedger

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
# A silent subagent may be in a long tool run, or waiting on the user. So it is never taken for dead,
# but it gives up its slot: soon if its client has gone, as when opencode was killed.
_QUIET_SECONDS = 900
_QUIET_SECONDS_IF_GONE = 20
_FORGOTTEN_SECONDS = 86_400
# Sweeps come several times a second. A longer gap means that the machine slept.
_SLEEP_SECONDS = 10


@dataclass(eq=False)
class Subagent:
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
    partial_output: str = ""  # of a response that was cut off
    runs_elsewhere: bool = False  # in another live gate

    @property
    def is_running(self) -> bool:
        return self.task.state == "running"


def checksum_of(prompt: str | None) -> int:
    return zlib.crc32((prompt or "").strip().encode(errors="replace"))


class Subagents:
    def __init__(self, ledger: SubagentLedger, store: Store, limits: Callable[[], Limits]) -> None:
        self.ledger = ledger
        self.slots = Slots(store, limits)
        self._limits = limits
        self._clock = store.clock
        self._awake_at = store.clock()
        self._running: dict[str, Subagent] = {}  # this gate's own
        self._orphans: dict[str, Subagent] = {}
        self._idle: LRUCache[str, Subagent] = LRUCache(_MAX_IDLE)  # ended, or another gate's
        self._roots: LRUCache[str, bool] = LRUCache(_MAX_ROOTS)
        store.on_subagent = self._changed_elsewhere

    def now(self) -> float:
        """The time. A sleep counts neither as a subagent's silence nor against its time limit."""
        now = self._clock()
        gap, self._awake_at = now - self._awake_at, now
        for subagent in list(self._running.values()) if gap > _SLEEP_SECONDS else ():
            subagent.last_seen += gap
            subagent.retry_due = subagent.retry_due and subagent.retry_due + gap
            subagent.work.began_at = subagent.work.began_at and subagent.work.began_at + gap
            self.save(subagent)
        return now

    def known(self, session: str) -> Subagent | None:
        return self._running.get(session) or self._orphans.get(session) or self._idle.get(session)

    def note_root(self, session: str) -> None:
        self._roots[session] = True

    async def find(self, session: str) -> Subagent | None:
        if (subagent := self.known(session)) or session in self._roots:
            return subagent
        stored = await self.ledger.find(session)
        if stored and self.known(session) is None:
            self._load(stored)
        return self.known(session)

    async def line_above(self, session: str) -> tuple[list[Subagent], str]:
        """The subagents from this session up, and the session at the top."""
        line: list[Subagent] = []
        while (subagent := await self.find(session)) and subagent not in line:
            line.append(subagent)
            session = subagent.task.parent or session
        return line, session

    def of_parent(self, parent: str) -> list[Subagent]:
        """Those in memory: all that run, and the last to end."""
        every = (*self._running.values(), *self._orphans.values(), *self._idle.values())
        return [subagent for subagent in every if subagent.task.parent == parent]

    def uncertain_of(self, parent: str) -> list[Subagent]:
        running = (*self._running.values(), *self._orphans.values())
        return [
            subagent
            for subagent in running
            if subagent.task.status_uncertain and subagent.task.parent == parent
        ]

    def adopt_orphans_of(self, run: str) -> None:
        """Their opencode has outlived its gate, and now speaks to this one."""
        for subagent in [subagent for subagent in self._orphans.values() if subagent.run == run]:
            self.save(subagent)

    def add(self, session: str, parent: str | None, dispatch: Dispatch) -> Subagent:
        task = Task(
            id=session,
            parent=parent,
            session=session,
            agent=dispatch.agent or None,
            description=dispatch.description[:200] or None,
            background=dispatch.background,
        )
        subagent = Subagent(task, Work(checksum_of(dispatch.prompt)), self.now())
        self.save(subagent)
        return subagent

    def revive(self, subagent: Subagent) -> None:
        """It has spoken again: opencode has retried, or its parent has given it more to do."""
        task = subagent.task
        if subagent.work.is_reported:
            subagent.work, subagent.unconfirmed, subagent.stalls = (
                Work(subagent.work.prompt_digest),
                Work(),
                0,
            )
            task.timed_out, task.repeating = False, None
        task.state, task.status_uncertain = "running", False
        task.reason = task.terminal_source = task.ended_at = None
        self.save(subagent)

    def end(self, subagent: Subagent, state: State, reason: str | None, source: str) -> None:
        if not subagent.is_running:
            return
        task = subagent.task
        task.state, task.reason, task.terminal_source = state, reason, source
        task.ended_at, task.timed_out = milliseconds(), reason == WALL_CLOCK
        task.status_uncertain = task.queued = False
        subagent.retry_due = None
        self.save(subagent)
        self.slots.free(task.id)
        if state in ("error", "stopped"):
            name = f"{task.agent or 'a subagent'} ({task.description or task.id})"
            logger.warning("Reeve: %s did not finish: %s", name, cause_of(task))

    def save(self, subagent: Subagent) -> None:
        """This makes the subagent this gate's own."""
        subagent.runs_elsewhere = False
        self._forget(subagent.task.id)
        (self._running if subagent.is_running else self._idle)[subagent.task.id] = subagent
        database = str(subagent.database) if subagent.database else None
        self.ledger.save(
            SubagentRecord(
                subagent.task,
                subagent.work,
                subagent.last_seen,
                subagent.run,
                database,
                subagent.fallback,
            )
        )

    def deadline_of(self, subagent: Subagent) -> float | None:
        seconds, began_at = self._limits().wall_clock_seconds, subagent.work.began_at
        return began_at + seconds if seconds and began_at else None

    def connection_closed(self, connection: str) -> None:
        for subagent in self._running.values():
            if subagent.connection == connection:
                subagent.connection = None

    def run_ended(self, run: str) -> None:
        self.adopt_orphans_of(run)
        for subagent in [subagent for subagent in self._running.values() if subagent.run == run]:
            self.end(subagent, "stopped", "opencode has exited", "process")

    def close(self) -> None:
        for subagent in list(self._running.values()):
            self.end(subagent, "stopped", _GATE_STOPPED, "process")

    def sweep(self) -> None:
        now = self.now()
        for subagent in list(self._orphans.values()):
            if now - subagent.last_seen > _FORGOTTEN_SECONDS:
                self.end(subagent, "reconciled", MISSING, "silence")
        for subagent in list(self._running.values()):
            quiet = 0 if subagent.open_requests else now - subagent.last_seen
            if not subagent.open_requests and now >= (self.deadline_of(subagent) or now + 1):
                self.end(subagent, "error", WALL_CLOCK, "limit")
            elif quiet and now >= (subagent.retry_due or now + 1):
                self.end(subagent, "error", subagent.failure, "traffic")
            elif quiet > _FORGOTTEN_SECONDS:
                self.end(subagent, "reconciled", MISSING, "silence")
            elif quiet > (_QUIET_SECONDS if subagent.connection else _QUIET_SECONDS_IF_GONE):
                self._mark_uncertain(subagent)

    def _mark_uncertain(self, subagent: Subagent) -> None:
        if not subagent.task.status_uncertain:
            subagent.task.status_uncertain, subagent.task.queued = True, False
            self.save(subagent)
            self.slots.free(subagent.task.id)

    def _changed_elsewhere(self, stored: StoredSubagent) -> None:
        session = stored.record.task.id
        subagent = self.known(session)
        if subagent and subagent.open_requests:
            return  # it speaks here, and is saved again when that is done
        self._forget(session)
        self._roots.pop(session, None)
        self.slots.free(session)
        if subagent or stored.owner == "nobody":
            self._load(stored)

    def _load(self, stored: StoredSubagent) -> None:
        record, owner = stored
        subagent = Subagent(record.task, record.work, record.last_seen)
        subagent.run, subagent.fallback = record.run, record.fallback
        subagent.database = Path(record.database) if record.database else None
        subagent.runs_elsewhere = subagent.is_running and owner == "another gate"
        if subagent.runs_elsewhere or not subagent.is_running:
            self._idle[subagent.task.id] = subagent
        else:
            (self._orphans if owner == "nobody" else self._running)[subagent.task.id] = subagent

    def _forget(self, session: str) -> None:
        for subagents in (self._running, self._orphans, self._idle):
            subagents.pop(session, None)


def cause_of(task: Task) -> str:
    return IN_WORDS.get(task.reason or "", task.reason) or task.state
