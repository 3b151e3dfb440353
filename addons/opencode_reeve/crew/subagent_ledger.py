"""The ledger of subagents. The store holds it, and ledger.json is a view of the newest."""

import asyncio
import logging
from collections import Counter
from pathlib import Path
from typing import get_args

import msgspec
from msgspec.structs import replace

from .. import VERSION
from ..config.files import write_private
from ..jsonio import Json, dumps, loads
from ..ledger.row import now
from ..state.store import Store
from ..state.subagents import State, SubagentRecord, Task, milliseconds

logger = logging.getLogger(__name__)

MAX_IN_VIEW = 1000
_STATES = get_args(State.__value__)
# Of the REEVE plugin's file, whose readers take a null for each.
_OTHER_SECTIONS = "agentTable roster gate models free registered endpoint stats"


class SubagentLedger:
    def __init__(self, home: Path, store: Store) -> None:
        self.path = home / "ledger.json"
        self.is_stale = True  # the view is
        self._store = store
        self._imported_into: float | None = None  # a store, by the time of its creation
        self._writing = asyncio.Lock()
        self._is_failing = False

    def save(self, record: SubagentRecord) -> None:
        task, work = record.task, record.work
        copy = replace(
            record,
            task=replace(task, models=[*task.models]),
            work=replace(work, files=[*work.files], commands=list(map(replace, work.commands))),
        )
        self._store.change(lambda backend: backend.save_subagent(copy))
        self.is_stale = True

    async def tasks_of(self, parent: str, *, only_running: bool) -> list[Task]:
        return await self._store.run(
            lambda backend: backend.tasks_of(parent, MAX_IN_VIEW, only_running=only_running)
        )

    async def write_view(self) -> None:
        async with self._writing:
            await self._store.catch_up()
            # A copy in memory lacks what other gates have added.
            if self.is_stale and self._store.is_shared:
                try:
                    await self._write()
                except OSError as error:
                    if not self._is_failing:
                        logger.warning("Reeve cannot write %s: %s", self.path, error.strerror)
                    self._is_failing = self.is_stale = True
                except BaseException:
                    self.is_stale = True
                    raise

    async def _write(self) -> None:
        store, self.is_stale = self._store, False
        if self._imported_into != (created := store.created):
            # The REEVE plugin may have written the view, or it may have outlasted state.db.
            tasks = await asyncio.to_thread(self._read_view)
            await store.run(lambda backend: backend.import_tasks(tasks))
            self._imported_into = created
        revision, rows = await store.run(
            lambda backend: (backend.tasks_revision(), backend.newest_tasks(MAX_IN_VIEW))
        )
        if rows:
            await asyncio.to_thread(lambda: write_private(self.path, dumps(_view(rows))))
        self._is_failing = False
        # Another gate may have written a newer view, which this one has just replaced.
        if revision != await store.run(lambda backend: backend.tasks_revision()):
            self.is_stale = True

    def _read_view(self) -> list[Task]:
        try:
            view = loads(self.path.read_text(encoding="utf-8-sig"))
            return msgspec.convert(view["tasks"] or [], list[Task])
        except OSError:
            return []
        except (ValueError, LookupError, TypeError):
            kept = self.path.replace(self.path.with_name(f"ledger.broken-{milliseconds()}.json"))
            logger.warning("Reeve rebuilt %s, which was broken. It is kept as %s", self.path, kept)
            return []


def _view(rows: list[tuple[str, bytes]]) -> Json:
    counts = Counter(state for state, _ in rows)
    return {
        "generatedAt": now(),
        "plugin": "reeve",
        "version": VERSION,
        **dict.fromkeys(_OTHER_SECTIONS.split()),
        "counts": {"total": len(rows)} | {state: counts[state] for state in _STATES},
        "tasks": [msgspec.Raw(task) for _, task in rows],
    }
