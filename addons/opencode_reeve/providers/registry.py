"""The providers: built in, then the catalog's, then opencode's config, then fallback.jsonc."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import ip_address
from string import Template
from urllib.parse import urlsplit

import msgspec

from ..config.fallback import ProviderEntry
from ..config.variables import LOOPBACK_NAMES
from ..dialects import Dialect, dialect_of_package, dialect_of_path
from ..opencode.accounts import Account
from ..opencode.plugin_report import PluginReport
from ..opencode.policies import ProviderPolicy
from . import claude_plan
from .builtin import BUILTIN, HOST_GLOBS, Provider
from .catalog import Catalog, Model, Rates
from .credentials import NO_CREDENTIAL, Keys, find_keys, key_variables

_VERSION = re.compile(r"/v\d+\w*(/|$)")
_NO_ENTRY = ProviderEntry.model_construct()
OWN_PROVIDER = "reeve"  # the provider of the tiers

_CACHED = 1024
_FLAT_RATE = re.compile(r"-plan\b|-for-coding$|^opencode-go$|^github-copilot")


@dataclass(frozen=True)
class Scope:
    """What one project, or one running opencode, adds to the user's own provider settings."""

    policy: ProviderPolicy = field(default_factory=ProviderPolicy)
    report: PluginReport | None = None
    # If set, a derived chain takes only these, and the providers that the user set up in opencode.
    chosen: frozenset[str] | None = None


def host_of(url: str) -> str:
    with suppress(ValueError):
        return urlsplit(url).hostname or ""
    return ""


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


