"""`session_usd` and `daily_usd`, across all requests and gates.

A request reserves the most that it may cost. The next one starts only while the spend and the
reservations together are under the limit, so the limit is passed by one request's cost at most.
"""

import asyncio
import math
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache
from msgspec import Struct

from ..config.fallback import Limits
from ..ledger.reading import Reader
from ..state.store import SYNC_SECONDS, Store
from ..transport.messages import RefusalError

_BUSY = "the rest of the budget is reserved for requests under way"
_WORDS = {
    "session_usd": ("This session and its subagents have", "start a new session"),
    "daily_usd": ("Today's requests have", "wait until midnight"),
}


class _Budget(NamedTuple):
    key: str
    account: str
    limit: float
    uncounted: float = 0  # spent before the store was created


class _Row(Struct, gc=False):
    ts: str = ""
    cost_usd: float | None = None


class Budgets:
    def __init__(self, store: Store, ledger: Path) -> None:
        self.unpriced = LRUCache[tuple[str, str], str](1000)  # warnings, by run and model
        self._store = store
        self._ledger = ledger
        self._uncounted: tuple[tuple[float, float], asyncio.Task[float]] | None = None
        self._released = asyncio.Event()
        self._counted = 0.0  # all that this gate has ever reserved or spent
        self._bases = LRUCache[tuple[object, str], float](1000)  # a balance, less `_counted` then

    def spend(self, usd: float | None, session: str | None) -> None:
        """`session` is the one at the top of its tree, here and below."""
        if not usd:
            return
        accounts = [self._today(), *([f"session {session}"] if session else [])]
        now, self._counted = self._store.clock(), self._counted + usd
        self._store.change(lambda backend: backend.spend(accounts, usd, now))

    @asynccontextmanager
    async def reserved(
        self, limits: Limits, session: str | None, most_usd: Callable[[], float], until: float
    ) -> AsyncIterator[None]:
        """Wait for room in the budgets, at most `until` that time on the event loop's clock.

        Raises RefusalError.
        """
        if not (limits.daily_usd or (session and limits.session_usd)):
            yield
            return
        name = secrets.token_hex(8)
        try:
            while True:
                released = self._released
                if await self._reserve(name, most_usd(), await self._budgets(limits, session)):
                    break
                if asyncio.get_running_loop().time() >= until:
                    raise RefusalError(503, _BUSY, f"Reeve: {_BUSY}.", may_retry=True)
                with suppress(TimeoutError):  # another gate's release sets no event
                    await asyncio.wait_for(released.wait(), SYNC_SECONDS)
            yield
        finally:
            self._store.change(lambda backend: backend.release(name))
            self._released.set()
            self._released = asyncio.Event()

    async def problems(self, limits: Limits, unpriced: list[str]) -> list[str]:
        """Why a budget will refuse requests, or cannot work, in sentences for the user."""
        found = [text for ref in dict.fromkeys(unpriced) if (text := unpriced_warning(limits, ref))]
        try:
            await self._reserve("", 0, await self._budgets(limits, None))
        except RefusalError as refusal:
            found.insert(0, refusal.message.removeprefix("Reeve: "))
        return found

    async def _reserve(self, name: str, usd: float, budgets: list[_Budget]) -> bool:
        """False if other requests have reserved the rest. Raises RefusalError if it is spent."""
        store, mark, counted = self._store, self._store.mark_while_alone, self._counted
        room = {budget.account: budget.limit - budget.uncounted for budget in budgets}
        self._counted += usd
        # A lone gate knows the most that a balance can be. Far from the limit, it need not wait.
        bases = ((self._bases.get((mark, account), math.inf), room[account]) for account in room)
        if mark and all(base + self._counted < most / 2 for base, most in bases):
            if usd:
                store.change(lambda backend: backend.reserve(name, usd, room))
            return True
        is_granted, balances = await store.run(
            lambda backend: (not usd or backend.reserve(name, usd, room), backend.balances([*room]))
        )
        for key, account, limit, uncounted in budgets:
            self._bases[mark, account] = sum(balances[account]) - counted
            if balances[account].spent >= room[account]:
                raise _spent(key, limit, balances[account].spent + uncounted)
        return is_granted

    async def _budgets(self, limits: Limits, session: str | None) -> list[_Budget]:
        budgets = []
        if limits.session_usd and session:
            budgets.append(_Budget("session_usd", f"session {session}", limits.session_usd))
        if limits.daily_usd:
            uncounted = await self._uncounted_today()
            budgets.append(_Budget("daily_usd", self._today(), limits.daily_usd, uncounted))
        return budgets

    async def _uncounted_today(self) -> float:
        """On the day of an upgrade, or of a new state.db, the ledger has the earlier spend."""
        if not self._store.created:
            await self._store.catch_up()
        span = (self._midnight().timestamp(), self._store.created)
        if span[0] >= span[1]:
            return 0
        if self._uncounted is None or self._uncounted[0] != span:
            reading = asyncio.to_thread(_spent_between, self._ledger, *span)
            self._uncounted = span, asyncio.create_task(reading)
        return await asyncio.shield(self._uncounted[1])

    def _today(self) -> str:
        return f"day {self._midnight():%Y-%m-%d}"

    def _midnight(self) -> datetime:
        local = datetime.fromtimestamp(self._store.clock())  # noqa: DTZ006
        return local.replace(hour=0, minute=0, second=0, microsecond=0)


def unpriced_warning(limits: Limits, ref: str) -> str | None:
    """None if no budget is set."""
    if keys := " and ".join(f"limits.{key}" for key in _WORDS if getattr(limits, key)):
        return (
            f"{keys} cannot count {ref}, since its cost is unknown. "
            "Give the model a `cost` in opencode's config."
        )
    return None


def _spent(key: str, limit: float, usd: float) -> RefusalError:
    spender, way_out = _WORDS[key]
    message = (
        f"Reeve: {spender} cost ${usd:.{2 if limit >= 1 else 4}f}, and limits.{key} is {limit:g}. "
        f"To go on, raise it in fallback.jsonc, or {way_out}."
    )
    return RefusalError(424, f"limits.{key} is spent", message)


def _spent_between(ledger: Path, start: float, end: float) -> float:
    first, last = (
        datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")[:23]
        for time in (start, end)
    )
    try:
        rows = Reader(ledger, _Row, first).rows()
        return sum(row.cost_usd or 0 for row in rows if first <= row.ts < last)
    except OSError:  # the ledger's writer reports that
        return 0
