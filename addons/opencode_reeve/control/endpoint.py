"""The gate's front door, the same behind mitmproxy and in a command's gate."""

import asyncio
import hmac
from collections.abc import Awaitable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from multidict import CIMultiDict

from ..app.gate import Gate
from ..dialects import CHAT, dialect_of_path
from ..exchange.exchange import Exchange
from ..exchange.recognition import recognise
from ..panel import page
from ..pipeline.context import Context
from ..providers.registry import host_of, is_loopback
from ..transport.inflating import TooLargeError, inflate
from ..transport.messages import BufferedResponse, HttpRequest
from . import api
from .delivery import Delivery, Serve
from .plugins import TICKET_PREFIX, Plugins, Ticket

_WHAT_IS_SERVED = "Reeve serves its panel at /, POST /v1/chat/completions and GET /v1/models."


@dataclass(frozen=True)
class RequestHead:
    """The method, path and headers of a request to the gate's own address."""

    method: str
    path: str  # without its query
    headers: CIMultiDict[str]
    local_address: str

    @property
    def is_for_a_tier(self) -> bool:
        return self.method == "POST" and dialect_of_path(self.path) is not None


class Handler(NamedTuple):
    """Writes the response to one request, once it is given the connection."""

    serve: Serve
    ctx: Context | None = None  # None for a request that is refused unread


class Endpoint:
    """Checks who may use the gate, and turns a model request into an exchange."""

    def __init__(self, gate: Gate, secrets: tuple[str, ...], *, is_private: bool) -> None:
        """A private gate is one command's, and its tiers need a secret too."""
        self.gate = gate
        self.plugins = Plugins()
        self._secrets = secrets
        self._is_private = is_private

    def admit(self, head: RequestHead) -> Ticket | BufferedResponse | None:
        """The ticket of a request that the plugin has routed, or an error, or None to go on."""
        path, host, origin = head.path, head.headers.get("host", ""), head.headers.get("origin")
        if path.startswith(TICKET_PREFIX):
            # opencode retries on this status, and its plugin then gets a new ticket.
            return self.plugins.claim(path) or _error(503, "Reeve's gate has just restarted.")
        # A web page can reach loopback too: from its own origin, or by a name that it points here.
        name = host_of(f"//{host}")
        if not (is_loopback(name) or name == head.local_address):
            return _error(403, "Reeve answers only under its own address, such as 127.0.0.1.")
        if origin is not None and origin.partition("://")[2] != host:
            return _error(403, "Reeve does not answer other sites' pages.")
        if head.method == "GET" and path in page.FILES:
            return None
        is_api = path.startswith(api.PREFIX)
        if is_api and not self._has_secret(head):
            return _error(401, "This needs the token. `reeve panel` opens the page with it.")
        if self._is_private and not self._has_secret(head):
            return _error(401, "This gate is for one command. `reeve serve` starts a shared one.")
        if is_api or head.is_for_a_tier or path in api.MODEL_LISTS:
            return None
        return _error(404, _WHAT_IS_SERVED)

    async def handler_for(
        self, sent: HttpRequest, connection: str, ticket: Ticket | None, *, is_own_address: bool
    ) -> Handler | None:
        """None for a request that is not to a model."""
        path, content = f"/{sent.url.split('/', 3)[-1]}", sent.body
        if (dialect := dialect_of_path(path)) is None:
            return None
        if encoding := sent.headers.get("content-encoding"):
            try:
                content = await asyncio.to_thread(inflate, content, encoding)
            except TooLargeError as error:
                too_large = BufferedResponse.error(dialect, 413, f"Reeve: {error}")
                return Handler(lambda client: client.send(too_large))
            except ValueError:
                pass  # it goes on unread, and its provider may know better
        to_reeve = ticket.is_for_a_tier if ticket else is_own_address
        incoming = recognise(path, sent, content, to_reeve, ticket.origin if ticket else None)
        if incoming is None:
            return None
        exchange = await Exchange.of(self.gate, replace(incoming, connection=connection))

        def serve(client: Delivery) -> Awaitable[None]:
            if ticket:
                client.on_redirect = partial(self.plugins.redirect, ticket)
            return exchange.serve(client)

        return Handler(serve, exchange.ctx)

    def _has_secret(self, head: RequestHead) -> bool:
        given = head.headers.get("authorization", "").removeprefix("Bearer ")
        secret = given.encode(errors="replace")
        return any(hmac.compare_digest(secret, known.encode()) for known in self._secrets)


def _error(status: int, message: str) -> BufferedResponse:
    return BufferedResponse.error(CHAT, status, message)
