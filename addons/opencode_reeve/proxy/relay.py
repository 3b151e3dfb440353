"""A loopback server inside the proxy's process, from which mitmproxy fetches an exchange's reply.

mitmproxy's hooks cannot retry a request and still stream its answer. So a model request is pointed
here with a ticket in place of its body, and mitmproxy streams back whatever the exchange writes.
"""

import asyncio
import logging
import secrets
import socket
from collections.abc import Awaitable, Callable

from aiohttp import web
from multidict import CIMultiDict

from ..fallback.client import Client, WholeReply

logger = logging.getLogger(__name__)

type Serve = Callable[[Client], Awaitable[None]]

HOST = "127.0.0.1"
MADE_UP_HEADERS = ("content-type", "server", "date")
ABSENT = "reeve/absent"
_BACKLOG = 1024
_IDLE_SECONDS = 24 * 3600  # mitmproxy closes its side with the client's connection


class Relay:
    def __init__(self) -> None:
        # Bound here and now, since mitmproxy's `running` hook cannot wait.
        self._socket = socket.create_server((HOST, 0), backlog=_BACKLOG)
        self.port: int = self._socket.getsockname()[1]
        self._tickets: dict[str, _Delivery] = {}
        self._open: set[asyncio.Task[None]] = set()
        self._server = web.Server(
            self._handle,
            handler_cancellation=True,
            access_log=None,
            keepalive_timeout=_IDLE_SECONDS,
        )
        loop = asyncio.get_running_loop()
        self._listening = loop.create_task(
            loop.create_server(self._server, sock=self._socket, backlog=_BACKLOG)
        )

    def start(self, serve: Serve, on_claim: Callable[[], None]) -> str:
        """Start an exchange, so that the provider works while mitmproxy makes its way here.

        Returns the path of its reply, which serves once and which no other process can guess.
        """
        ticket = f"/{secrets.token_hex(16)}"
        self._tickets[ticket] = delivery = _Delivery(serve, on_claim)
        self._open.add(delivery.task)
        delivery.task.add_done_callback(self._open.discard)
        return ticket

    def cancel_unclaimed(self, ticket: str | None) -> None:
        if delivery := self._tickets.pop(ticket or "", None):
            delivery.task.cancel()

    async def close(self) -> None:
        """Let the open exchanges finish, then stop."""
        await asyncio.sleep(1)  # for tickets on their way here
        (await self._listening).close()
        for ticket in list(self._tickets):
            self.cancel_unclaimed(ticket)
        if self._open:
            await asyncio.wait(self._open)
        await self._server.shutdown()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        delivery = self._tickets.pop(request.path, None)
        return await delivery.claim(request) if delivery else web.Response(status=404)


class _Delivery:
    """One exchange, and the client that it writes to."""

    def __init__(self, serve: Serve, on_claim: Callable[[], None]) -> None:
        self._on_claim = on_claim
        self._request: asyncio.Future[web.BaseRequest] = asyncio.Future()
        self._response = web.StreamResponse(status=502)
        self.task = asyncio.create_task(self._run(serve))

    async def claim(self, request: web.BaseRequest) -> web.StreamResponse:
        self._request.set_result(request)
        self._on_claim()
        await self.task  # a hang-up cancels this handler, and so the exchange
        return self._response

    async def send(self, reply: WholeReply) -> None:
        self._response = web.Response(
            status=reply.status, headers=_marked(reply.headers), body=reply.body
        )

    async def begin(self, status: int, headers: CIMultiDict[str]) -> None:
        self._response = web.StreamResponse(status=status, headers=_marked(headers))
        await _unless_gone(self._response.prepare(await self._request))

    async def write(self, data: bytes) -> None:
        await _unless_gone(self._response.write(data))

    def break_off(self) -> None:
        if self._response.prepared and (transport := self._request.result().transport):
            transport.close()  # sends what was written, but no last chunk

    async def _run(self, serve: Serve) -> None:
        try:
            await serve(self)
        except Exception:
            logger.exception("Reeve failed while it served a request")
            self.break_off()


def _marked(headers: CIMultiDict[str]) -> CIMultiDict[str]:
    """aiohttp makes up the headers that a reply lacks. Marked, they are taken out again."""
    marked = headers.copy()
    for name in MADE_UP_HEADERS:
        marked.setdefault(name, ABSENT)
    return marked


async def _unless_gone(step: Awaitable[object]) -> None:
    try:
        await step
    except ConnectionError as error:
        raise asyncio.CancelledError from error
