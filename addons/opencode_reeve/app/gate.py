"""What all requests share, and the background work that keeps it current."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from cachetools import LRUCache

from ..config.jsonc import ConfigError
from ..crew.agent_names import AgentNames
from ..crew.subagent_ledger import SubagentLedger
from ..crew.subagents import Subagents
from ..fallback.cooldowns import Cooldowns
from ..fallback.free_pool import FreeModelPool
from ..ledger.totals import Totals
from ..ledger.writer import Ledger
from ..limits.budgets import Budgets
from ..limits.estimates import Estimates
from ..opencode.caller import CLIENT_TIMEOUT_SECONDS
from ..pipeline.context import Context
from ..providers.catalog_source import TTL_SECONDS, CatalogSource
from ..providers.download import DownloadError
from ..providers.network import Network
from ..providers.registry import host_of
from ..raven.sessions import RavenState
from ..state.backend import OpenRequest
from ..state.store import Store
from ..transport.upstream import Upstream
from .config import Config, ConfigReader
from .projects import Projects
from .tiers import tiers_report

logger = logging.getLogger(__name__)

_CATALOG_RETRY_SECONDS = 300


class Gate:
    """The state of one running Reeve, whichever server takes its requests in."""

    def __init__(
        self,
        config_file: Path,
        home: Path,
        catalog: CatalogSource,
        network: Network,
        *,
        command: str = "mitmdump",
        clock: Callable[[], float] = time.time,
        poll_seconds: float = 0.5,
    ) -> None:
        """Raises ConfigError if a file of Reeve's is broken. Needs a running event loop.

        `command` names this gate in the panel.
        """
        self.config_file = config_file
        self.home = home
        self.client_timeout_seconds: float = CLIENT_TIMEOUT_SECONDS
        self._poll_seconds = poll_seconds
        self._source = catalog
        self._catalog, fresh_seconds = catalog.last_good()
        self._reader = ConfigReader(config_file)
        self.config = self._reader.read(self._catalog)
        if self.config.errors:
            raise ConfigError("\n".join(self.config.errors))
        self.ledger = Ledger(home)
        self.store = store = Store(home, command, clock)
        self.budgets = Budgets(store, self.ledger.path)
        self.estimates = Estimates()
        self.subagents = Subagents(
            SubagentLedger(home, store), store, lambda: self.config.chains.settings.limits
        )
        self.upstream = Upstream(network)
        self.cooldowns = Cooldowns(clock, store.cooldowns)
        self.free_pool = FreeModelPool(self.cooldowns, clock)
        self.raven = RavenState(store, home)
        self.projects = Projects()
        self.open_requests: dict[str, Context] = {}
        self.host_globs: list[str] = []  # more hosts to decrypt
        self.agent_names = AgentNames()
        # By base URL. Only some of a session's requests say what opencode calls their provider.
        self.provider_names: LRUCache[str, str] = LRUCache(100)
        self._totals: LRUCache[str, Totals] = LRUCache(1000)
        self._reading = asyncio.Lock()
        self._logged_topics: LRUCache[str, bool] = LRUCache(1000)
        self._catalog_due = time.time() + fresh_seconds
        upkeep = {"read its settings": self.read_files, "list free models": self._list_free_models}
        if catalog.is_remote:
            upkeep["load the model catalog"] = self._load_catalog
        self._tasks = [asyncio.create_task(self._repeat(*job)) for job in upkeep.items()]
        self._tasks.append(asyncio.create_task(self._follow_state()))
        self._lifetime = asyncio.create_task(self._end_subagents_when_cancelled())

    def stop_subagents_if_closing(self) -> None:
        """As the process ends, so that a cancelled request is not taken for opencode's hang-up."""
        if self._lifetime.cancelling():
            self.subagents.close()

    def totals_of(self, run: str) -> Totals:
        """Of one opencode's requests. Those that come without the plugin count under ""."""
        return self._totals.setdefault(run, Totals())

    def is_model_host(self, host: str) -> bool:
        return self.config.chains.registry.is_model_host(host) or any(
            fnmatchcase(host.lower(), glob.lower()) for glob in self.host_globs
        )

    def is_first_time(self, topic: str) -> bool:
        """For advice that is worth giving once."""
        first = topic not in self._logged_topics
        self._logged_topics[topic] = True
        return first

    async def read_files(self) -> None:
        """Reload the settings now, if a file has changed."""
        async with self._reading:
            if await asyncio.to_thread(self._reader.has_changed, self._catalog):
                self._adopt(await asyncio.to_thread(self._reader.read, self._catalog))

    async def sync(self) -> None:
        """Exchange changes with the other gates, and act on the time that has passed."""
        requests = []
        for ctx in self.open_requests.values():
            trying = ctx.attempts[-1].target.ref if ctx.attempts else None
            requests.append(OpenRequest(ctx.id, ctx.began, ctx.requested.ref, ctx.agent, trying))
        if await self.store.sync(requests):
            self.subagents.ledger.is_stale = True
        self.subagents.sweep()
        await self.subagents.slots.admit()
        await self.subagents.ledger.write_view()

    async def close(self) -> None:
        for task in (self._lifetime, *self._tasks):
            task.cancel()
        self.subagents.close()  # before their streams break, so that this is the cause
        await self.upstream.close()
        await asyncio.wait([self._lifetime])
        await asyncio.to_thread(self.ledger.close)
        await asyncio.to_thread(self.store.close)

    async def _follow_state(self) -> None:
        while True:
            await self._guarded("keep its shared state current", self.sync)
            with suppress(TimeoutError):
                await asyncio.wait_for(self.subagents.slots.freed.wait(), self._poll_seconds / 2)

    async def _end_subagents_when_cancelled(self) -> None:
        """A task, since mitmproxy exits without waiting for `close`."""
        try:
            await asyncio.Future()
        finally:
            self.subagents.close()
            for _ in range(2):  # the first may overwrite another gate's newer view
                await self._guarded("list its subagents", self.subagents.ledger.write_view)

    async def _repeat(self, what: str, step: Callable[[], Awaitable[None]]) -> None:
        while True:
            await self._guarded(what, step)
            await asyncio.sleep(self._poll_seconds)

    async def _guarded(self, what: str, step: Callable[[], Awaitable[None]]) -> None:
        try:
            await step()
        except Exception:
            if self.is_first_time(f"cannot {what}"):
                logger.exception("Reeve cannot %s, and keeps trying", what)

    def _adopt(self, config: Config) -> None:
        old, self.config = self.config, config
        for error in config.errors:
            if error not in old.errors:
                logger.error("Reeve: %s\nThe last good settings stay in effect.", error)
        for warning in config.warnings:
            if warning not in old.warnings:
                logger.warning("Reeve: %s", warning)
        if not config.chains.settings.chains and config.chains.by_name != old.chains.by_name:
            logger.info("Reeve: %s", tiers_report(config.chains))
        edited = (config.chains.settings, config.raven) != (old.chains.settings, old.raven)
        if edited or (old.errors and not config.errors):
            logger.info("Reeve: the new settings are in effect")

    async def _list_free_models(self) -> None:
        await self.free_pool.refresh(self.config.chains, self.upstream.network)

    async def _load_catalog(self) -> None:
        if time.time() < self._catalog_due:
            return
        self._catalog_due = time.time() + _CATALOG_RETRY_SECONDS
        network, host = self.upstream.network, host_of(self._source.location)
        try:
            self._catalog = await self._source.fetch(network.tls_for(host), network.proxy_for(host))
            self._catalog_due = time.time() + TTL_SECONDS
        except DownloadError as error:
            if self.is_first_time("catalog"):
                effect = "Using the cached one" if self._catalog.listings else "Costs are unknown"
                logger.info("Reeve: could not fetch the model catalog (%s). %s.", error, effect)
