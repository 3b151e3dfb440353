"""`reeve stats`, `reeve tail` and `reeve show`."""

import json
import time
from contextlib import suppress
from datetime import datetime

import click

from ..config import paths
from ..config.terminal import one_line, printable, table
from ..jsonio import Json, objects
from ..ledger import lookup
from ..ledger.summary import Grouping, LedgerSummary, start_of_days

_MOST_SESSIONS = 50
_HEADINGS = ("attempts", "errors", "cost $", "cache hit", "p50 s", "p95 s", "Raven saved $")
# How stored values are shown. panel/static/overview.js has the same words.
_ROUTES = {"direct": "to raven_seek", "carried": "through a subagent", "in place": "digested"}
_OWN_RESPONSES = {
    "reeve/-": "refused by Reeve",
    "reeve/raven": "answered by Reeve",
    "reeve/crew": "answered by Reeve",
}
_ABOUT = {"asked": "requested", "chain": "chain", "session": "session", "parent": "parent"}


def stats(groupings: list[Grouping], days: int | None, *, as_json: bool) -> None:
    ledger, since = paths.ledger_file(), start_of_days(days) if days else ""
    report = LedgerSummary(ledger, since, by_session="session" in groupings)
    report.update()
    total, most = report.total(), {"session": None if as_json else _MOST_SESSIONS}
    groups = {grouping: report.by(grouping, most.get(grouping)) for grouping in groupings}
    if as_json:
        click.echo(json.dumps({"total": total, "by": groups, "torn_rows": report.torn}, indent=2))
        return
    period = f"the last {days} days" if days else "all time"
    if total["attempts"]:
        for name, rows in groups.items():
            click.echo(table([(name, *_HEADINGS), *map(_cells, [*rows, total])]) + "\n")
        click.echo(f"Period: {period}. Raven cut search results by {total['raven_bytes']:,} bytes.")
    elif days:
        click.echo(f"{ledger} has no requests from {period}. Use `reeve run`, or add --all.")
    else:
        click.echo(f"{ledger} has no requests yet. Start opencode with `reeve run`.")
    if total["unpriced"]:
        click.echo(f"Responses with no known price, left out of the cost: {total['unpriced']}")
    if report.torn:
        click.echo(f"Unreadable lines in the ledger, skipped: {report.torn}")


def _cells(sums: Json) -> tuple[object, ...]:
    name = _OWN_RESPONSES.get(sums["name"], sums["name"] or "(none)")
    seconds = ("-" if ms is None else f"{ms / 1000:.1f}" for ms in (sums["p50_ms"], sums["p95_ms"]))
    cost = "-" if sums["unpriced"] and not sums["cost_usd"] else f"{sums['cost_usd']:.4f}"
    hit = "-" if sums["cache_hit"] is None else f"{sums['cache_hit']:.0%}"
    saved = f"{sums['raven_net_usd']:z.4f}"
    return name, sums["attempts"], sums["errors"], cost, hit, *seconds, saved


def tail(count: int, *, follow: bool, as_json: bool) -> None:
    reader = lookup.from_the_end(paths.ledger_file())
    rows = list(reader.rows())
    rows = rows[max(len(rows) - count, 0) :]
    if follow and not rows:
        click.echo("Waiting for requests. Press Ctrl-C to stop.", err=True)
    with suppress(KeyboardInterrupt):
        while True:
            for row in rows:
                click.echo(json.dumps(row) if as_json else f"{_heading(row)}  {attempt_line(row)}")
            if not follow:
                return
            time.sleep(0.2)
            rows = list(reader.rows())


def show(name: str, *, as_json: bool) -> None:
    rows = lookup.rows_of(paths.ledger_file(), name)
    if not rows:
        problem = f"no request or session has the id {printable(name)}. `reeve tail` shows ids."
        raise click.ClickException(problem)
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    requests: dict[str, list[Json]] = {}
    for row in rows:
        requests.setdefault(str(row.get("req")), []).append(row)
    for attempts in requests.values():
        last = attempts[-1]
        about = (f"{label} {last[key]}" for key, label in _ABOUT.items() if last.get(key))
        click.echo(f"{_heading(last)}  {one_line(', '.join(about))}")
        for row in attempts:
            click.echo(f"  {one_line(row.get('n', 1))}. {attempt_line(row)}")
    click.echo(f"Cost: ${sum(_number(row.get('cost_usd')) for row in rows):.4f}")


def _heading(row: Json) -> str:
    clock, agent = str(row.get("ts")), row.get("agent") or row.get("kind") or "-"
    with suppress(ValueError, OverflowError):
        clock = f"{datetime.fromisoformat(clock).astimezone():%m-%d %H:%M:%S}"
    return one_line(f"{clock}  {row.get('req', '-')}  {agent}")


def attempt_line(row: Json) -> str:
    model, cost = f"{row.get('provider')}/{row.get('model') or '-'}", row.get("cost_usd")
    parts = [_OWN_RESPONSES.get(model, model), f"{row.get('status')} {row.get('code') or ''}"]
    parts.append(f"{_number(row.get('latency_ms')) / 1000:.1f} s")
    if isinstance(tokens := row.get("tokens"), dict):
        counts = map(tokens.get, ("input", "cache_read", "output"))
        parts.append("in {}, cached {}, out {}".format(*counts))
        parts.append("price unknown" if cost is None else f"${_number(cost):.4f}")
    for redirect in objects(row.get("redirects")):
        route = str(redirect.get("route"))
        parts.append(f"{redirect.get('tool')} {_ROUTES.get(route, route)}")
    return one_line("  ".join(filter(None, (*map(str.strip, parts), str(row.get("detail") or "")))))


def _number(value: object) -> float:
    return value if isinstance(value, int | float) else 0
