"""Validates the chains of fallback.jsonc, for the log, for doctor and for the panel."""

from collections.abc import Iterator
from typing import NamedTuple

from ..config.fallback import FREE_POOL
from ..config.jsonc import KeyPath
from ..config.loading import nearest
from ..config.model_ref import ModelRef
from ..dialects import CHAT
from ..providers.free_models import ZEN, has_free_list
from ..providers.registry import OWN_PROVIDER
from .chains import Chains, InvalidTargetError, UnusableTargetError
from .tiers import TIERS


class Problem(NamedTuple):
    """Something in fallback.jsonc that will not work as written."""

    keys: KeyPath  # where in the file
    text: str
    is_invalid: bool = False  # no key or catalog can make it work, so the panel does not save it


def problems(chains: Chains) -> list[Problem]:
    return [*_of_names(chains), *_of_targets(chains), *_of_keys(chains), *_of_free_pool(chains)]


def _of_names(chains: Chains) -> Iterator[Problem]:
    settings, providers = chains.settings, chains.registry.providers
    mapping = settings.chain_for_model
    named: dict[KeyPath, str | None] = {("chain_for_model", ref): mapping[ref] for ref in mapping}
    for keys, name in (named | {("default_chain",): settings.default_chain}).items():
        if name is not None and name not in settings.chains:
            yield Problem(keys, f'no chain is named "{name}"{nearest(name, settings.chains)}', True)
    for ref in mapping:
        provider = ModelRef.parse(ref).provider
        # A provider that only a project's config names is unknown here, and no mistake.
        is_known = provider in (*providers, OWN_PROVIDER)
        if not is_known and (hint := nearest(provider, providers, 0.8)):
            yield Problem(("chain_for_model", ref), f'no provider is named "{provider}"{hint}')
    used = {*TIERS.values(), settings.default_chain}
    if settings.chains and not named and used.isdisjoint(settings.chains):
        yield Problem(("chains",), 'no model uses these until "chain_for_model" says so')


def _of_targets(chains: Chains) -> Iterator[Problem]:
    mapping = chains.settings.chain_for_model
    for name, chain in chains.settings.chains.items():
        # A target at the requested model's provider uses the client's own key.
        requested = {ModelRef.parse(ref).provider for ref in mapping if mapping[ref] == name}
        for ref in (ref for ref in chain.targets if ref != FREE_POOL):
            try:
                if doubt := _check_target(chains, ref, requested - {OWN_PROVIDER}):
                    yield Problem(("chains", name), doubt)
            except UnusableTargetError as reason:
                is_invalid = isinstance(reason, InvalidTargetError)
                yield Problem(("chains", name), f"{ref} is skipped: {reason}", is_invalid)


def _check_target(chains: Chains, ref: str, requested: set[str]) -> str | None:
    """Raises UnusableTargetError, or returns a doubt about a target that will still be tried."""
    registry, (name, model) = chains.registry, ModelRef.parse(ref)
    provider, entry = registry.providers.get(name), registry.entry(name)
    is_requested = name in requested or (provider and "*" in requested)
    if not (is_requested and model) or entry.key or entry.auth:
        chains.resolve(ref, chains.tier(None, CHAT))
    catalog_entry, known = registry.model(name, model), list(registry.catalog.model_names(name))
    if catalog_entry and catalog_entry.status == "deprecated":
        raise UnusableTargetError("the catalog says that it is no longer served")
    if catalog_entry is None and known and not (provider and provider.own_address):
        return f"{ref} is not in the catalog, and is tried as written" + nearest(model, known)
    return None


def _of_keys(chains: Chains) -> Iterator[Problem]:
    """Where a provider has none at all, each of its targets says so."""
    for name in chains.settings.providers:
        keys = chains.registry.keys(name)
        for problem in keys.problems if keys.usable else ():
            yield Problem(("providers", name), f"one of its keys is left out: {problem}")


def _of_free_pool(chains: Chains) -> Iterator[Problem]:
    free, registry, keys = chains.settings.free, chains.registry, ("free", "providers")
    for name in free.providers if chains.settings.uses_free_pool else ():
        if name not in registry.providers:
            yield Problem(keys, chains.unknown_provider(name))
        elif not has_free_list(name, free):
            yield Problem(keys, f'{name} needs its models in "static" or "sources"')
        elif name != ZEN and not (found := registry.keys(name)).usable:
            text = f"{FREE_POOL} skips {name}, which has no API key: {found.problems[0]}"
            yield Problem(("free",), text)
