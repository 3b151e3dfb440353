"""From the names in the settings to targets, each with its address and key."""

from dataclasses import replace

from ..config.fallback import FallbackSettings
from ..config.loading import nearest
from ..config.model_ref import ModelRef
from ..dialects import Dialect
from ..providers.catalog import Model
from ..providers.credentials import NO_CREDENTIAL, Credential, client_credential
from ..providers.registry import OWN_PROVIDER, Registry, Scope
from ..transport.messages import HttpRequest
from .targets import Target
from .tiers import TIERS, derived_chains, tier_ref


class UnusableTargetError(Exception):
    """Says why a name in a chain cannot take the request."""


class InvalidTargetError(UnusableTargetError):
    """The name is malformed, or its provider is unknown."""


class Chains:
    """The chains in effect, with the providers that they can name."""

    def __init__(self, settings: FallbackSettings, registry: Registry) -> None:
        self.settings = settings
        self.registry = registry
        # A user who has written chains has said who gets prompts, and nobody is added to that.
        self.by_name = settings.chains or derived_chains(registry)

    def within(self, scope: Scope) -> "Chains":
        return Chains(self.settings, self.registry.within(scope))

    def requested(
        self, sent: HttpRequest, dialect: Dialect, model: str | None, opencode_name: str | None
    ) -> Target:
        """The target that the client addressed."""
        provider = self.registry.identify(sent.url.partition("?")[0], opencode_name)
        credential = client_credential(sent.url, sent.headers, self.registry.account(provider))
        target = self._target(provider, model, dialect, dialect.base_of(sent.url), credential)
        return replace(target, on_clients_account=True)

    @staticmethod
    def tier(model: str | None, dialect: Dialect) -> Target:
        name = model and ModelRef.parse(tier_ref(model)).model
        return Target(OWN_PROVIDER, name, dialect, "", NO_CREDENTIAL)

    def chain_of_tier(self, tier: Target) -> str | None:
        settings = self.settings
        names = [
            settings.chain_for_model.get(tier.ref),
            settings.chain_for_model.get(tier.model or ""),
            TIERS.get(tier.ref),
            tier.model,
        ]
        if tier.ref in TIERS and tier.ref != "reeve/free":  # which must never come to cost money
            names += [settings.chain_name_for(tier.ref), settings.default_chain]
        return next((name for name in names if name in self.by_name), None)

    def resolve(
        self, ref: str, requested: Target, catalog_entry: Model | None = None
    ) -> list[Target]:
        """A `provider/model`, once for each of its keys."""
        name, model = ModelRef.parse(ref)
        if not (name and model):
            raise InvalidTargetError('it must be "provider/model"' + self._suggestion(ref))
        if name == OWN_PROVIDER:
            raise UnusableTargetError("a chain cannot hold a tier")
        if not self.registry.is_enabled(name):
            raise UnusableTargetError(f"opencode's config disables {name}")
        entry = self.registry.entry(name)
        shares_key = name == requested.provider and not (entry.key or entry.auth)
        if shares_key and (target := self.on_clients_account(model, requested, catalog_entry)):
            return [target]
        provider = self.registry.providers.get(name)
        if provider is None:
            raise InvalidTargetError(self.unknown_provider(name))
        catalog_entry = catalog_entry or self.registry.model(name, model)
        base_url, dialects = self.registry.address(provider, catalog_entry)
        if base_url is None:
            raise UnusableTargetError(f'{name} needs a "base_url" under "providers"')
        keys = self.registry.keys(name)
        if not keys.usable:
            raise UnusableTargetError(f"no API key for {name}: {keys.problems[0]}")
        # A provider's first API is the one that all its models speak, but a user's copy may not.
        is_same_api = provider.own_address and requested.dialect in dialects
        dialect = requested.dialect if is_same_api else dialects[0]
        real_id, headers = self.registry.as_opencode_calls(name, model, base_url)
        target = self._target(name, real_id, dialect, base_url, NO_CREDENTIAL, catalog_entry)
        return [replace(target, credential=key, headers=headers) for key in keys.usable]

    def on_clients_account(
        self, model: str, requested: Target, catalog_entry: Model | None
    ) -> Target | None:
        """Another model at the address that the client used, if it is served there."""
        name, base_url, key = requested.provider, requested.base_url, requested.credential
        provider = self.registry.providers.get(name)
        real_id, _ = self.registry.as_opencode_calls(name, model, base_url)
        catalog_entry = catalog_entry or self.registry.model(name, model)
        target = self._target(name, real_id, requested.dialect, base_url, key, catalog_entry)
        own, other = requested.catalog_entry, target.catalog_entry
        same_api = other is None or other.provider == (own and own.provider)
        if key.is_login or not (same_api or provider is None or provider.own_address):
            return None
        return replace(target, on_clients_account=True)

    def unknown_provider(self, name: str) -> str:
        where = "" if self.registry.catalog.listings else " (the catalog has not loaded)"
        return f'no provider is named "{name}"{where}' + nearest(name, self.registry.providers)

    def _suggestion(self, text: str) -> str:
        catalog, providers = self.registry.catalog, self.registry.providers
        refs = (
            f"{name}/{text}"
            for name, listing in catalog.listings.items()
            if text in listing.models and providers[name].in_use
        )
        return nearest(text, ["@free"] if "free" in text[:6].lower() else refs)

    def _target(
        self,
        provider: str,
        model: str | None,
        dialect: Dialect,
        base_url: str,
        key: Credential,
        catalog_entry: Model | None = None,
    ) -> Target:
        catalog_entry = catalog_entry or self.registry.model(provider, model or "")
        rates = self.registry.rates(provider, catalog_entry)
        retries = self.registry.entry(provider).retries
        if retries is None:
            retries = self.settings.policy.provider_retries
        return Target(provider, model, dialect, base_url, key, catalog_entry, rates, retries)
