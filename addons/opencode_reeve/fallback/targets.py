"""Where a request can go, and what is sent there."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property

from multidict import CIMultiDict

from ..dialects import Capabilities, Dialect, Request, Usage
from ..jsonio import Json, dumps
from ..providers.capabilities import capabilities_of
from ..providers.catalog import Limit, Model, Rates
from ..providers.credentials import Credential, key_query
from ..providers.prices import cost_usd
from ..providers.registry import host_of
from ..transport.messages import HttpRequest

ZEN_HOST = "opencode.ai"


@dataclass(frozen=True)
class Target:
    """One model at one address, with one key."""

    provider: str
    model: str | None  # None in a request that could not be read
    dialect: Dialect
    base_url: str
    credential: Credential
    catalog_entry: Model | None = field(default=None, compare=False)
    rates: Rates | None = field(default=None, compare=False)
    retries: int = field(default=0, compare=False)
    on_clients_account: bool = False  # the client's own host, key and headers
    in_free_pool: bool = field(default=False, compare=False)
    # Those that opencode's config gives the provider or the model.
    headers: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    @property
    def ref(self) -> str:
        return f"{self.provider}/{self.model or '?'}"

    @property
    def limit(self) -> Limit:
        return self.catalog_entry.limit if self.catalog_entry else Limit()

    @cached_property
    def account(self) -> tuple[str, str]:
        """Tells keys apart without holding one, the same way in every gate."""
        key = f"reeve account {self.credential.secret or ''}".encode(errors="replace")
        return self.provider, hashlib.sha256(key).hexdigest()[:12]

    @property
    def identity(self) -> tuple[str, str, str | None]:
        return *self.account, self.model

    @cached_property
    def capabilities(self) -> Capabilities:
        return capabilities_of(
            self.provider, host_of(self.base_url), self.model or "", self.catalog_entry
        )

    @property
    def is_tier(self) -> bool:
        """It stands for what a client asked of Reeve's own port, and nothing is sent to it."""
        return not self.base_url

    @property
    def is_free(self) -> bool:
        unpriced = self.rates is not None and self.rates.input == self.rates.output == 0
        return self.in_free_pool or unpriced or (self.model or "").endswith(":free")

    def cost_usd(self, usage: Usage | None) -> float | None:
        """None for an unpriced model, and under a subscription."""
        return None if self.credential.subscription else cost_usd(usage, self.rates)

    def takes_input(self, modality: str) -> bool | None:
        known = self.catalog_entry.modalities.input if self.catalog_entry else []
        return modality in known if known else None

    def http_request(
        self, body: Json, client: HttpRequest, like: Request | None = None, conversation: str = ""
    ) -> HttpRequest:
        """`body` addressed to this target. `like` is the client's request, if `body` is that."""
        dialect = self.dialect
        url = dialect.url(self.base_url, self.model or "", like)
        is_same_api = isinstance(like, dialect.request)
        if self.on_clients_account:
            headers = client.headers.copy()
            headers.popall("content-encoding", None)
            query = client.url.partition("?")[2] if "?" not in url else key_query(client.url)
            if query:
                url += ("&" if "?" in url else "?") + query
        else:
            headers = self._own_headers(client, conversation, is_same_api)
        names = dialect.protocol_headers if is_same_api or self.on_clients_account else ()
        sent = {name: client.headers[name] for name in names if name in client.headers}
        for name in sent:
            headers.popall(name, None)
        headers.update(dialect.headers_for(body, sent))
        return HttpRequest(url, headers, dumps(body))

    def _own_headers(
        self, client: HttpRequest, conversation: str, same_api: bool
    ) -> CIMultiDict[str]:
        """All else that the client sent may be meant for the first host alone."""
        headers = CIMultiDict({"content-type": "application/json"})
        for name in ("user-agent", "accept") if same_api else ("user-agent",):
            if name in client.headers:
                headers[name] = client.headers[name]
        conversation = client.headers.get("x-opencode-session-id", conversation)
        if conversation and (host_of(self.base_url) == ZEN_HOST or self.provider == "opencode-go"):
            headers["x-opencode-session"] = conversation  # it routes caches by this
        headers.update(self.headers)
        if self.credential.secret:
            headers.update(self.dialect.key_headers(self.credential.secret))
        return headers


@dataclass(frozen=True)
class Route:
    """The targets that one request may go to."""

    requested: Target  # one of the targets, and as a rule the first, unless it is a tier
    targets: list[Target]
    chain: str | None = None
    skipped: list[str] = field(default_factory=list)  # each with its reason
