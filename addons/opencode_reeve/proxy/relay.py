"""A loopback server in mitmproxy's process, from which it fetches an exchange's response.

mitmproxy's hooks cannot retry a request and still stream its answer. So a model request is pointed
at a one-time path here, and mitmproxy streams back whatever the exchange writes.
"""

import asyncio
import secrets
import socket
from collections.abc import Callable

from aiohttp import web

from ..control.delivery import Delivery, Serve
from ..control.web_server import BACKLOG, WebServer

HOST = "127.0.0.1"
MADE_UP_HEADERS = ("content-type", "server", "date")
ABSENT = "reeve/absent"


class Relay:
    """It also serves the gate's `api`, under a prefix that no other process can guess."""

    def __init__(self, api: web.Application) -> None:
        listener, app = socket.create_server((HOST, 0), backlog=BACKLOG), web.Application()
        self.port: int = listener.getsockname()[1]
        self.api_prefix = f"/{secrets.token_hex(16)}"
        self._waiting: dict[str, tuple[Delivery, Callable[[], None]]] = {}  # by path
        app.router.add_route("*", "/response/{name}", self._respond)
        app.add_subapp(self.api_prefix, api)
        self._server = WebServer(app, listener)

    def start(self, serve: Serve, on_claim: Callable[[], None]) -> str:
        """Start an exchange, so that the provider works while mitmproxy makes its way here.

        Returns the path of its response, which works once and which no other process can guess.
        """
        path = f"/response/{secrets.token_hex(16)}"
        # aiohttp makes up the headers that a response lacks. Marked, they are taken out again.
        delivery = self._server.start(serve, dict.fromkeys(MADE_UP_HEADERS, ABSENT))
        self._waiting[path] = delivery, on_claim
        return path

    def cancel_unclaimed(self, path: str | None) -> None:
        if waiting := self._waiting.pop(path or "", None):
            waiting[0].task.cancel()

    async def close(self) -> None:
        """Let the open exchanges finish, then stop."""
        await asyncio.sleep(1)  # for flows on their way here
        for path in list(self._waiting):
            self.cancel_unclaimed(path)
        await self._server.close(cancel=False)

    async def _respond(self, request: web.Request) -> web.StreamResponse:
        if request.path not in self._waiting:
            raise web.HTTPNotFound
        delivery, on_claim = self._waiting.pop(request.path)
        on_claim()
        return await delivery.respond_to(request)
