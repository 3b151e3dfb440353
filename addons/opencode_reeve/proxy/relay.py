"""A loopback server inside the proxy's process, which serves the exchanges.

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
_BACKLOG = 1024
_IDLE_SECONDS = 24 * 3600  # mitmproxy closes its side with the client's connection


class Relay:
    def __init__(self) -> None:
        # Bound here and now, since mitmproxy's `running` hook cannot wait.
        self._socket = socket.create_server((HOST, 0), backlog=_BACKLOG)
        self.port: int = self._socket.getsockname()[1]
        self._tickets: dict[str, Serve] = {}
        self._open = 0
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

    def issue(self, serve: Serve) -> str:
        """The path at which `serve` will run, once. No other local process can guess it."""
        ticket = f"/{secrets.token_hex(16)}"
        self._tickets[ticket] = serve
        return ticket

    def revoke(self, ticket: str) -> None:
        self._tickets.pop(ticket, None)

    async def close(self) -> None:
        """Let the open exchanges finish, then stop."""
        await asyncio.sleep(1)  # for tickets on their way here
        (await self._listening).close()
        while self._open:  # noqa: ASYNC110 - only after a script reload, and in no hurry
            await asyncio.sleep(1)
        await self._server.shutdown(1)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        serve = self._tickets.pop(request.path, None)
        if serve is None:
            return web.Response(status=404)
        client = _RelayClient(request)
        self._open += 1
        try:
            await serve(client)
        except Exception:
            logger.exception("Reeve failed while it served a request")
            client.break_off()
        finally:
            self._open -= 1
        return client.response


class _RelayClient:
    def __init__(self, request: web.BaseRequest) -> None:
        self._request = request
        self.response = web.StreamResponse(status=502)

    async def send(self, reply: WholeReply) -> None:
        self.response = web.Response(status=reply.status, headers=reply.headers, body=reply.body)

    async def begin(self, status: int, headers: CIMultiDict[str]) -> None:
        self.response = web.StreamResponse(status=status, headers=headers)
        await self._unless_gone(self.response.prepare(self._request))

    async def write(self, data: bytes) -> None:
        await self._unless_gone(self.response.write(data))

    def break_off(self) -> None:
        if self._request.transport:
            self._request.transport.close()  # sends what was written, but no last chunk

    @staticmethod
    async def _unless_gone(step: Awaitable[object]) -> None:
        try:
            await step
        except ConnectionError as error:
            raise asyncio.CancelledError from error
