"""`@free`: the free models that are worth trying now."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from weakref import WeakKeyDictionary

from ..config.fallback import FreeSettings
from ..config.model_ref import ModelRef
from ..providers.catalog import Model
from ..providers.download import DownloadError, download
from ..providers.free_models import ZEN, Listed, free_models, read_list, source_of
from ..providers.network import Network
from ..providers.registry import host_of
from .chains import Chains, UnusableTargetError
from .cooldowns import Cooldowns
from .targets import Target

logger = logging.getLogger(__name__)


class FreeModelPool:
    """The free models that providers list, ranked, less those that keep failing."""

    def __init__(self, cooldowns: Cooldowns, clock: Callable[[], float] = time.time) -> None:
        self._cooldowns = cooldowns
        self._clock = clock
        self._fetched: dict[str, Listed] = {}  # the last good list, by URL
        self._due: dict[str, float] = {}
        self._logged: dict[str, str] = {}
        self._pools = WeakKeyDictionary[Chains, list[tuple[str, Model | None]]]()

    def targets(
        self, chains: Chains, requested: Target, from_opencode: bool
    ) -> Iterator[list[Target]]:
        """Each model that is not in a cooldown, the best first, once for each of its keys."""
        for ref, catalog_entry in self._ranked(chains):
            provider, model = ModelRef.parse(ref)
            found: list[Target] = []
            if self._cooldowns.of_free_model(ref).until > self._clock():
                continue
            if provider != ZEN:
                with suppress(UnusableTargetError):
                    found = chains.resolve(ref, requested, catalog_entry)
            elif from_opencode and requested.provider == ZEN:
                # Zen's terms keep its free models for opencode's own requests.
                target = chains.on_clients_account(model, requested, catalog_entry)
                found = [target] if target else []
            if found:
                yield [replace(target, in_free_pool=True) for target in found]

    def health(self, chains: Chains) -> list[tuple[str, int, float]]:
        """Each model of the pool, its failures in a row, and the end of its cooldown."""
        pool = self._ranked(chains) if chains.settings.uses_free_pool else []
        cooldowns = ((ref, self._cooldowns.of_free_model(ref)) for ref, _ in pool)
        return [(ref, cooldown.failures, cooldown.until) for ref, cooldown in cooldowns]

    async def refresh(self, chains: Chains, network: Network) -> None:
        """Fetch the lists that are due. Nobody is asked unless the user wrote `@free`."""
        settings, registry = chains.settings.free, chains.registry
        for provider in settings.providers if chains.settings.uses_free_pool else ():
            usable = provider in registry.providers and registry.keys(provider).usable
            source = source_of(provider, settings, registry) if usable else None
            if source and self._due.get(source.url, 0) <= self._clock():
                self._due[source.url] = self._clock() + settings.refresh_seconds
                await self._fetch(provider, source.url, network)

    async def _fetch(self, provider: str, url: str, network: Network) -> None:
        try:
            host = host_of(url)
            content = await download(url, network.tls_for(host), network.proxy_for(host))
            self._fetched[url] = read_list(content)
            self._pools.clear()
            text = f"@free has the model list of {provider}"
        except (DownloadError, ValueError) as error:
            used = "the cached one" if url in self._fetched else "the catalog"
            text = f"@free could not fetch the model list of {provider} ({error}). Using {used}."
        if self._logged.get(url) != text:
            self._logged[url] = text
            logger.info("Reeve: %s", text)

    def _ranked(self, chains: Chains) -> list[tuple[str, Model | None]]:
        if chains not in self._pools:
            settings, registry, pool = chains.settings.free, chains.registry, []
            for provider in filter(registry.providers.get, settings.providers):
                source = source_of(provider, settings, registry)
                fetched = self._fetched.get(source.url) if source else None
                models = free_models(provider, settings, registry, fetched)
                names = _best_first(provider, models, settings)
                pool += [(f"{provider}/{name}", models[name]) for name in names]
            pool.sort(key=lambda entry: _place(entry[0], settings.prefer))
            self._pools[chains] = pool
        return self._pools[chains]


def _best_first(provider: str, models: Listed, settings: FreeSettings) -> list[str]:
    """The user's own list keeps its order. Others go by the largest window."""
    is_users_list = provider in settings.static
    windows = {name: (model and model.limit.context) or 0 for name, model in models.items()}
    names = [
        name
        for name, model in models.items()
        if _place(f"{provider}/{name}", settings.deny) == len(settings.deny)
        and (not settings.require_image or (model and "image" in model.modalities.input))
        and (is_users_list or (_can_work(model) and windows[name] >= settings.context_floor))
    ]
    return names if is_users_list else sorted(names, key=lambda name: (-windows[name], name))


def _can_work(model: Model | None) -> bool:
    return bool(model and model.tool_call and model.status != "deprecated")


def _place(ref: str, patterns: list[str]) -> int:
    """The index of the first pattern that names a model, in full or without its provider."""
    forms = (ref, ModelRef.parse(ref).model)
    named = (
        at for at, glob in enumerate(patterns) if any(fnmatchcase(form, glob) for form in forms)
    )
    return next(named, len(patterns))
