"""What the page shows, as a stream of JSON lines. A part is sent again when it has changed."""

import asyncio
import logging
import sys
from collections import deque
from contextlib import suppress
from pathlib import Path

import msgspec
from multidict import CIMultiDict

from ..app.gate import Gate
from ..app.tiers import model_list
from ..crew.subagents import IN_WORDS
from ..jsonio import Json, dumps
from ..ledger import lookup
from ..transport.messages import ClientConnection

logger = logging.getLogger(__name__)

_BEAT_SECONDS = 0.5
_SUMS_SECONDS = 3
_LONGEST_SUMS_BYTES = 16 << 20
_RECENT_ROWS = 150
_RECENT_SUBAGENTS = 200


async def feed(gate: Gate, days: int, client: ClientConnection) -> None:
    await client.begin(
        200, CIMultiDict({"content-type": "application/x-ndjson", "cache-control": "no-store"})
    )
    sent: dict[str, bytes] = {}

    async def send(name: str, value: object) -> None:
        if (line := dumps({name: value}) + b"\n") != sent.get(name):
            sent[name] = line
            await client.write(line)

    reader, recent = lookup.from_the_end(gate.ledger.path), deque[Json](maxlen=_RECENT_ROWS)
    async with asyncio.TaskGroup() as group:
        group.create_task(
            _pass_on_sums(gate.ledger.path, days, client)
        )  # a long ledger must not hold up the rest
        while True:
            recent += await asyncio.to_thread(lambda: list(reader.rows()))
            await send("rows", list(recent))
            await send("now", _now(gate))
            await send("gates", await _gates(gate))
            tasks = await gate.subagents.ledger.newest(_RECENT_SUBAGENTS)
            await send("children", list(map(_in_words, tasks)))
            await asyncio.sleep(_BEAT_SECONDS)


async def _pass_on_sums(ledger: Path, days: int, client: ClientConnection) -> None:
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


async def _gates(gate: Gate) -> list[Json]:
    gates = await gate.store.ask(lambda backend: backend.gates())
    return [
        msgspec.to_builtins(info) | {"serves_page": info.id == gate.store.gate.id} for info in gates
    ]


def _in_words(task: Json) -> Json:
    return task | {"reason": IN_WORDS.get(task["reason"], task["reason"])}


def _now(gate: Gate) -> Json:
    config = gate.config
    return {
        "cooldowns": [
            {"id": name} | cooldown._asdict() for name, cooldown in gate.cooldowns.current().items()
        ],
        "free": gate.free_pool.standings(config.chains),
        "uses_free": config.chains.settings.uses_free_pool,
        "raven": config.raven.model_dump(
            include={"enabled", "model", "reasoning_effort", "timeout"}
        ),
        "tiers": model_list(config.chains)["data"],
        "problems": [
            *config.errors,
            *config.warnings,
            *filter(None, [gate.store.problem, gate.ledger.problem]),
        ],
    }
