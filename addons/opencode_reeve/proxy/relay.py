"""A loopback server inside the proxy's process, from which mitmproxy fetches an exchange's response.

mitmproxy's hooks cannot retry a request and still stream its answer. So a model request is pointed
here with a ticket in place of its body, and mitmproxy streams back whatever the exchange writes.
"""

import asyncio
import secrets
import socket
from collections.abc import Callable

from aiohttp import web

from ..control.delivery import Delivery
from ..control.endpoint import Serve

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
        self._tickets: dict[str, tuple[Delivery, Callable[[], None]]] = {}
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

        Returns the path of its response, which serves once and which no other process can guess.
        """
        ticket = f"/{secrets.token_hex(16)}"
        # aiohttp makes up the headers that a response lacks. Marked, they are taken out again.
        delivery = Delivery(serve, dict.fromkeys(MADE_UP_HEADERS, ABSENT))
        self._tickets[ticket] = delivery, on_claim
        self._open.add(delivery.task)
        delivery.task.add_done_callback(self._open.discard)
        return ticket

    def cancel_unclaimed(self, ticket: str | None) -> None:
        if waiting := self._tickets.pop(ticket or "", None):
            waiting[0].task.cancel()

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
        if request.path not in self._tickets:
            return web.Response(status=404)
        delivery, on_claim = self._tickets.pop(request.path)
        on_claim()
        return await delivery.response_to(request)
