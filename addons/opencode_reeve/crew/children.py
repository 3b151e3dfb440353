"""The state of each subagent, from traffic alone."""

import logging
import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from cachetools import LRUCache

from ..config.fallback import Limits
from ..ledger.children import ChildLedger, State, Task, Work, milliseconds
from ..opencode.subagents import Dispatch
from .slots import Slots

logger = logging.getLogger(__name__)

WALL_CLOCK = "wall_clock_timeout"
NO_RESULT = "stopped_without_terminal_result"
MISSING = "child_session_missing"
IN_WORDS = {
    WALL_CLOCK: "it ran past limits.wall_clock_seconds",
    NO_RESULT: "it ended without an answer",
    MISSING: "its session was not heard from again",
}

_MAX_ENDED = 500
_MAX_ROOTS = 2000
# A silent child may be in a long tool run, or waiting on the user. So it is never taken for dead,
# but it gives up its slot: soon if its client has gone, as when opencode was killed.
_QUIET_SECONDS = 900
_QUIET_SECONDS_IF_GONE = 20
_FORGOTTEN_SECONDS = 86_400


@dataclass(eq=False)
class Child:
    task: Task
    work: Work
    unconfirmed: Work = field(default_factory=Work)  # from a request that may be sent again
    open_requests: int = 0
    heard_at: float = field(default_factory=time.time)
    connection: str | None = None  # None once the client has closed it
    launch: str | None = None  # the opencode that it runs in, if its plugin has said
    database: Path | None = None  # that opencode's
    fallback: str | None = None  # a model for when the chain has failed too
    tried_fallback: bool = False
    failure: str | None = None  # of its last request
    retry_due: float | None = None
    stalls: int = 0
    last_words: str = ""  # of a reply that was cut off

    @property
    def is_running(self) -> bool:
        return self.task.state == "running"


def digest_of(prompt: str | None) -> int:
    return zlib.crc32((prompt or "").strip().encode(errors="replace"))


class Children:
    def __init__(self, ledger: ChildLedger, limits: Callable[[], Limits]) -> None:
        self.ledger = ledger
        self.slots = Slots(limits)
        self._limits = limits
        self._running: dict[str, Child] = {}
        self._ended: LRUCache[str, Child] = LRUCache(_MAX_ENDED)
        self._roots: LRUCache[str, bool] = LRUCache(_MAX_ROOTS)

    async def open(self) -> None:
        await self.ledger.open()
        for task, work in await self.ledger.where("state = 'running'"):
            if task.id not in self._running and task.id not in self._ended:
                task.status_uncertain, task.queued = True, False
                self.save(Child(task, work))

    def known(self, session: str) -> Child | None:
        return self._running.get(session) or self._ended.get(session)

    def note_root(self, session: str) -> None:
        self._roots[session] = True

    async def find(self, session: str) -> Child | None:
        if (child := self.known(session)) or session in self._roots:
            return child
        found = await self.ledger.where("id = ?", session)
        if found and self.known(session) is None:
            self._file(Child(*found[0]))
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
        every = (*self._running.values(), *self._ended.values())
        return [child for child in every if child.task.parent == parent]

    def uncertain_of(self, parent: str) -> list[Child]:
        running = self._running.values()
        return [it for it in running if it.task.status_uncertain and it.task.parent == parent]

    def add(self, session: str, parent: str | None, dispatch: Dispatch) -> Child:
        task = Task(
            id=session,
            parent=parent,
            session=session,
            agent=dispatch.agent or None,
            description=dispatch.description[:200] or None,
            background=dispatch.background,
        )
        child = Child(task, Work(digest_of(dispatch.prompt)))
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
        self._file(child)
        self.ledger.save(child.task, child.work)

    def deadline_of(self, child: Child) -> float | None:
        seconds, began_at = self._limits().wall_clock_seconds, child.work.began_at
        return began_at + seconds if seconds and began_at else None

    def connection_closed(self, connection: str) -> None:
        for child in self._running.values():
            if child.connection == connection:
                child.connection = None

    def launch_ended(self, launch: str) -> None:
        for child in [it for it in self._running.values() if it.launch == launch]:
            self.end(child, "stopped", "opencode has exited", "process")

    def sweep(self) -> None:
        now = time.time()
        for child in list(self._running.values()):
            quiet = 0 if child.open_requests else now - child.heard_at
            if not child.open_requests and now >= (self.deadline_of(child) or now + 1):
                self.end(child, "error", WALL_CLOCK, "limit")
            elif quiet and now >= (child.retry_due or now + 1):
                self.end(child, "error", child.failure, "traffic")
            elif quiet > _FORGOTTEN_SECONDS:
                self.end(child, "reconciled", MISSING, "silence")
            elif quiet > (_QUIET_SECONDS if child.connection else _QUIET_SECONDS_IF_GONE):
                self._doubt(child)
        self.slots.admit()  # the limits may have changed

    def _doubt(self, child: Child) -> None:
        if not child.task.status_uncertain:
            child.task.status_uncertain, child.task.queued = True, False
            self.save(child)
            self.slots.free(child.task.id)

    def _file(self, child: Child) -> None:
        name = child.task.id
        (self._ended if child.is_running else self._running).pop(name, None)
        (self._running if child.is_running else self._ended)[name] = child


def cause_of(task: Task) -> str:
    return IN_WORDS.get(task.reason or "", task.reason) or task.state
