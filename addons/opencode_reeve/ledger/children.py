"""The ledger of subagents. state.db holds it, and ledger.json is a view of the newest."""

import asyncio
import logging
import time
from collections import Counter
from pathlib import Path
from typing import Literal, get_args

import msgspec
from msgspec import Struct, field

from .. import VERSION
from ..config.files import write_private
from ..dialects.jsonio import Json, dumps, loads
from .row import Tokens, now
from .store import Store

logger = logging.getLogger(__name__)

type State = Literal["running", "completed", "error", "stopped", "cancelled", "reconciled"]

MAX_IN_VIEW = 1000
_STATES = get_args(State.__value__)
# Of the REEVE plugin's file, whose readers take a null for each.
_OTHER_SECTIONS = (
    "agentTable",
    "roster",
    "gate",
    "models",
    "free",
    "registered",
    "endpoint",
    "stats",
)


def milliseconds() -> int:
    return round(time.time() * 1000)


class Task(Struct, rename="camel", kw_only=True):
    id: str = field(name="taskID")
    parent: str | None = field(default=None, name="parentSessionID")
    session: str | None = field(default=None, name="childSessionID")
    agent: str | None = None
    description: str | None = None
    background: bool = False
    state: State = "running"
    reason: str | None = None
    terminal_source: str | None = None
    timed_out: bool = False
    status_uncertain: bool = False
    started_at: int = field(default_factory=milliseconds)
    ended_at: int | None = None
    mcp_task: str | None = field(default=None, name="mcpTaskID")
    queued: bool = False
    repeating: str | None = None  # the tool that it calls again and again, to the same result
    models: list[str] = []
    # These two cover its own subagents too.
    tokens: Tokens = field(default_factory=lambda: Tokens(0, 0, 0, 0, 0))
    cost_usd: float | None = None


class Command(Struct, array_like=True):
    text: str
    ending: str | None
    last_line: str
    session: str


class Work(Struct):
    """What a child did since it was last dispatched. It holds prompt text, so no view shows it."""

    prompt_digest: int = 0
    files: list[str] = []
    commands: list[Command] = []
    commands_left_out: int = 0
    began_at: float | None = None  # when it left the queue
    is_reported: bool = False


class ChildLedger:
    def __init__(self, home: Path, store: Store) -> None:
        self.path = home / "ledger.json"
        self._store = store
        self._is_stale = False
        self._is_failing = False

    def save(self, task: Task, work: Work, *, replace: bool = True) -> None:
        task_text, work_text = (dumps(msgspec.to_builtins(it)) for it in (task, work))
        statement = (
            f"INSERT OR {'REPLACE' if replace else 'IGNORE'} INTO children VALUES (?,?,?,?,?,?)"
        )
        self._store.change(
            statement, task.id, task.parent, task.started_at, task.state, task_text, work_text
        )
        self._is_stale = True

    async def where(self, condition: str, *values: object) -> list[tuple[Task, Work]]:
        query = f"SELECT task, work FROM children WHERE {condition} ORDER BY started DESC LIMIT ?"
        rows = await self._store.select(query, *values, MAX_IN_VIEW)
        return [
            (msgspec.convert(loads(task), Task), msgspec.convert(loads(work), Work))
            for task, work in rows
        ]

    async def open(self) -> None:
        """Take over the tasks of a view that the REEVE plugin wrote, and rebuild a broken one."""
        for task in await asyncio.to_thread(self._read_view):
            self.save(task, Work(), replace=False)
        self._is_stale |= bool(await self._store.select("SELECT 1 FROM children LIMIT 1"))

    async def write_view(self) -> None:
        if not self._is_stale:
            return
        self._is_stale = False
        query = "SELECT state, task FROM children ORDER BY started DESC, rowid DESC LIMIT ?"
        rows = await self._store.select(query, MAX_IN_VIEW)
        try:
            if rows:  # with none, state.db has failed
                await asyncio.to_thread(lambda: write_private(self.path, dumps(_view(rows))))
            self._is_failing = False
        except OSError as error:
            if not self._is_failing:
                logger.error("Reeve cannot write %s: %s", self.path, error.strerror)
            self._is_failing = self._is_stale = True

    def _read_view(self) -> list[Task]:
        try:
            return msgspec.convert(
                loads(self.path.read_text(encoding="utf-8-sig"))["tasks"] or [], list[Task]
            )
        except OSError:
            return []
        except (ValueError, LookupError, TypeError):
            kept = self.path.replace(self.path.with_name(f"ledger.broken-{milliseconds()}.json"))
            logger.warning(
                "Reeve rebuilds %s, which was broken. That file is now %s", self.path, kept
            )
            return []


def _view(rows: list[tuple[str, bytes]]) -> Json:
    counts = Counter(state for state, _ in rows)
    return {
        "generatedAt": now(),
        "plugin": "reeve",
        "version": VERSION,
        **dict.fromkeys(_OTHER_SECTIONS),
        "counts": {"total": len(rows)} | {state: counts[state] for state in _STATES},
        "tasks": [msgspec.Raw(task) for _, task in rows],
    }
