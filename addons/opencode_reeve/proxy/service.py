"""The gate's life inside mitmproxy: its start, its announcement and its end."""

import asyncio
import atexit
import gc
import logging
import secrets
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from mitmproxy import ctx, log

from ..app.gate import Gate
from ..config import paths
from ..config.address import Address, token_of
from ..config.jsonc import ConfigError
from ..control.api import application
from ..control.endpoint import Endpoint
from ..launch.start_arguments import READY, StartArguments
from ..providers.catalog_source import CatalogSource
from . import listening, trust
from .banner import banner
from .relay import Relay
from .script import Script

logger = logging.getLogger(__name__)

_RELOAD_SECONDS = 2

# Holds the tasks that outlive the addon: when its script is removed, its streams still finish.
_background: set[asyncio.Task[None]] = set()


class Service:
    """The gate and its relay, while the addon is loaded."""

    def __init__(self, arguments: StartArguments | None) -> None:
        """With `arguments`, it is one command's. Raises ConfigError and OSError."""
        if danger := listening.exposure():
            raise ConfigError(danger)
        options, home = ctx.options, paths.home(ctx.options.reeve_home)
        self._arguments = arguments
        self._ca_bundle = trust.prepare(options, Path(arguments.folder) if arguments else home)
        self._script = Script()
        self.gate = Gate(
            paths.fallback_file(options.reeve_config),
            home,
            CatalogSource(options.reeve_catalog),
            trust.network_of(options),
            command=arguments.command if arguments else "mitmdump",
        )
        self.gate.host_globs = options.reeve_hosts
        self._key = arguments.key if arguments else secrets.token_urlsafe(24)
        known = (self._key,) if arguments else (self._key, token_of(home))
        self.endpoint = Endpoint(self.gate, known, is_private=arguments is not None)
        self.relay = Relay(application(self.gate, self.endpoint.plugins))
        atexit.register(self.gate.ledger.close)  # by then the open exchanges have been cancelled
        gc.freeze()  # else each large request has the collector walk all that the start made
        self._opening = _in_background(self._open())
        self._is_wanted, self._is_closing = True, False

    def retire(self) -> None:
        self._is_wanted = False
        _in_background(self._close())

    def resume(self) -> bool:
        """Take back `retire`, unless it is too late."""
        self._is_wanted = not self._is_closing
        return self._is_wanted

    async def _open(self) -> None:
        gate, url = self.gate, await listening.move_to_loopback()
        if self._arguments:
            logger.info("%s for `%s`", READY, self._arguments.command)
        else:
            await self._announce(url)
        for warning in gate.config.warnings:
            logger.warning("Reeve: %s", warning)

    async def _announce(self, url: str) -> None:
        home, login = self.gate.home, ctx.options.proxyauth or ""
        is_plain = ":" in login and not login.startswith(("@", "ldap"))
        with_login = url.replace("//", f"//{quote(login, safe=':')}@") if is_plain else url
        address = Address(
            with_login, self._key, str(self._ca_bundle), self.gate.upstream.network.proxies
        )
        with suppress(OSError):  # the ledger reports a home that cannot be written to
            await asyncio.to_thread(address.write, home)
        atexit.register(address.withdraw, home)
        logger.info("%s", banner(self.gate, url, self._ca_bundle))
        if ctx.master.addons.get("view") is not None:
            logger.log(log.ALERT, "Reeve is at %s. Start opencode with `reeve run`.", url)

    async def _close(self) -> None:
        try:
            await asyncio.sleep(0)  # a script reload has resumed by then
            with suppress(OSError):
                if not self._is_wanted and self._script.replace_if_gone():
                    await asyncio.sleep(_RELOAD_SECONDS)
            if self._is_wanted:
                return
            self._is_closing = True
            self._opening.cancel()
            await self.relay.close()
        except asyncio.CancelledError:
            await self.gate.upstream.close()  # the process is ending
            raise
        await self.gate.close()
        atexit.unregister(self.gate.ledger.close)


def _in_background(work: Coroutine[None, None, None]) -> asyncio.Task[None]:
    task = asyncio.create_task(work)
    _background.add(task)
    task.add_done_callback(_background.discard)
    return task
