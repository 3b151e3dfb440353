"""Where a request can go, and what is sent there."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from multidict import CIMultiDict

from ..dialects import Dialect, Request
from ..dialects.jsonio import Json, dumps
from ..providers.catalog import Limit, Model, Rates
from ..providers.credentials import Credential, key_query
from ..providers.registry import host_of

# What another host is told of the client. All else may be meant for the first host alone.
_HEADERS_FOR_ANY_HOST = ("accept", "user-agent")
_OPENCODE_HOST = "opencode.ai"


@dataclass(frozen=True)
class Outgoing:
    url: str = field(repr=False)
    headers: CIMultiDict[str] = field(repr=False)
    body: bytes = field(repr=False)


@dataclass(frozen=True)
class Target:
    provider: str
    model: str | None  # None in a request that could not be read
    dialect: Dialect
    base_url: str
    credential: Credential
    listed: Model | None = field(default=None, compare=False)
    rates: Rates | None = field(default=None, compare=False)
    retries: int = field(default=0, compare=False)
    on_clients_account: bool = False  # the client's own host, key and headers

    @property
    def ref(self) -> str:
        return f"{self.provider}/{self.model or '?'}"

    @property
    def limit(self) -> Limit:
        return self.listed.limit if self.listed else Limit()

    @cached_property
    def account(self) -> tuple[str, int]:
        """Tells keys apart without holding one: a bad key must not cool the others."""
        return self.provider, hash(self.credential.secret)

    @property
    def identity(self) -> tuple[str, int, str | None]:
        return *self.account, self.model

    def outgoing(self, body: Json, client: Outgoing, like: Request | None = None) -> Outgoing:
        """`body` addressed to this target, on behalf of the client's request."""
        url = self.dialect.url(self.base_url, self.model or "", like)
        if self.on_clients_account:
            headers = client.headers.copy()
            headers.popall("content-encoding", None)
            query = client.url.partition("?")[2] if "?" not in url else key_query(client.url)
            if query:
                url += ("&" if "?" in url else "?") + query
        else:
            headers = self._own_headers(client.headers, own_body=like is None)
        return Outgoing(url, headers, dumps(body))

    def _own_headers(self, sent: Mapping[str, str], *, own_body: bool) -> CIMultiDict[str]:
        headers = CIMultiDict({"content-type": "application/json", **self.dialect.required_headers})
        kept = _HEADERS_FOR_ANY_HOST + (() if own_body else self.dialect.protocol_headers)
        for name in kept:
            # A subscription's markers would make the provider take an API key for a login.
            values = [
                it for it in sent.get(name, "").split(",") if not it.strip().startswith("oauth-")
            ]
            if any(values):
                headers[name] = ",".join(values)
        if host_of(self.base_url) == _OPENCODE_HOST and "x-opencode-session-id" in sent:
            headers["x-opencode-session"] = sent[
                "x-opencode-session-id"
            ]  # it routes caches by this
        if self.credential.secret:
            headers.update(self.dialect.key_headers(self.credential.secret))
        return headers
