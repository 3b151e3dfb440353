"""What has been spent today, and in each tree of sessions."""

import asyncio
import secrets
import time
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ..config.fallback import Limits
from ..ledger.reading import Reader
from ..ledger.report import start_of_days
from ..ledger.store import Shelf

_LEDGER_POLL_SECONDS = 1


class _Row(Struct, gc=False):
    ts: str = ""
    req: str | int = ""
    cost_usd: float | None = None


class Budgets:
    def __init__(self, ledger: Path) -> None:
        # Starts this gate's request ids. Its rows are counted at once, and others' from the file.
        self.mark = secrets.token_hex(3)
        self._ledger = ledger
        self._first_read: asyncio.Task[None] | None = None
        self._read: asyncio.Task[None] | None = None
        self._day = ""
        self._own = self._others = self._due = 0.0
        self._turn_day()

    def spend(self, usd: float, tree: Shelf | None) -> None:
        self._turn_day()
        self._own += usd
        if tree:
            tree.put("spent", (tree.get("spent") or 0) + usd)

    async def spent_limit(self, limits: Limits, tree: Shelf | None) -> tuple[str, str] | None:
        """The key of a budget that is spent, and a message for the user."""
        in_tree = (tree.get("spent") or 0) if tree else 0
        if limits.session_usd and in_tree >= limits.session_usd:
            spender = "This session and its subagents have"
            return _spent(
                "session_usd", limits.session_usd, spender, in_tree, "start a new session"
            )
        if limits.daily_usd and (today := await self._today()) >= limits.daily_usd:
            return _spent(
                "daily_usd", limits.daily_usd, "Today's requests have", today, "wait until midnight"
            )
        return None

    async def _today(self) -> float:
        """Only a day's first read of the ledger is waited for."""
        self._turn_day()
        if self._first_read is None:
            self._first_read = self._read = asyncio.create_task(self._read_others())
        elif self._read and self._read.done() and time.monotonic() >= self._due:
            self._read = asyncio.create_task(self._read_others())
        await asyncio.shield(self._first_read)
        return self._own + self._others

    async def _read_others(self) -> None:
        day = self._day
        with suppress(OSError):  # the ledger's writer reports that
            more = await asyncio.to_thread(self._others_in, self._reader, day)
            self._others += more if day == self._day else 0
        self._due = time.monotonic() + _LEDGER_POLL_SECONDS

    def _others_in(self, reader: Reader[_Row], day: str) -> float:
        rows = (
            it for it in reader.rows() if it.ts >= day and not str(it.req).startswith(self.mark)
        )
        return sum(row.cost_usd or 0 for row in rows)

    def _turn_day(self) -> None:
        if (day := start_of_days(1)) != self._day:
            self._day, self._reader = day, Reader(self._ledger, _Row, day)
            self._first_read = None
            self._own = self._others = self._due = 0.0


def _spent(key: str, limit: float, spender: str, usd: float, way_out: str) -> tuple[str, str]:
    return key, (
        f"Reeve: {spender} cost ${usd:.{2 if limit >= 1 else 4}f}, and limits.{key} is {limit:g}. "
        f"To go on, raise it in fallback.jsonc, or {way_out}."
    )
