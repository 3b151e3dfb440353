"""What can be told of fallback.jsonc before any request: names that lead nowhere, missing keys."""

from collections.abc import Iterator

from ..config.fallback import FREE_POOL
from ..config.jsonc import Document, KeyPath
from ..config.loading import nearest
from ..dialects import CHAT
from ..providers.free_models import ZEN, has_free_list
from ..providers.registry import OWN_PROVIDER
from .chains import Chains, UnusableTargetError
from .tiers import TIERS

type _Remarks = Iterator[tuple[KeyPath, str]]


def problems(chains: Chains, document: Document) -> list[str]:
    remarks = [*_of_names(chains), *_of_targets(chains), *_of_keys(chains), *_of_free_pool(chains)]
    return [document.about(keys, remark) for keys, remark in remarks]


def _of_names(chains: Chains) -> _Remarks:
    settings, providers = chains.settings, chains.registry.providers
    named: dict[KeyPath, str | None] = {
        ("chain_for_model", requested): name for requested, name in settings.chain_for_model.items()
    }
    for keys, name in (named | {("default_chain",): settings.default_chain}).items():
        if name is not None and name not in settings.chains:
            yield keys, f'no chain is named "{name}"' + nearest(name, settings.chains)
    for requested in settings.chain_for_model:
        provider = requested.partition("/")[0]
        # A provider that only a project's config names is unknown here, and no mistake.
        if provider not in (*providers, OWN_PROVIDER) and (
            offer := nearest(provider, providers, 0.8)
        ):
            yield ("chain_for_model", requested), f'no provider is named "{provider}"{offer}'
    used = {*TIERS.values(), settings.default_chain}
    if settings.chains and not named and used.isdisjoint(settings.chains):
        yield ("chains",), 'no model uses these until "chain_for_model" says so'


def _of_targets(chains: Chains) -> _Remarks:
    mapping = chains.settings.chain_for_model
    for name, chain in chains.settings.chains.items():
        # A provider that is asked for lends its targets the client's own key.
        lenders = {
            requested.partition("/")[0] for requested in mapping if mapping[requested] == name
        }
        for ref in chain.targets:
            if ref != FREE_POOL and (problem := _of_target(chains, ref, lenders - {OWN_PROVIDER})):
                yield ("chains", name), problem


def _of_target(chains: Chains, ref: str, lenders: set[str]) -> str | None:
    registry, (name, _, model) = chains.registry, ref.partition("/")
    provider, entry = registry.providers.get(name), registry.entry(name)
    is_lent = (name in lenders or (provider and "*" in lenders)) and not (entry.key or entry.auth)
    try:
        if not (is_lent and model):
            chains.resolve(ref, chains.tier(None, CHAT))
    except UnusableTargetError as reason:
        return f"{ref} is skipped: {reason}"
    catalog_entry, known = registry.model(name, model), list(registry.catalog.model_names(name))
    if catalog_entry and catalog_entry.status == "deprecated":
        return f"{ref} is skipped: the catalog says that it is no longer served"
    if catalog_entry is None and known and not (provider and provider.own_address):
        return f"{ref} is not in the catalog, and is tried as written" + nearest(model, known)
    return None


def _of_keys(chains: Chains) -> _Remarks:
    """Where a provider has none at all, each of its targets says so."""
    for name in chains.settings.providers:
        keys = chains.registry.keys(name)
        for problem in keys.problems if keys.usable else ():
            yield ("providers", name), f"one of its keys is left out: {problem}"


def _of_free_pool(chains: Chains) -> _Remarks:
    free, registry = chains.settings.free, chains.registry
    for name in free.providers if chains.settings.uses_free_pool else ():
        if name not in registry.providers:
            yield ("free", "providers"), chains.unknown_provider(name)
        elif not has_free_list(name, free):
            yield ("free", "providers"), f'{name} needs its models in "static" or "sources"'
        elif name != ZEN and not (keys := registry.keys(name)).usable:
            yield ("free",), f"{FREE_POOL} skips {name}, which has no API key: {keys.problems[0]}"
