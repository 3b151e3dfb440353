"""`reeve stats`, `reeve tail` and `reeve show`."""

import json
import time
from contextlib import suppress
from datetime import datetime
from itertools import groupby

import click

from ..config import paths
from ..config.terminal import one_line, printable, table
from ..jsonio import Json, objects
from ..ledger import lookup
from ..ledger.summary import Grouping, LedgerSummary, start_of_days

_MOST_SESSIONS = 50
_HEADINGS = ("attempts", "errors", "cost $", "cache hit", "p50 s", "p95 s", "Raven saved $")


def stats(groupings: list[Grouping], days: int | None, *, as_json: bool) -> None:
    ledger = paths.ledger_file()
    report = LedgerSummary(
        ledger, start_of_days(days) if days else "", by_session="session" in groupings
    )
    report.update()
    most = {"session": None if as_json else _MOST_SESSIONS}
    total, groups = (
        report.total(),
        {grouping: report.by(grouping, most.get(grouping)) for grouping in groupings},
    )
    if as_json:
        click.echo(json.dumps({"total": total, "by": groups, "torn_rows": report.torn}, indent=2))
        return
    span = f"the last {days} days" if days else "all time"
    if total["attempts"]:
        for name, rows in groups.items():
            click.echo(table([(name, *_HEADINGS), *map(_cells, [*rows, total])]) + "\n")
        click.echo(f"Over {span}. Raven kept out {total['raven_bytes']:,} bytes.")
    else:
        click.echo(
            f"{ledger} has no request in {span}. Try `reeve run`{', or --all' * bool(days)}."
        )
    if total["unpriced"]:
        click.echo(f"Responses with no price, left out of the cost: {total['unpriced']}")
    if report.torn:
        click.echo(f"Torn rows, skipped: {report.torn}")


def _cells(sums: Json) -> tuple[object, ...]:
    seconds = ("-" if ms is None else f"{ms / 1000:.1f}" for ms in (sums["p50_ms"], sums["p95_ms"]))
    cost = "-" if sums["unpriced"] and not sums["cost_usd"] else f"{sums['cost_usd']:.4f}"
    hit = "-" if sums["cache_hit"] is None else f"{sums['cache_hit']:.0%}"
    return (
        sums["name"] or "(none)",
        sums["attempts"],
        sums["errors"],
        cost,
        hit,
        *seconds,
        f"{sums['raven_net_usd']:z.4f}",
    )


def tail(count: int, *, follow: bool, as_json: bool) -> None:
    reader = lookup.from_the_end(paths.ledger_file())
    rows = list(reader.rows())
    rows = rows[max(len(rows) - count, 0) :]
    if follow and not rows:
        click.echo(f"Waiting for rows in {paths.ledger_file()}. Ctrl-C ends.", err=True)
    with suppress(KeyboardInterrupt):
        while True:
            for row in rows:
                click.echo(
                    json.dumps(row) if as_json else one_line(f"{_heading(row)}  {_attempt(row)}")
                )
            if not follow:
                return
            time.sleep(0.2)
            rows = list(reader.rows())


def show(name: str, *, as_json: bool) -> None:
    rows = lookup.rows_of(paths.ledger_file(), name)
    if not rows:
        raise click.ClickException(
            f"no request or session has the id {printable(name)}. `reeve tail` shows ids."
        )
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    order = {
        request: at for at, request in enumerate(dict.fromkeys(str(row.get("req")) for row in rows))
    }
    rows.sort(key=lambda row: order[str(row.get("req"))])
    for _, group in groupby(rows, key=lambda row: row.get("req")):
        attempts = list(group)
        first = attempts[-1]
        about = (
            f"{key} {first[key]}"
            for key in ("asked", "chain", "session", "parent")
            if first.get(key)
        )
        click.echo(one_line(f"{_heading(first)}  {', '.join(about)}"))
        for row in attempts:
            click.echo(one_line(f"  {row.get('n', 1)}. {_attempt(row)}"))
    click.echo(f"Cost: ${sum(_number(row.get('cost_usd')) for row in rows):.4f}")


def _heading(row: Json) -> str:
    clock = str(row.get("ts"))
    with suppress(ValueError, OverflowError):
        clock = f"{datetime.fromisoformat(clock).astimezone():%m-%d %H:%M:%S}"
    return f"{clock}  {row.get('req', '-')}  {row.get('agent') or row.get('kind') or '-'}"


def _attempt(row: Json) -> str:
    tokens, cost = row.get("tokens"), row.get("cost_usd")
    parts = [
        f"{row.get('provider')}/{row.get('model') or '-'}",
        f"{row.get('status')} {row.get('code') or ''}",
    ]
    parts.append(f"{_number(row.get('latency_ms')) / 1000:.1f} s")
    if isinstance(tokens, dict):
        parts.append(
            "in {}, cached {}, out {}".format(*map(tokens.get, ("input", "cache_read", "output")))
        )
        parts.append("unpriced" if cost is None else f"${_number(cost):.4f}")
    parts += (
        f"{redirect.get('tool')}: {redirect.get('route')}"
        for redirect in objects(row.get("redirects"))
    )
    return "  ".join(filter(None, (*map(str.strip, parts), str(row.get("detail") or ""))))


def _number(value: object) -> float:
    return value if isinstance(value, int | float) else 0
