"""Sums the ledger's rows for reports. Each row is read once; reports regroup the sums."""

from array import array
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, Literal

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
    """The fields of `Row` that are summed. The REEVE plugin's rows lack some of them."""

    ts: str
    agent: str | None = None
    chain: str | None = None
    model: str | None = None
    latency_ms: float | None = None
    tokens: _Tokens | None = None


@dataclass(slots=True)
class Sums:
    """The rows that share a period, model, chain, agent and session."""

    attempts: int = 0
    errors: int = 0
    unpriced: int = 0
    cost_usd: float = 0
    prompt: int = 0
    cached: int = 0
    output: int = 0
    last: str = ""
    latencies: "array[float]" = field(default_factory=lambda: array("f"))  # of successful attempts
    savings: Savings = field(default_factory=Savings)


def _report(name: str | None, cells: Collection[Sums]) -> Json:
    def total(attribute: str) -> Any:
        return sum(map(attrgetter(attribute), cells))

    ordered = sorted(chain.from_iterable(sums.latencies for sums in cells))
    prompt = total("prompt")
    return {
        "name": name,
        "attempts": total("attempts"),
        "errors": total("errors"),
        "unpriced": total("unpriced"),
        "cost_usd": round(total("cost_usd"), 8),
        "input_tokens": prompt,
        "output_tokens": total("output"),
        "cache_hit": round(total("cached") / prompt, 4) if prompt else None,
        "p50_ms": round(ordered[len(ordered) // 2]) if ordered else None,
        "p95_ms": round(ordered[int(len(ordered) * 0.95)]) if ordered else None,
        "raven_bytes": total("savings.bytes"),
        "raven_net_usd": round(total("savings.net_usd"), 8),
        "last": max((sums.last for sums in cells), default=""),
    }


def days_ago(days: float) -> str:
    return f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%dT%H:%M:%S}"


def start_of_days(days: int) -> str:
    """Local midnight at the start of the last `days` days, in the ledger's form of a time."""
    first = datetime.now().replace(hour=0, minute=0, second=0) - timedelta(days=days - 1)  # noqa: DTZ005
    return f"{first.astimezone(UTC):%Y-%m-%dT%H:%M:%S}"


class LedgerSummary:
    """Running sums of the rows from the time `since` on."""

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
        """Add the new rows, and return whether there were any. Blocks."""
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
        return _report("total", self._cells.values())

    def by(self, grouping: Grouping, most: int | None = None) -> list[Json]:
        """Periods in order, sessions latest first, and the others most expensive first."""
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

        def order(name: str | None) -> str | tuple[float, int]:
            cells = groups[name]
            if grouping == "session":
                return max(sums.last for sums in cells)
            return sum(sums.cost_usd for sums in cells), sum(sums.attempts for sums in cells)

        is_by_day = grouping == "day"
        ranked = sorted(groups, key=str if is_by_day else order, reverse=not is_by_day)
        return [_report(name, groups[name]) for name in ranked[:most]]

    def _root(self, session: str | None) -> str | None:
        for _ in range(100):  # a damaged ledger may hold a cycle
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
