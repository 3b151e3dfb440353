"""Sums over the ledger's rows. A row is touched once, and all else works on the sums."""

from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

from msgspec import Struct

from ..jsonio import Json
from .reading import Reader
from .savings import SavingRow, Savings

type Grouping = Literal["day", "model", "chain", "agent", "session"]


class _Tokens(Struct, gc=False):
    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0


class _Row(SavingRow, gc=False, kw_only=True):
    """The REEVE plugin's rows have only some of these."""

    ts: str
    agent: str | None = None
    chain: str | None = None
    model: str | None = None
    latency_ms: float | None = None
    tokens: _Tokens | None = None


@dataclass(slots=True)
class Sums:
    attempts: int = 0
    errors: int = 0
    unpriced: int = 0
    cost_usd: float = 0
    prompt: int = 0
    cached: int = 0
    output: int = 0
    last: str = ""
    latencies: "array[float]" = field(default_factory=lambda: array("f"))  # of good responses
    savings: Savings = field(default_factory=Savings)

    def absorb(self, other: "Sums") -> None:
        self.attempts += other.attempts
        self.errors += other.errors
        self.unpriced += other.unpriced
        self.cost_usd += other.cost_usd
        self.prompt += other.prompt
        self.cached += other.cached
        self.output += other.output
        self.last = max(self.last, other.last)
        self.latencies += other.latencies
        self.savings.bytes += other.savings.bytes
        self.savings.gross_usd += other.savings.gross_usd
        self.savings.own_usd += other.savings.own_usd

    def as_json(self, name: str | None) -> Json:
        ordered = sorted(self.latencies)
        p50, p95 = (
            round(ordered[int(len(ordered) * share)]) if ordered else None for share in (0.5, 0.95)
        )
        return {
            "name": name,
            "attempts": self.attempts,
            "errors": self.errors,
            "unpriced": self.unpriced,
            "cost_usd": round(self.cost_usd, 8),
            "input_tokens": self.prompt,
            "output_tokens": self.output,
            "cache_hit": round(self.cached / self.prompt, 4) if self.prompt else None,
            "p50_ms": p50,
            "p95_ms": p95,
            "raven_bytes": self.savings.bytes,
            "raven_net_usd": round(self.savings.net_usd, 8),
            "last": self.last,
        }


def days_ago(days: float) -> str:
    return f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%dT%H:%M:%S}"


def start_of_days(days: int) -> str:
    """When the first of the last `days` began here, as the ledger writes a time."""
    first = datetime.now().replace(hour=0, minute=0, second=0) - timedelta(days=days - 1)  # noqa: DTZ005
    return f"{first.astimezone(UTC):%Y-%m-%dT%H:%M:%S}"


class LedgerSummary:
    def __init__(
        self, ledger: Path, since: str, *, by_session: bool = False, by_hour: bool = False
    ) -> None:
        self._reader = Reader(ledger, _Row, since)
        self._since = since
        self._by_session = by_session
        self._period_form = "%Y-%m-%d %H:00" if by_hour else "%Y-%m-%d"
        self._periods: dict[str, str] = {}  # by the first characters of a time, to ten minutes
        self._cells: dict[tuple[str | None, ...], Sums] = {}
        self._parents: dict[str | None, str] = {}

    @property
    def torn(self) -> int:
        return self._reader.torn

    def update(self) -> bool:
        """Add the rows that are new, and tell whether there were any. Blocks."""
        cells, periods, since, is_new = self._cells, self._periods, self._since, False
        by_session = self._by_session
        for row in self._reader.rows():
            ts = row.ts
            if ts < since or (row.provider == "reeve" and row.status == "ok"):
                continue
            period = periods.get(ts[:15]) or self._period(ts)
            session = row.session if by_session else None
            key = (period, row.provider, row.model, row.chain, row.agent, session)
            if (sums := cells.get(key)) is None:
                sums = cells[key] = Sums()
                if session and row.parent:
                    self._parents[session] = row.parent
            sums.attempts += 1
            sums.last, is_new = ts, True
            if row.status == "ok":
                sums.latencies.append(row.latency_ms or 0)
                sums.unpriced += row.cost_usd is None
            elif row.status == "error":
                sums.errors += 1
            if tokens := row.tokens:
                sums.prompt += tokens.input + tokens.cache_read + tokens.cache_write
                sums.cached += tokens.cache_read
                sums.output += tokens.output
            sums.cost_usd += row.cost_usd or 0
            if row.saved or row.kind == "raven":
                sums.savings.add(row)
        return is_new

    def total(self) -> Json:
        return _summed(self._cells.values()).as_json("total")

    def by(self, grouping: Grouping, most: int | None = None) -> list[Json]:
        """Periods in order, sessions latest first, and the others dearest first."""
        names: dict[Grouping, Callable[[tuple[str | None, ...]], str | None]] = {
            "day": lambda key: key[0],
            "model": lambda key: f"{key[1]}/{key[2] or '-'}",
            "chain": lambda key: key[3],
            "agent": lambda key: key[4],
            "session": lambda key: self._root(key[5]),
        }
        groups: dict[str | None, list[Sums]] = {}
        for key, sums in self._cells.items():
            groups.setdefault(names[grouping](key), []).append(sums)
        orders: dict[Grouping, Callable[[str | None], str | float]] = {
            "day": str,
            "session": lambda name: max(sums.last for sums in groups[name]),
        }
        order = orders.get(
            grouping,
            lambda name: sum(sums.cost_usd + sums.attempts / 1e12 for sums in groups[name]),
        )
        chosen = sorted(groups, key=order, reverse=grouping != "day")[:most]
        return [_summed(groups[name]).as_json(name) for name in chosen]

    def _root(self, session: str | None) -> str | None:
        for _ in range(100):
            if session not in self._parents:
                break
            session = self._parents[session]
        return session

    def _period(self, ts: str) -> str:
        try:
            period = datetime.fromisoformat(ts).astimezone().strftime(self._period_form)
        except (ValueError, OverflowError, OSError):
            period = "undated"
        self._periods[ts[:15]] = period
        return period


def _summed(parts: Iterable[Sums]) -> Sums:
    whole = Sums()
    for part in parts:
        whole.absorb(part)
    return whole
