"""The providers: built in, then the catalog's, then opencode's config, then fallback.jsonc."""

import copy
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from ipaddress import ip_address
from string import Template
from urllib.parse import urlsplit

import msgspec

from ..config.fallback import ProviderEntry
from ..config.variables import LOOPBACK_NAMES
from ..dialects import CHAT, Dialect, dialect_of_package, dialect_of_path
from ..opencode.accounts import Account
from ..opencode.plugin_report import PluginReport
from ..opencode.policies import ProviderPolicy
from . import claude_plan
from .builtin import BUILTIN, HOST_GLOBS
from .catalog import Catalog, Model, Rates
from .credentials import NO_CREDENTIAL, Keys, find_keys, key_variables

_VERSION = re.compile(r"/v\d+\w*(/|$)")
_NO_ENTRY = ProviderEntry.model_construct()
OWN_PROVIDER = "reeve"  # the provider of the tiers

_CACHED = 1024
_FLAT_RATE = re.compile(r"-plan\b|-for-coding$|^opencode-go$|^github-copilot")


@dataclass
class Provider:
    id: str
    base_url: str | None = None
    dialects: tuple[Dialect, ...] = (CHAT,)
    variables: list[str] = field(default_factory=list)
    other_urls: list[str] = field(default_factory=list)  # requests to these are this provider's too
    own_address: bool = False  # the user gave the address, so the catalog's do not apply
    in_use: bool = False  # a main provider, or one that the user has a credential or config for


