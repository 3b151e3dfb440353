"""The state of each subagent, from traffic alone.

A subagent belongs to the gate that got its last request, and only that gate watches it. If that
gate dies, it is an orphan until another gets a request from it, its parent or its opencode.
"""

import logging
import zlib
from collections.abc import Callable

from cachetools import LRUCache
from msgspec import field
from msgspec.structs import astuple

from ..config.fallback import Limits
from ..ledger.row import Row
from ..opencode.subagents import Dispatch
from ..state.backend import StoredSubagent
from ..state.store import Store
from ..state.subagents import SubagentRecord, Task, Work, milliseconds
from . import transitions
from .slots import Slots
from .subagent_ledger import SubagentLedger
from .transitions import Transition, cause_of

logger = logging.getLogger(__name__)

MOST_STALLS = 2  # in a row, after which a subagent is stopped

_MAX_IDLE = 500
_MAX_ROOTS = 2000
# A silent subagent may be in a long tool run, or waiting on the user, so it is not presumed dead.
# But it gives up its slot, and soon if its client has gone, as when opencode was killed.
_QUIET_SECONDS = 900
_QUIET_SECONDS_IF_GONE = 20
_FORGOTTEN_SECONDS = 86_400
# Sweeps come several times a second. A longer gap means that the machine slept.
_SLEEP_SECONDS = 10


class Subagent(SubagentRecord, eq=False):
    """The stored record, and what only the gate that watches it knows."""

    unconfirmed: Work = field(default_factory=Work)  # from a request that may be sent again
    open_requests: int = 0
    connection: str | None = None  # None once the client has closed it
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
    """The subagents that this gate knows of."""

    def __init__(self, ledger: SubagentLedger, store: Store, limits: Callable[[], Limits]) -> None:
        self.ledger = ledger
        self.slots = Slots(store, limits)
        self._limits = limits
        self._store = store
        self._awake_at = store.clock()
        self._running: dict[str, Subagent] = {}  # this gate's own
        self._orphans: dict[str, Subagent] = {}
        self._idle: LRUCache[str, Subagent] = LRUCache(_MAX_IDLE)  # ended, or another gate's
        self._roots: LRUCache[str, bool] = LRUCache(_MAX_ROOTS)
        store.on_subagent = self._changed_elsewhere

    def now(self) -> float:
        """The time. The machine's sleep counts neither as silence nor against a time limit."""
        now = self._store.clock()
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
        stored = await self._store.run(lambda backend: backend.subagent(session))
        if stored and self.known(session) is None:
            self._load(stored)
        return self.known(session)

    async def lineage(self, session: str) -> tuple[list[Subagent], str]:
        """The subagents from this session up, and the session at the top."""
        found: list[Subagent] = []
        while (subagent := await self.find(session)) and subagent not in found:
            found.append(subagent)
            session = subagent.task.parent or session
        return found, session

    def of_parent(self, parent: str) -> list[Subagent]:
        """Those in memory: all that run, and the last to end."""
        every = (*self._running.values(), *self._orphans.values(), *self._idle.values())
        return [subagent for subagent in every if subagent.task.parent == parent]

    def uncertain(self) -> list[Subagent]:
        running = (*self._running.values(), *self._orphans.values())
        return [subagent for subagent in running if subagent.task.status_uncertain]

    def adopt_orphans_of(self, run: str) -> None:
        """Their opencode has outlived its gate, and now uses this one."""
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

    def mark_running(self, subagent: Subagent) -> None:
        """It has sent another request: a retry, or more work from its parent."""
        task = subagent.task
        if subagent.work.is_reported:
            subagent.work, subagent.unconfirmed = Work(subagent.work.prompt_checksum), Work()
            subagent.stalls, task.timed_out, task.repeating = 0, False, None
        task.state, task.status_uncertain = "running", False
        task.reason = task.terminal_source = task.ended_at = None
        self.save(subagent)

    def end(self, subagent: Subagent, transition: Transition, reason: str | None = None) -> None:
        task = subagent.task
        if task.state not in transition.before:
            return
        task.state, task.terminal_source = transition.after, transition.source
        task.reason, task.ended_at = reason or transition.reason, milliseconds()
        task.timed_out = transition is transitions.TIMED_OUT
        task.status_uncertain = task.queued = False
        subagent.retry_due = None
        self.save(subagent)
        self.slots.free(task.id)
        if task.state in ("error", "stopped"):
            name = f"{task.agent or 'a subagent'} ({task.description or task.id})"
            logger.warning("Reeve: %s did not finish: %s", name, cause_of(task))

    def save(self, subagent: Subagent) -> None:
        """This makes the subagent this gate's own."""
        subagent.runs_elsewhere = False
        self._forget(subagent.task.id)
        (self._running if subagent.is_running else self._idle)[subagent.task.id] = subagent
        self.ledger.save(subagent)

    def add_cost(self, row: Row, sessions: list[str]) -> None:
        if row.tokens is None:
            return
        for subagent in filter(None, map(self.known, sessions)):
            subagent.task.tokens += row.tokens
            if row.cost_usd is not None:
                subagent.task.cost_usd = round((subagent.task.cost_usd or 0) + row.cost_usd, 10)
            self.save(subagent)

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
            self.end(subagent, transitions.OPENCODE_EXITED)

    def close(self) -> None:
        for subagent in list(self._running.values()):
            self.end(subagent, transitions.GATE_STOPPED)

    def sweep(self) -> None:
        now = self.now()
        for subagent in list(self._orphans.values()):
            if now - subagent.last_seen > _FORGOTTEN_SECONDS:
                self.end(subagent, transitions.WENT_SILENT)
        for subagent in list(self._running.values()):
            quiet = 0 if subagent.open_requests else now - subagent.last_seen
            if not subagent.open_requests and now >= (self.deadline_of(subagent) or now + 1):
                self.end(subagent, transitions.TIMED_OUT)
            elif quiet and now >= (subagent.retry_due or now + 1):
                self.end(subagent, transitions.FAILED, subagent.failure)
            elif quiet > _FORGOTTEN_SECONDS:
                self.end(subagent, transitions.WENT_SILENT)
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
            return  # it has a request open here, and is saved again when that is done
        self._forget(session)
        self._roots.pop(session, None)
        self.slots.free(session)
        if subagent or stored.owner == "nobody":
            self._load(stored)

    def _load(self, stored: StoredSubagent) -> None:
        subagent, owner = Subagent(*astuple(stored.record)), stored.owner
        subagent.runs_elsewhere = subagent.is_running and owner == "another gate"
        if subagent.runs_elsewhere or not subagent.is_running:
            self._idle[subagent.task.id] = subagent
        else:
            (self._orphans if owner == "nobody" else self._running)[subagent.task.id] = subagent

    def _forget(self, session: str) -> None:
        for subagents in (self._running, self._orphans, self._idle):
            subagents.pop(session, None)