class Registry:
    """Every known provider, with its address, models and the user's keys for it."""

    def __init__(
        self,
        catalog: Catalog,
        accounts: Mapping[str, Account],
        entries: Mapping[str, ProviderEntry],
        env: Mapping[str, str] = os.environ,
        scope: Scope | None = None,
        *,
        has_claude_plan: bool = False,
    ) -> None:
        self.scope = scope or Scope()
        self._has_claude_plan = has_claude_plan
        self.env = env
        self.catalog = catalog
        self.providers = {name: copy(provider) for name, provider in BUILTIN.items()}
        self.accounts = accounts
        self._usable_accounts = dict(accounts)
        self._entries = entries
        self._add_listed()
        for name, account in accounts.items():
            self._add_account(name, account)
        for name, entry in entries.items():
            self._add_entry(name, entry)
        self.model = lru_cache(_CACHED)(self._model)
        self.keys = lru_cache(_CACHED)(self._keys)
        self.identify = lru_cache(_CACHED)(self._identify)
        self._by_host: dict[str, list[tuple[str, Provider]]] = {}
        for provider in self.providers.values():
            for url in filter(None, (provider.base_url, *provider.other_urls)):
                self._by_host.setdefault(host_of(url), []).append((url, provider))

    def within(self, scope: Scope) -> "Registry":
        scoped = copy(self)
        scoped.scope = scope
        return scoped

    def is_enabled(self, provider: str) -> bool:
        return self.scope.policy.allows(provider)

    def is_chosen(self, provider: str) -> bool:
        """Whether Reeve may put this provider in a chain that it derives."""
        chosen = self.scope.chosen
        is_users = chosen is None or provider in (*chosen, *self.accounts, *self._entries)
        return is_users and self.is_enabled(provider)

    def is_model_host(self, host: str) -> bool:
        """Whether the proxy should decrypt traffic to this host."""
        if host.lower() == claude_plan.HOST and self._has_claude_plan:
            return False
        return any(provider.in_use for _, provider in self._at_host(host.lower()))

    def _identify(self, url: str, client_name: str | None) -> str:
        """The id of the provider at `url`. `client_name` is what the client calls it."""
        origin = "/".join(url.split("/", 3)[:3])
        candidates = [
            (base, provider)
            for base, provider in self._at_host(host_of(url))
            if not base or f"{base}/".startswith(f"{origin}/")
        ]
        ids = [provider.id for _, provider in candidates]
        if client_name and (not ids or client_name in ids):
            return client_name

        def fit(candidate: tuple[str, Provider]) -> tuple[int, bool]:
            base, provider = candidate
            length = len(base) if url.startswith(f"{base}/") else 0
            return length, provider.in_use

        return max(candidates, key=fit)[1].id if candidates else origin.partition("//")[2]

    def _model(self, provider: str, name: str) -> Model | None:
        """A model's catalog entry, with any overrides from opencode's config."""
        model = self.catalog.model(provider, name)
        described = self.accounts[provider].models.get(name) if provider in self.accounts else None
        if not isinstance(described, dict):
            return model
        model = model or Model()
        v2_form = {"modalities": described.get("capabilities")}
        for key in ("cost", "limit", "modalities", "tool_call"):
            with suppress(msgspec.ValidationError):
                if value := described.get(key) or v2_form.get(key):
                    setattr(model, key, getattr(msgspec.convert({key: value}, Model), key))
        return model

    def chat_models(self, provider: str) -> dict[str, Model]:
        """The provider's current models that write text and call tools, by name."""
        models = ((name, self.model(provider, name)) for name in self.catalog.model_names(provider))
        return {name: model for name, model in models if model and model.is_current_chat_model}

    def rates(self, provider: str, model: Model | None) -> Rates | None:
        return None if model is None or is_plan(provider) else model.cost

    def address(
        self, provider: Provider, model: Model | None
    ) -> tuple[str | None, tuple[Dialect, ...]]:
        """The base URL of one of a provider's models, and the APIs that it serves there."""
        url, dialects = provider.base_url, provider.dialects
        if model and (endpoint := model.provider) and not provider.own_address:
            url = _filled(endpoint.api, self.env) or url
            if endpoint.npm or endpoint.shape:
                dialects = (dialect_of_package(endpoint.npm or "", endpoint.shape),)
        return url or None, dialects

    def as_opencode_calls(self, provider: str, name: str, url: str) -> tuple[str, dict[str, str]]:
        """The provider's own id for a model, and the headers for it, if it is called at `url`."""
        report, known = self.scope.report, self.providers.get(provider)
        reported = report.models.get(f"{provider}/{name}") if report else None
        if reported is None:
            return name, {}
        is_usual = known is None or not known.own_address
        if not (host_of(reported.url) == host_of(url) if reported.url else is_usual):
            return name, {}  # they are for another host
        headers = (reported.headers or {}).items()
        return reported.real_id, {k: v for k, v in headers if claude_plan.TOKEN_PREFIX not in v}

    def entry(self, provider: str) -> ProviderEntry:
        return self._entries.get(provider) or _NO_ENTRY

    def account(self, provider: str) -> Account:
        return self._usable_accounts.get(provider) or Account()

    def _keys(self, name: str) -> Keys:
        """The user's own keys for a provider."""
        provider, accounts = self.providers[name], self._usable_accounts
        keys = find_keys(name, self.entry(name), accounts, provider.variables, self.env)
        if keys.usable or keys.problems:
            return keys
        if provider.own_address and not provider.variables:
            return Keys([NO_CREDENTIAL], [])  # a self-hosted server often needs no key
        hint = f"set {provider.variables[0]} where Reeve runs, or " if provider.variables else ""
        return Keys([], [f'{hint}give it a "key" in fallback.jsonc'])

    def with_credentials(self) -> list[str]:
        """The providers that the user has a key or a login for."""
        return [
            name
            for name, provider in self.providers.items()
            if provider.in_use and name != OWN_PROVIDER and self.is_enabled(name)
            if self.account(name).has_login or any(key.secret for key in self.keys(name).usable)
        ]

    def on_localhost(self) -> list[str]:
        """Providers in opencode's config that it reaches without a proxy."""
        return [
            name
            for name, account in self.accounts.items()
            if name != OWN_PROVIDER
            and host_of(account.base_url or self.providers[name].base_url) in LOOPBACK_NAMES
        ]

    def _at_host(self, host: str) -> list[tuple[str, Provider]]:
        by_glob = [
            ("", self.providers[name])
            for name, globs in HOST_GLOBS.items()
            if name in self.providers and any(fnmatchcase(host, glob) for glob in globs)
        ]
        return self._by_host.get(host, []) + by_glob

    def _add_listed(self) -> None:
        for name, listing in self.catalog.listings.items():
            if name not in BUILTIN:
                url, dialect = _filled(listing.api, self.env), dialect_of_package(listing.npm or "")
                variables = tuple(key_variables(listing.env))
                has_key = any(map(self.env.get, variables))
                self.providers[name] = Provider(name, url, (dialect,), variables, in_use=has_key)

    def _add_account(self, name: str, account: Account) -> None:
        provider = self.providers.setdefault(name, Provider(name))
        provider.in_use = True
        if account.package:
            provider.dialects = (dialect_of_package(account.package),)
        if account.base_url and host_of(account.base_url):
            provider.move_to(account.base_url.rstrip("/"))

    def _add_entry(self, name: str, entry: ProviderEntry) -> None:
        provider = self.providers.setdefault(name, Provider(name))
        provider.in_use = True
        base = entry.base_url or (entry.path and provider.base_url)
        if not base:
            return
        dialect = dialect_of_path(entry.path or base)
        if entry.path:
            base = _joined(base, entry.path)
        elif dialect is None and not _VERSION.search(urlsplit(base).path):
            # The catalog knows where on its own host a provider's API is.
            usual = provider.base_url if provider.base_url.startswith(f"{base}/") else None
            base = usual or base + provider.dialects[0].version_path
        if dialect:
            provider.dialects, base = (dialect,), dialect.base_of(base)
        account = self.accounts.get(name)
        if account and account.base_url and host_of(account.base_url) != host_of(base):
            # Those keys belong to the host that opencode's config names.
            self._usable_accounts[name] = Account(account.base_url, models=account.models)
        provider.move_to(base)


def _joined(base: str, path: str) -> str:
    """Join without repeating an overlap such as `/v1`, which users write in either or both."""
    own = urlsplit(base).path
    endings = (own[at:] for at, character in enumerate(own) if character == "/")
    overlap = next((ending for ending in endings if f"{path}/".startswith(f"{ending}/")), "")
    return base.removesuffix(overlap) + path


def is_plan(provider: str) -> bool:
    """Whether it is a subscription. The catalog prices those models at 0, but none is free."""
    return _FLAT_RATE.search(provider) is not None


def _filled(url: str | None, env: Mapping[str, str]) -> str:
    """A catalog URL with its `${VARIABLES}` filled in. Empty if one of them is not set."""
    with suppress(KeyError, ValueError):
        return Template(url or "").substitute(env).rstrip("/")
    return ""
