"""From the names in a chain to the targets that can take a request."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..config.fallback import FREE_LANE, FallbackSettings
from ..config.jsonc import Document
from ..config.loading import nearest
from ..dialects import Dialect, Request
from ..providers.credentials import Credential, NoKeyError, client_credential
from ..providers.registry import Registry
from .targets import Outgoing, Target


class UnusableTargetError(Exception):
    """Says why a name in a chain cannot take the request."""


@dataclass(frozen=True)
class Route:
    targets: list[Target]  # the one that was asked for comes first
    chain: str | None = None
    skipped: list[str] = field(default_factory=list)  # each with its reason


class Chains:
    def __init__(self, settings: FallbackSettings, registry: Registry) -> None:
        self.settings = settings
        self.registry = registry

    def asked(
        self, sent: Outgoing, dialect: Dialect, model: str | None, called: str | None
    ) -> Target:
        """The target that the client addressed."""
        provider = self.registry.identify(sent.url.partition("?")[0], called)
        credential = client_credential(sent.url, sent.headers)
        target = self._target(provider, model, dialect, dialect.base_of(sent.url), credential)
        return replace(target, on_clients_account=True)

    def route(self, asked: Target, request: Request | None) -> Route:
        name = self.settings.chain_name_for(asked.ref) if request else None
        if name is None or request is None:
            return Route([asked])
        targets, skipped = {asked.identity: asked}, []
        for ref in self.settings.chains[name].targets:
            try:
                target = self.resolve(ref, asked)
                _check_move(request, asked, target)
            except UnusableTargetError as reason:
                skipped += [f"{ref} ({reason})"] if ref != asked.ref else []
            else:
                targets.setdefault(target.identity, target)
        return Route(list(targets.values()), name, skipped)

    def resolve(self, ref: str, asked: Target) -> Target:
        """A `provider/model`, in the asked target's dialect if it speaks that."""
        if ref == FREE_LANE:
            raise UnusableTargetError("this version of Reeve has no free lane")
        name, _, model = ref.partition("/")
        provider = self.registry.providers.get(name)
        listed = self.registry.model(name, model)
        if name == asked.provider and self._shares_account(asked):
            same_api = (listed and listed.provider) == (asked.listed and asked.listed.provider)
            if same_api or listed is None or provider is None or provider.own_address:
                target = self._target(name, model, asked.dialect, asked.base_url, asked.credential)
                return replace(target, on_clients_account=True)
        if provider is None:
            raise UnusableTargetError(self._unknown(name))
        base_url, dialects = self.registry.address(provider, listed)
        if base_url is None:
            raise UnusableTargetError(f'{name} needs a "base_url" under "providers"')
        try:
            credential = self.registry.credential(provider)
        except NoKeyError as error:
            raise UnusableTargetError(str(error)) from error
        dialect = asked.dialect if asked.dialect in dialects else dialects[0]
        return self._target(name, model, dialect, base_url, credential)

    def problems(self, document: Document) -> Iterator[str]:
        """What can be told before any request: names that lead nowhere, and missing keys."""
        for asked, name in self.settings.chain_for_model.items():
            if name not in self.settings.chains:
                remark = f'no chain is named "{name}"' + nearest(name, self.settings.chains)
                yield document.about(("chain_for_model", asked), remark)
        used = self.settings.chain_for_model
        for name, chain in self.settings.chains.items():
            # A provider that is asked for lends its targets the client's own key.
            lenders = {asked.partition("/")[0] for asked in used if used[asked] == name}
            for ref in chain.targets:
                if problem := self._problem(ref, lenders):
                    yield document.about(("chains", name), f"{ref} is skipped: {problem}")
        if self.settings.chains and not used:
            yield document.about(("chains",), 'no model uses these until "chain_for_model" says so')

    def _problem(self, ref: str, lenders: set[str]) -> str | None:
        name = ref.partition("/")[0]
        if ref == FREE_LANE:
            return "this version of Reeve has no free lane"
        if name in lenders or (name in self.registry.providers and "*" in lenders):
            return None
        if name not in self.registry.providers:
            return self._unknown(name)
        try:
            self.registry.credential(self.registry.providers[name])
        except NoKeyError as error:
            return str(error)
        return None

    def _unknown(self, name: str) -> str:
        where = "" if self.registry.catalog.listings else " (the catalog has not loaded)"
        return f'no provider is named "{name}"{where}' + nearest(name, self.registry.providers)

    def _shares_account(self, asked: Target) -> bool:
        entry = self.registry.entry(asked.provider)
        return not asked.credential.subscription and entry.key is None and not entry.auth

    def _target(
        self, provider: str, model: str | None, dialect: Dialect, base_url: str, key: Credential
    ) -> Target:
        listed = self.registry.model(provider, model or "")
        rates = self.registry.rates(provider, listed)
        retries = self.registry.entry(provider).retries
        if retries is None:
            retries = self.settings.policy.provider_retries
        return Target(provider, model, dialect, base_url, key, listed, rates, retries)


def _check_move(request: Request, asked: Target, target: Target) -> None:
    if target.dialect is not asked.dialect:
        raise UnusableTargetError(
            f"it speaks {target.dialect.name}, and the request is in {asked.dialect.name}"
        )
    if not target.on_clients_account and (pinned_by := request.pinned_by):
        raise UnusableTargetError(f"{pinned_by} ties the request to {asked.provider}")
