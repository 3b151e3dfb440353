"""The requests under /reeve/, which only the holder of a secret from the home folder may make."""

import asyncio
import hmac
import secrets
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import msgspec

from .. import VERSION
from ..config.address import token_of
from ..config.jsonc import ConfigError
from ..dialects.jsonio import Json, as_object, dumps
from ..exchange.gate import Gate
from ..fallback.client import Client, WholeReply
from ..opencode.launch import Launch
from ..raven.command import Command, CommandError
from . import settings, tasks
from .feed import feed
from .leases import Leases

PREFIX = "/reeve/"


@dataclass(frozen=True)
class Asked:
    method: str
    name: str
    query: Mapping[str, str]
    body: bytes
    secret: str


class Api:
    def __init__(self, gate: Gate) -> None:
        self.key = secrets.token_urlsafe(24)
        self.leases = Leases(gate)
        self._gate = gate
        self._secrets = (self.key, token_of(gate.home))

    async def serve(self, asked: Asked, client: Client) -> None:
        try:
            status, reply = await self._answer(asked, client)
        except settings.ChangedMeanwhileError as error:
            status, reply = 409, {"error": str(error)}
        except (msgspec.ValidationError, ConfigError, CommandError, OSError) as error:
            status, reply = 400, {"error": str(error)}
        await client.send(WholeReply.of(status, "application/json", dumps(reply)))

    async def _answer(self, asked: Asked, client: Client) -> tuple[int, Json]:
        secret = asked.secret.encode(errors="replace")
        if not any(hmac.compare_digest(secret, it.encode()) for it in self._secrets):
            return 401, {"error": "This needs the token. `reeve panel` opens the page with it."}
        route, given = (
            f"{asked.method} {asked.name}",
            {**asked.query, **(as_object(asked.body) or {})},
        )
        # These two end only when the client hangs up.
        if route == "POST lease" and not self.leases.is_closed:
            await self.leases.hold(msgspec.convert(given, Launch) if given else None, client)
        if route == "GET feed":
            days = msgspec.convert(given.get("days", 1), int, strict=False)
            await feed(self._gate, min(max(days, 1), 366), client)
        if route not in _ROUTES:
            return 404, {"error": "Reeve has no such request."}
        return 200, await _ROUTES[route](self._gate, given)


async def _health(gate: Gate, given: Json) -> Json:
    hosts = msgspec.convert(given.get("hosts", []), list[str])
    setup = gate.setup
    return {
        "version": VERSION,
        "problems": [*setup.errors, *setup.warnings, *filter(None, [gate.ledger.problem])],
        "unwritten_rows": gate.ledger.unwritten,
        "open_exchanges": len(gate.open_records),
        "tasks": len(asyncio.all_tasks()),
        "has_catalog": bool(setup.files.catalog.listings),
        "has_fallback": bool(setup.chains.settings.chain_for_model),
        "has_upstream": bool(gate.upstream.network.proxies),
        "tunnelled": [host for host in hosts if not gate.is_model_host(host)],
    }


async def _receipt(gate: Gate, given: Json) -> Json:
    lines = (str(gate.totals_of("")), gate.ledger.problem)
    return {"text": "\n".join(filter(None, lines))}


async def _read_settings(gate: Gate, given: Json) -> Json:
    return await asyncio.to_thread(settings.read, gate.config_file, gate.setup.chains)


async def _save_settings(gate: Gate, given: Json) -> Json:
    edit = msgspec.convert(given, settings.Edit)
    await asyncio.to_thread(settings.save, gate.config_file, edit, gate.setup.chains)
    await gate.read_files()
    return await _read_settings(gate, given)


async def _clear_cooldown(gate: Gate, given: Json) -> Json:
    gate.cooldowns.clear(str(given.get("id")))
    return {}


async def _raven(gate: Gate, given: Json) -> Json:
    command = Command(gate.setup.raven, gate.setup.chains, gate.ledger.path)
    text = await asyncio.to_thread(command.run, msgspec.convert(given.get("words"), list[str]))
    await gate.read_files()
    return {"text": text}


_ROUTES: dict[str, Callable[[Gate, Json], Awaitable[Json]]] = {
    "POST health": _health,
    "GET receipt": _receipt,
    "GET settings": _read_settings,
    "POST settings": _save_settings,
    "POST clear-cooldown": _clear_cooldown,
    "POST raven": _raven,
    "POST task-start": tasks.start,
    "POST task-end": tasks.end,
}
