"""What all exchanges share, and the background work that keeps it current."""

import asyncio
import logging
import time
from fnmatch import fnmatchcase
from pathlib import Path

from cachetools import LRUCache

from ..config.jsonc import ConfigError
from ..crew.budgets import Budgets
from ..crew.children import Children
from ..fallback.cooldowns import Cooldowns
from ..fallback.free_lane import FreeLane
from ..fallback.upstream import Upstream
from ..ledger.children import ChildLedger
from ..ledger.store import Store
from ..ledger.totals import Totals
from ..ledger.writer import Ledger
from ..providers.catalog_source import TTL_SECONDS, CatalogSource
from ..providers.download import DownloadError
from ..providers.network import Network
from ..providers.registry import host_of
from ..raven.keep import KeptResults
from ..raven.sessions import Memory
from .agent_names import AgentNames
from .projects import Projects
from .record import Record
from .setup import Setup, SetupReader
from .tiers import tiers_report

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.5
_CATALOG_RETRY_SECONDS = 300


class Gate:
    def __init__(
        self, config_file: Path, home: Path, catalog: CatalogSource, network: Network
    ) -> None:
        """Raises ConfigError if a file of Reeve's is broken. Needs a running event loop."""
        self.config_file = config_file
        self.home = home
        self._source = catalog
        self._catalog, fresh_seconds = catalog.last_good()
        self._reader = SetupReader(config_file)
        self.setup = self._reader.read(self._catalog)
        if self.setup.errors:
            raise ConfigError("\n".join(self.setup.errors))
        self.ledger = Ledger(home)
        self.store = Store(home)
        self.budgets = Budgets(self.ledger.path)
        self.children = Children(
            ChildLedger(home, self.store), lambda: self.setup.chains.settings.limits
        )
        self.upstream = Upstream(network)
        self.cooldowns = Cooldowns()
        self.free_lane = FreeLane()
        self.raven_memory = Memory(self.store)
        self.kept_results = KeptResults(home)
        self.projects = Projects()
        self.open_records: dict[str, Record] = {}
        self.host_globs: list[str] = []  # more hosts to decrypt
        self.agent_names = AgentNames()
        # By base URL. Only some of a session's requests say what opencode calls their provider.
        self.provider_names: LRUCache[str, str] = LRUCache(100)
        self._totals: LRUCache[str, Totals] = LRUCache(1000)
        self._reading = asyncio.Lock()
        self._said: LRUCache[str, bool] = LRUCache(1000)
        self._tasks = list(
            map(
                asyncio.create_task,
                (self._follow_files(), self._follow_free_models(), self._follow_children()),
            )
        )
        if catalog.is_remote:
            self._tasks.append(
                asyncio.create_task(self._follow_catalog(time.time() + fresh_seconds))
            )

    def totals_of(self, run: str) -> Totals:
        """Of one opencode's requests. Those that come without the plugin count under ""."""
        return self._totals.setdefault(run, Totals())

    def is_model_host(self, host: str) -> bool:
        return self.setup.chains.registry.is_model_host(host) or any(
            fnmatchcase(host.lower(), glob.lower()) for glob in self.host_globs
        )

    def is_first(self, topic: str) -> bool:
        """For advice that is worth giving once."""
        first = topic not in self._said
        self._said[topic] = True
        return first

    async def read_files(self) -> None:
        """Take up any edit now."""
        async with self._reading:
            if await asyncio.to_thread(self._reader.has_changed, self._catalog):
                self._adopt(await asyncio.to_thread(self._reader.read, self._catalog))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await self.upstream.close()
        await self.children.ledger.write_view()
        await asyncio.to_thread(self.ledger.close)
        await asyncio.to_thread(self.store.close)

    async def _follow_files(self) -> None:
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            try:
                await self.read_files()
            except Exception:
                if self.is_first("settings fault"):
                    logger.exception("Reeve cannot read its settings; the last good ones stay")

    def _adopt(self, setup: Setup) -> None:
        old, self.setup = self.setup, setup
        for error in setup.errors:
            if error not in old.errors:
                logger.error("Reeve: %s\nThe last good settings stay.", error)
        for warning in setup.warnings:
            if warning not in old.warnings:
                logger.warning("Reeve: %s", warning)
        if not setup.chains.settings.chains and setup.chains.by_name != old.chains.by_name:
            logger.info("Reeve: %s", tiers_report(setup.chains))
        edited = (setup.chains.settings, setup.raven) != (old.chains.settings, old.raven)
        if edited or (old.errors and not setup.errors):
            logger.info("Reeve: the new settings are in effect")

    async def _follow_children(self) -> None:
        await self.children.open()
        while True:
            self.children.sweep()
            await self.children.ledger.write_view()
            await asyncio.sleep(_POLL_SECONDS / 2)

    async def _follow_free_models(self) -> None:
        while True:
            await self.free_lane.refresh(self.setup.chains, self.upstream.network)
            await asyncio.sleep(_POLL_SECONDS)

    async def _follow_catalog(self, due: float) -> None:
        while True:
            # In short sleeps, since a long one does not count the time that a laptop sleeps.
            while time.time() < due:  # noqa: ASYNC110
                await asyncio.sleep(min(due - time.time(), 60))
            network = self.upstream.network
            host = host_of(self._source.location)
            tls = network.tls_for(host)
            try:
                self._catalog = await self._source.fetch(tls, network.proxy_for(host))
                due = time.time() + TTL_SECONDS
            except DownloadError as error:
                due = time.time() + _CATALOG_RETRY_SECONDS
                if self.is_first("catalog"):
                    stands = (
                        "Its last copy serves" if self._catalog.listings else "Costs are unknown"
                    )
                    logger.info("Reeve: no model catalog (%s). %s until it loads.", error, stands)