@dataclass(frozen=True)
class Scope:
    """What one project, or one opencode, adds to what the user's own files say of providers."""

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
        self.providers: dict[str, Provider] = {}
        self.accounts = accounts
        self._usable_accounts = dict(accounts)
        self._entries = entries
        self._add_known()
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
        scoped = copy.copy(self)
        scoped.scope = scope
        return scoped

    def is_enabled(self, provider: str) -> bool:
        return self.scope.policy.allows(provider)

    def is_chosen(self, provider: str) -> bool:
        """Whether Reeve may put it in a chain by itself."""
        chosen = self.scope.chosen
        is_users = chosen is None or provider in (*chosen, *self.accounts, *self._entries)
        return is_users and self.is_enabled(provider)

    def is_model_host(self, host: str) -> bool:
        """Whether a proxy is to decrypt it."""
        if host.lower() == claude_plan.HOST and self._has_claude_plan:
            return False
        return any(provider.in_use for _, provider in self._at_host(host.lower()))

    def _identify(self, url: str, called: str | None) -> str:
        """The id of the provider at `url`. `called` is the client's name for it, if it gave one."""
        origin = "/".join(url.split("/", 3)[:3])
        here = [
            (base, provider)
            for base, provider in self._at_host(host_of(url))
            if not base or f"{base}/".startswith(f"{origin}/")
        ]
        if called and (not here or any(provider.id == called for _, provider in here)):
            return called

        def fit(candidate: tuple[str, Provider]) -> tuple[int, bool]:
            base, provider = candidate
            length = len(base) if url.startswith(f"{base}/") else 0
            return length, provider.in_use

        return max(here, key=fit)[1].id if here else origin.partition("//")[2]

    def _model(self, provider: str, name: str) -> Model | None:
        """What the catalog says of a model, and over that what opencode's config says."""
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

    def rates(self, provider: str, model: Model | None) -> Rates | None:
        return None if model is None or is_plan(provider) else model.cost

    def address(
        self, provider: Provider, model: Model | None
    ) -> tuple[str | None, tuple[Dialect, ...]]:
        """The base URL of one of a provider's models, and the APIs that it speaks there."""
        route = model.provider if model else None
        if route is None or provider.own_address:
            return provider.base_url, provider.dialects
        named = route.npm or route.shape
        dialects = (
            (dialect_of_package(route.npm or "", route.shape),) if named else provider.dialects
        )
        return _filled(route.api, self.env) or provider.base_url, dialects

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
        provider = self.providers[name]
        keys = find_keys(
            name, self.entry(name), self._usable_accounts, provider.variables, self.env
        )
        if keys.usable or keys.problems:
            return keys
        if provider.own_address and not provider.variables:
            return Keys([NO_CREDENTIAL], [])  # a server of the user's own often wants no key
        hint = f"set {provider.variables[0]} where Reeve runs, or " if provider.variables else ""
        return Keys([], [f'{hint}give it a "key" in fallback.jsonc'])

    def with_credentials(self) -> list[str]:
        """The providers that the user has a key or a login for."""
        in_use = (
            name
            for name, provider in self.providers.items()
            if provider.in_use and name != OWN_PROVIDER and self.is_enabled(name)
        )
        return [
            name
            for name in in_use
            if self.account(name).has_login or any(key.secret for key in self.keys(name).usable)
        ]

    def on_localhost(self) -> list[str]:
        """Providers in opencode's config that it reaches without a proxy."""
        return [
            name
            for name, account in self.accounts.items()
            if name != OWN_PROVIDER
            and host_of(account.base_url or self.providers[name].base_url or "") in LOOPBACK_NAMES
        ]

    def _at_host(self, host: str) -> list[tuple[str, Provider]]:
        by_glob = [
            ("", self.providers[name])
            for name, globs in HOST_GLOBS.items()
            if name in self.providers and any(fnmatchcase(host, glob) for glob in globs)
        ]
        return self._by_host.get(host, []) + by_glob

    def _provider(self, name: str) -> Provider:
        return self.providers.setdefault(name, Provider(name))

    def _add_known(self) -> None:
        for name, known in BUILTIN.items():
            self.providers[name] = Provider(
                name, known.base_url, known.dialects, [*known.key_variables], [*known.other_urls]
            )
            self.providers[name].in_use = True
        for name, listing in self.catalog.listings.items():
            if name not in BUILTIN:
                dialect, variables = (
                    dialect_of_package(listing.npm or ""),
                    key_variables(listing.env),
                )
                provider = Provider(name, _filled(listing.api, self.env), (dialect,), variables)
                provider.in_use = any(map(self.env.get, variables))
                self.providers[name] = provider

    def _add_account(self, name: str, account: Account) -> None:
        provider = self._provider(name)
        provider.in_use = True
        if account.package:
            provider.dialects = (dialect_of_package(account.package),)
        if account.base_url and host_of(account.base_url):
            self._move(provider, account.base_url.rstrip("/"))

    def _add_entry(self, name: str, entry: ProviderEntry) -> None:
        provider = self._provider(name)
        provider.in_use = True
        base = entry.base_url or (entry.path and provider.base_url)
        if not base:
            return
        dialect = dialect_of_path(entry.path or base)
        if entry.path:
            base = _joined(base, entry.path)
        elif dialect is None and not _VERSION.search(urlsplit(base).path):
            # The catalog knows where on its own host a provider's API is.
            usual = provider.base_url if (provider.base_url or "").startswith(f"{base}/") else None
            base = usual or base + provider.dialects[0].version_path
        if dialect:
            provider.dialects, base = (dialect,), dialect.base_of(base)
        account = self.accounts.get(name)
        if account and account.base_url and host_of(account.base_url) != host_of(base):
            # Those keys belong to the host that opencode's config names.
            self._usable_accounts[name] = Account(account.base_url, models=account.models)
        self._move(provider, base)

    @staticmethod
    def _move(provider: Provider, base_url: str) -> None:
        provider.other_urls += [provider.base_url] if provider.base_url else []
        provider.base_url, provider.own_address = base_url, True


def _joined(base: str, path: str) -> str:
    """People give the part where the two meet, such as `/v1`, in either or in both."""
    own = urlsplit(base).path
    shared = (own[at:] for at, character in enumerate(own) if character == "/")
    return (
        base.removesuffix(
            next((prefix for prefix in shared if f"{path}/".startswith(f"{prefix}/")), "")
        )
        + path
    )


def is_plan(provider: str) -> bool:
    """The catalog prices a plan's models at 0, but they are paid for, not free."""
    return _FLAT_RATE.search(provider) is not None


def _filled(url: str | None, env: Mapping[str, str]) -> str | None:
    """A catalog URL with its `${VARIABLES}` filled in. None if one of them is not set."""
    with suppress(KeyError, ValueError):
        return Template(url).substitute(env).rstrip("/") if url else None
    return None
