"""What the page shows, as a stream of JSON lines. A part is sent again when it has changed."""

import asyncio
import logging
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

import msgspec
from aiohttp import web

from ..app.gate import Gate
from ..app.tiers import model_list
from ..crew.transitions import REASONS_IN_WORDS
from ..jsonio import Json, dumps, loads
from ..ledger import lookup

logger = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.5
_SUMS_SECONDS = 3
_LONGEST_SUMS_BYTES = 16 << 20
_RECENT_ROWS = 150
_RECENT_SUBAGENTS = 200


async def feed(gate: Gate, request: web.Request) -> web.StreamResponse:
    """It ends only when the client hangs up."""
    wanted = request.query.get("days", "")
    days = min(max(int(wanted[:4]), 1), 366) if wanted.isdecimal() else 1
    headers = {"content-type": "application/x-ndjson", "cache-control": "no-store"}
    client = web.StreamResponse(headers=headers)
    try:
        await client.prepare(request)
        await _stream(gate, days, client)
    except* ConnectionError:
        pass
    return client


async def _stream(gate: Gate, days: int, client: web.StreamResponse) -> None:
    sent: dict[str, bytes] = {}

    async def send(name: str, value: object) -> None:
        if (line := dumps({name: value}) + b"\n") != sent.get(name):
            sent[name] = line
            await client.write(line)

    reader, recent = lookup.from_the_end(gate.ledger.path), deque[Json](maxlen=_RECENT_ROWS)
    async with asyncio.TaskGroup() as group:
        # A long ledger must not hold up the rest.
        group.create_task(_pass_on_sums(gate.ledger.path, days, client))
        while True:
            recent += await asyncio.to_thread(lambda: list(reader.rows()))
            await send("rows", list(recent))
            await send("now", _now(gate))
            gates = msgspec.to_builtins(await gate.store.run(lambda backend: backend.gates()))
            own = gate.store.gate.id
            await send("gates", [info | {"serves_page": info["id"] == own} for info in gates])
            tasks = await gate.store.run(lambda backend: backend.newest_tasks(_RECENT_SUBAGENTS))
            await send("children", [_in_words(loads(task)) for _, task in tasks])
            await asyncio.sleep(_REFRESH_SECONDS)


async def _pass_on_sums(ledger: Path, days: int, client: web.StreamResponse) -> None:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", f"{__package__}.sums", ledger, str(days)),
        cwd=Path(__file__).parents[2],  # the package need not be installed
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        limit=_LONGEST_SUMS_BYTES,
    )
    try:
        while process.stdin and process.stdout:
            process.stdin.write(b"\n")
            if not (line := await process.stdout.readline()):
                logger.error("Reeve: the panel cannot sum %s. `reeve stats` says why.", ledger)
                return
            if line.strip():
                await client.write(line)
            await asyncio.sleep(_SUMS_SECONDS)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


def _in_words(task: Json) -> Json:
    return task | {"reason": REASONS_IN_WORDS.get(task["reason"], task["reason"])}


def _now(gate: Gate) -> Json:
    config, cooldowns = gate.config, gate.cooldowns.current()
    storage = filter(None, [gate.store.problem, gate.ledger.problem])
    raven = config.raven.model_dump(include={"enabled", "model", "reasoning_effort", "timeout"})
    return {
        "cooldowns": [{"id": name} | cooldown._asdict() for name, cooldown in cooldowns.items()],
        "free": gate.free_pool.health(config.chains),
        "uses_free": config.chains.settings.uses_free_pool,
        "raven": raven,
        "tiers": model_list(config.chains)["data"],
        "problems": [*config.errors, *config.warnings, *storage],
    }
