"""Who answers a request that reaches a gate, whichever server has taken it in."""

import asyncio
import hmac
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import parse_qsl

from multidict import CIMultiDict

from ..app.gate import Gate
from ..app.tiers import model_list
from ..dialects import CHAT, dialect_of_path
from ..exchange.exchange import Exchange
from ..exchange.recognition import Incoming, recognise
from ..jsonio import dumps
from ..panel import page
from ..providers.registry import host_of, is_loopback
from ..transport.inflating import TooLargeError, inflate
from ..transport.messages import BufferedResponse, ClientConnection, HttpRequest
from . import api
from .plugins import TICKET_PREFIX, Plugins, Ticket
from .redirects import RedirectingClient

type Serve = Callable[[ClientConnection], Awaitable[None]]

_MODEL_LISTS = ("/v1/models", "/models")


@dataclass(frozen=True)
class Head:
    """Of a request to the gate's own address."""

    method: str
    target: str  # the path, with any query
    headers: CIMultiDict[str]
    local_address: str

    @property
    def path(self) -> str:
        return self.target.partition("?")[0].rstrip("/")


@dataclass(frozen=True)
class Handling:
    serve: Serve
    exchange: tuple[Exchange, Incoming] | None = None


class Endpoint:
    def __init__(self, gate: Gate, secrets: tuple[str, ...], *, is_private: bool) -> None:
        """A private gate is one command's, and its tiers need a secret too."""
        self.gate = gate
        self.plugins = Plugins()
        self._api = api.Api(gate, self.plugins)
        self._secrets = secrets
        self._is_private = is_private

    def admit(self, head: Head) -> Ticket | BufferedResponse | None:
        """By its head: a request that the plugin has routed, the whole answer, or None to go on."""
        path, host, origin = head.path, head.headers.get("host", ""), head.headers.get("origin")
        if path.startswith(TICKET_PREFIX):
            # opencode asks again on this status, and its plugin then gets a new ticket.
            return self.plugins.claim(path) or _error(503, "Reeve's gate has just started again.")
        # A web page can reach loopback too: from its own origin, or by a name that it points here.
        name = host_of(f"//{host}")
        if not (is_loopback(name) or name == head.local_address):
            return _error(403, "Reeve answers only under its own address, such as 127.0.0.1.")
        if origin is not None and origin.partition("://")[2] != host:
            return _error(403, "Reeve does not answer other sites' pages.")
        if head.method == "GET" and (file := page.file_at(path)):
            return BufferedResponse(200, CIMultiDict(file[1]), file[0])
        is_api = path.startswith(api.PREFIX)
        if is_api and not self._has_secret(head):
            return _error(401, "This needs the token. `reeve panel` opens the page with it.")
        if self._is_private and not self._has_secret(head):
            return _error(401, "This gate serves one command alone. `reeve serve` serves any.")
        is_known = dialect_of_path(path) if head.method == "POST" else path in _MODEL_LISTS
        if is_api or is_known:
            return None
        return _error(
            404, "Reeve serves its panel at /, POST /v1/chat/completions and GET /v1/models."
        )

    async def own(self, head: Head, sent: HttpRequest, connection: str) -> Handling:
        """For a request that `admit` has let go on."""
        if head.path.startswith(api.PREFIX):
            query = dict(parse_qsl(head.target.partition("?")[2]))
            name = head.path.removeprefix(api.PREFIX)
            request = api.ApiRequest(head.method, name, query, sent.body)
            return Handling(partial(self._api.serve, request))
        if handling := await self._to_model(sent, connection, to_reeve=True):
            return handling
        config = await self.gate.projects.config_in(None, self.gate.config)
        return _fixed(
            BufferedResponse.of(200, "application/json", dumps(model_list(config.chains)))
        )

    async def passing(
        self, sent: HttpRequest, connection: str, ticket: Ticket | None = None
    ) -> Handling | None:
        """For a request to another host. None unless it is to a model, as any with a ticket is."""
        to_reeve = bool(ticket and ticket.is_for_a_tier)
        return await self._to_model(sent, connection, to_reeve=to_reeve, ticket=ticket)

    async def _to_model(
        self, sent: HttpRequest, connection: str, *, to_reeve: bool, ticket: Ticket | None = None
    ) -> Handling | None:
        path, content = f"/{sent.url.split('/', 3)[-1]}", sent.body
        if (dialect := dialect_of_path(path)) is None:
            return None
        if encoding := sent.headers.get("content-encoding"):
            try:
                content = await asyncio.to_thread(inflate, content, encoding)
            except TooLargeError as error:
                return _fixed(BufferedResponse.error(dialect, 413, f"Reeve: {error}"))
            except ValueError:
                pass  # it goes on unread, and its provider may know better
        incoming = recognise(path, sent, content, to_reeve, ticket.origin if ticket else None)
        if incoming is None:
            return None
        incoming = replace(incoming, connection=connection)
        exchange = await Exchange.of(self.gate, incoming)

        def serve(client: ClientConnection) -> Awaitable[None]:
            return exchange.serve(
                RedirectingClient(client, ticket, self.plugins) if ticket else client
            )

        return Handling(serve, (exchange, incoming))

    def _has_secret(self, head: Head) -> bool:
        given = head.headers.get("authorization", "").removeprefix("Bearer ")
        secret = given.encode(errors="replace")
        return any(hmac.compare_digest(secret, known.encode()) for known in self._secrets)


def _fixed(response: BufferedResponse) -> Handling:
    return Handling(lambda client: client.send(response))


def _error(status: int, message: str) -> BufferedResponse:
    return BufferedResponse.error(CHAT, status, message)
