"""The requests under /reeve/, which the commands, the plugin and the panel make."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import msgspec

from .. import VERSION
from ..app.gate import Gate
from ..app.tiers import model_list
from ..config.jsonc import ConfigError
from ..jsonio import Json, as_object, dumps
from ..panel import settings
from ..panel.feed import feed
from ..raven.command import CommandError, RavenCommand
from ..transport.messages import BufferedResponse, ClientConnection
from . import tasks
from .notices import notices
from .plugins import Plugins, Run

PREFIX = "/reeve/"

_HANG_UP_SECONDS = 1  # for the responses that an opencode was getting as it ended


@dataclass(frozen=True)
class ApiRequest:
    method: str
    name: str
    query: Mapping[str, str]
    body: bytes


class Api:
    def __init__(self, gate: Gate, plugins: Plugins) -> None:
        self._gate = gate
        self._plugins = plugins
        self._routes: dict[str, Callable[[Json], Awaitable[Json]]] = {
            "POST ping": self._ping,
            "POST greeting": plugins.greet,
            "POST route": plugins.route,
            "POST notices": self._notices,
            "POST run-end": self._end_run,
            "POST health": self._health,
            "GET settings": self._read_settings,
            "POST settings": self._save_settings,
            "POST clear-cooldown": self._clear_cooldown,
            "POST raven": self._raven,
            "POST task-start": partial(tasks.start, gate),
            "POST task-end": partial(tasks.end, gate),
        }

    async def serve(self, request: ApiRequest, client: ClientConnection) -> None:
        try:
            status, response = await self._answer(request, client)
        except settings.ChangedMeanwhileError as error:
            status, response = 409, {"error": str(error)}
        except (msgspec.ValidationError, ConfigError, CommandError, OSError) as error:
            status, response = 400, {"error": str(error)}
        await client.send(BufferedResponse.of(status, "application/json", dumps(response)))

    async def _answer(self, request: ApiRequest, client: ClientConnection) -> tuple[int, Json]:
        route = f"{request.method} {request.name}"
        given = {**request.query, **(as_object(request.body) or {})}
        if route == "GET feed":  # it ends only when the client hangs up
            days = msgspec.convert(given.get("days", 1), int, strict=False)
            await feed(self._gate, min(max(days, 1), 366), client)
        if route not in self._routes:
            return 404, {"error": "Reeve has no such request."}
        return 200, await self._routes[route](given)

    async def _ping(self, given: Json) -> Json:
        return {"version": VERSION}

    async def _notices(self, given: Json) -> Json:
        gate, run = self._gate, self._plugins.runs.get(str(given.get("run"))) or Run()
        config = (
            await gate.projects.config_by(run.report, gate.config) if run.report else gate.config
        )
        passing = [
            f"Requests to {name} go straight there, with no fallback and no row in the ledger."
            for name in sorted(run.unread)
        ]
        return {"notices": await notices(gate, config.chains, run.models) + passing}

    async def _end_run(self, given: Json) -> Json:
        gate, run = self._gate, str(given.get("run"))

        def is_open() -> bool:
            reports = (record.caller.report for record in gate.open_records.values())
            return any((report.run if report else "") == run for report in reports) or bool(
                gate.ledger.unwritten
            )

        with suppress(TimeoutError):
            async with asyncio.timeout(_HANG_UP_SECONDS):
                while is_open() and not gate.ledger.problem:  # noqa: ASYNC110 - nothing signals it
                    await asyncio.sleep(0.005)
        gate.subagents.run_ended(run)
        totals, told = gate.totals_of(run), (await self._notices(given))["notices"]
        greeted = run in self._plugins.runs
        return {"totals": str(totals), "greeted": greeted, "notices": told + totals.warnings}

    async def _health(self, given: Json) -> Json:
        hosts, models = (
            msgspec.convert(given.get(key, []), list[str]) for key in ("hosts", "models")
        )
        gate = self._gate
        config = await gate.projects.config_in(None, gate.config)
        return {
            "version": VERSION,
            "faults": [*config.errors, *config.faults, *await notices(gate, config.chains, models)],
            "notes": config.notes,
            "tiers": model_list(config.chains)["data"],
            "unwritten_rows": gate.ledger.unwritten,
            "open_exchanges": len(gate.open_records),
            "tasks": len(asyncio.all_tasks()),
            "has_catalog": bool(config.chains.registry.catalog.listings),
            "has_fallback": bool(config.chains.settings.chain_for_model),
            "tunnelled": [host for host in hosts if not gate.is_model_host(host)],
        }

    async def _read_settings(self, given: Json) -> Json:
        gate = self._gate
        return await asyncio.to_thread(settings.read, gate.config_file, gate.config.chains)

    async def _save_settings(self, given: Json) -> Json:
        gate, edit = self._gate, msgspec.convert(given, settings.Edit)
        await asyncio.to_thread(settings.save, gate.config_file, edit, gate.config.chains)
        await gate.read_files()
        return await self._read_settings(given)

    async def _clear_cooldown(self, given: Json) -> Json:
        self._gate.cooldowns.clear(str(given.get("id")))
        return {}

    async def _raven(self, given: Json) -> Json:
        gate = self._gate
        command = RavenCommand(gate.config.raven, gate.config.chains, gate.ledger.path)
        text = await asyncio.to_thread(command.run, msgspec.convert(given.get("words"), list[str]))
        await gate.read_files()
        return {"text": text}
