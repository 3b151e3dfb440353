"""What the page shows, as a stream of JSON lines. A part is sent again when it has changed."""

import asyncio
from collections import deque

from multidict import CIMultiDict

from ..crew.children import IN_WORDS
from ..dialects.jsonio import Json, dumps, loads
from ..exchange.gate import Gate
from ..exchange.tiers import model_list
from ..fallback.client import Client
from ..ledger import lookup
from ..ledger.report import Report, days_ago, start_of_days

_BEAT_SECONDS = 0.5
_BEATS_BETWEEN_SUMS = 6
_RECENT_ROWS = 150
_SESSIONS = 30


async def feed(gate: Gate, days: int, client: Client) -> None:
    await client.begin(
        200, CIMultiDict({"content-type": "application/x-ndjson", "cache-control": "no-store"})
    )
    sent: dict[str, bytes] = {}

    async def send(name: str, value: object) -> None:
        if (line := dumps({name: value}) + b"\n") != sent.get(name):
            sent[name] = line
            await client.write(line)

    async def sums() -> None:
        since = days_ago(1) if days == 1 else start_of_days(days)
        report = Report(gate.ledger.path, since, by_session=True, by_hour=days == 1)
        while True:
            if await asyncio.to_thread(report.update) or "sums" not in sent:
                await send("sums", await asyncio.to_thread(_sums, report))
            await asyncio.sleep(_BEAT_SECONDS * _BEATS_BETWEEN_SUMS)

    reader, recent = lookup.from_the_end(gate.ledger.path), deque[Json](maxlen=_RECENT_ROWS)
    async with asyncio.TaskGroup() as group:
        group.create_task(sums())  # a long ledger must not hold up the rest
        while True:
            recent += await asyncio.to_thread(lambda: list(reader.rows()))
            await send("rows", list(recent))
            await send("now", _now(gate))
            query = "SELECT task FROM children ORDER BY started DESC LIMIT 200"
            await send("children", [_child(task) for (task,) in await gate.store.select(query)])
            await asyncio.sleep(_BEAT_SECONDS)


def _child(stored: bytes) -> Json:
    task: Json = loads(stored)
    return task | {"reason": IN_WORDS.get(task["reason"], task["reason"])}


def _sums(report: Report) -> Json:
    return {
        "total": report.total(),
        "periods": report.by("day"),
        "models": report.by("model"),
        "sessions": report.by("session", _SESSIONS),
        "torn": report.torn,
    }


def _now(gate: Gate) -> Json:
    setup = gate.setup
    under_way = [
        {
            "req": it.id,
            "ts": it.began,
            "asked": it.asked.ref,
            "agent": it.agent,
            "trying": it.trying,
        }
        for it in gate.open_records.values()
    ]
    return {
        "open": under_way,
        "cooldowns": [{"id": name} | it._asdict() for name, it in gate.cooldowns.current().items()],
        "free": gate.free_lane.standings(setup.chains),
        "uses_free": setup.chains.settings.uses_free_lane,
        "raven": setup.raven.model_dump(
            include={"enabled", "model", "reasoning_effort", "timeout"}
        ),
        "tiers": model_list(setup.chains)["data"],
        "problems": setup.errors + setup.warnings,
    }
