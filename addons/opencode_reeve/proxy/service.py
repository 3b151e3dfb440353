"""The gate's life inside mitmproxy: its start, its announcement and its end."""

import asyncio
import atexit
import gc
import logging
from collections.abc import Coroutine
from contextlib import suppress
from urllib.parse import quote

from mitmproxy import ctx, log

from ..config import paths
from ..config.address import Address
from ..config.jsonc import ConfigError
from ..exchange.gate import Gate
from ..panel.api import Api
from ..providers.catalog_source import CatalogSource
from . import listening, trust
from .banner import banner
from .relay import Relay

logger = logging.getLogger(__name__)

# Holds the tasks that outlive the addon: when its script is removed, its streams still finish.
_background: set[asyncio.Task[None]] = set()


class Service:
    def __init__(self) -> None:
        """Raises ConfigError and OSError."""
        if danger := listening.exposure():
            raise ConfigError(danger)
        options, home = ctx.options, paths.home(ctx.options.reeve_home)
        self._ca_bundle = trust.prepare(options, home)
        config_file, catalog = (
            paths.fallback_file(options.reeve_config),
            CatalogSource(options.reeve_catalog),
        )
        self.gate = Gate(config_file, home, catalog, trust.network_of(options))
        self.gate.host_globs = options.reeve_hosts
        self.relay = Relay()
        self.api = Api(self.gate)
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
        login = ctx.options.proxyauth or ""
        is_plain = ":" in login and not login.startswith(("@", "ldap"))
        with_login = url.replace("//", f"//{quote(login, safe=':')}@") if is_plain else url
        address = Address(with_login, self.api.key, str(self._ca_bundle))
        with suppress(OSError):  # the ledger reports a home that cannot be written to
            await asyncio.to_thread(address.write, gate.home)
        atexit.register(address.withdraw, gate.home)
        logger.info("%s", banner(gate, url, self._ca_bundle))
        if ctx.master.addons.get("view") is not None:
            logger.log(log.ALERT, "Reeve is at %s. Start opencode with `reeve run`.", url)
        for warning in gate.setup.warnings:
            logger.warning("Reeve: %s", warning)
        if ctx.options.reeve_until_idle:
            await self.api.leases.close_when_all_have_gone()
            address.withdraw(gate.home)
            await gate.children.ledger.write_view()
            ctx.master.shutdown()

    async def _close(self) -> None:
        try:
            await asyncio.sleep(0)  # a script reload has resumed by then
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
