"""What a gate serves besides models: the panel, the list of tiers, and the API under /reeve/."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import msgspec
from aiohttp import web

from .. import VERSION
from ..app.config import Config
from ..app.gate import Gate
from ..app.tiers import model_list
from ..config.jsonc import ConfigError
from ..jsonio import Json, as_object, dumps
from ..panel import page, settings
from ..panel.feed import feed
from ..raven.command import CommandError, RavenCommand
from . import tasks
from .notices import notices
from .plugins import Plugins, Run

PREFIX = "/reeve/"
MODEL_LISTS = ("/v1/models", "/v1/models/", "/models", "/models/")

_HANG_UP_SECONDS = 1  # for the responses that an opencode was getting as it ended

type _JsonHandler = Callable[[Json], Awaitable[Json]]


def application(gate: Gate, plugins: Plugins) -> web.Application:
    """It checks no access; `Endpoint.admit` does."""
    api, app = _Api(gate, plugins), web.Application()
    posts: dict[str, _JsonHandler] = {
        "ping": api.ping,
        "greeting": plugins.greet,
        "route": plugins.route,
        "notices": api.notices,
        "run-end": api.end_run,
        "health": api.health,
        "settings": api.save_settings,
        "clear-cooldown": api.clear_cooldown,
        "raven": api.raven,
        "task-start": partial(tasks.start, gate),
        "task-end": partial(tasks.end, gate),
    }
    app.add_routes(web.post(PREFIX + name, partial(_as_json, posts[name])) for name in posts)
    app.add_routes(web.get(path, partial(_as_json, api.models)) for path in MODEL_LISTS)
    app.add_routes(web.get(path, page.serve) for path in page.FILES)
    app.router.add_get(f"{PREFIX}settings", partial(_as_json, api.read_settings))
    app.router.add_get(f"{PREFIX}feed", partial(feed, gate))
    return app


async def _as_json(handler: _JsonHandler, request: web.Request) -> web.Response:
    try:
        status, answer = 200, await handler(as_object(await request.content.read()) or {})
    except settings.ChangedMeanwhileError as error:
        status, answer = 409, {"error": str(error)}
    except (msgspec.ValidationError, ConfigError, CommandError, OSError) as error:
        status, answer = 400, {"error": str(error)}
    return web.json_response(body=dumps(answer), status=status)


@dataclass
class _Api:
    gate: Gate
    plugins: Plugins

    async def ping(self, body: Json) -> Json:
        return {"version": VERSION}

    async def models(self, body: Json) -> Json:
        return model_list((await self._config()).chains)

    async def notices(self, body: Json) -> Json:
        gate, name = self.gate, str(body.get("run"))
        run, config = self.plugins.runs.get(name) or Run(), gate.config
        config = await gate.projects.config_by(run.report, config) if run.report else config
        texts = await notices(gate, config.chains, run.models)
        texts += (
            f"Requests to {provider} go straight there, with no fallback and no row in the ledger."
            for provider in sorted(run.unread)
        )
        texts += (text for (owner, _), text in gate.budgets.unpriced.items() if owner == name)
        return {"notices": list(dict.fromkeys(texts))}

    async def end_run(self, body: Json) -> Json:
        gate, run = self.gate, str(body.get("run"))

        def is_busy() -> bool:
            has_requests = any(ctx.caller.run == run for ctx in gate.open_requests.values())
            return has_requests or bool(gate.ledger.unwritten)

        with suppress(TimeoutError):
            async with asyncio.timeout(_HANG_UP_SECONDS):
                while is_busy() and not gate.ledger.problem:  # noqa: ASYNC110 - nothing signals it
                    await asyncio.sleep(0.005)
        gate.subagents.run_ended(run)
        answer = await self.notices(body)
        return answer | {"totals": str(gate.totals_of(run)), "greeted": run in self.plugins.runs}

    async def health(self, body: Json) -> Json:
        gate, config = self.gate, await self._config()
        hosts = msgspec.convert(body.get("hosts", []), list[str])
        models = msgspec.convert(body.get("models", []), list[str])
        return {
            "version": VERSION,
            "faults": [*config.errors, *config.faults, *await notices(gate, config.chains, models)],
            "notes": config.notes,
            "tiers": model_list(config.chains)["data"],
            "unwritten_rows": gate.ledger.unwritten,
            "open_exchanges": len(gate.open_requests),
            "tasks": len(asyncio.all_tasks()),
            "has_catalog": bool(config.chains.registry.catalog.listings),
            "has_fallback": bool(config.chains.settings.chain_for_model),
            "tunnelled": [host for host in hosts if not gate.is_model_host(host)],
        }

    async def read_settings(self, body: Json) -> Json:
        gate = self.gate
        return await asyncio.to_thread(settings.read, gate.config_file, gate.config.chains)

    async def save_settings(self, body: Json) -> Json:
        gate, edit = self.gate, msgspec.convert(body, settings.Edit)
        await asyncio.to_thread(settings.save, gate.config_file, edit, gate.config.chains)
        await gate.read_files()
        return await self.read_settings(body)

    async def clear_cooldown(self, body: Json) -> Json:
        self.gate.cooldowns.clear(str(body.get("id")))
        return {}

    async def raven(self, body: Json) -> Json:
        gate, words = self.gate, msgspec.convert(body.get("words"), list[str])
        command = RavenCommand(gate.config.raven, gate.config.chains, gate.ledger.path)
        text = await asyncio.to_thread(command.run, words)
        await gate.read_files()
        return {"text": text}

    async def _config(self) -> Config:
        """For the directory of the gate's command."""
        return await self.gate.projects.config_in(None, self.gate.config)
