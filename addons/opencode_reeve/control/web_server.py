"""An aiohttp server on a socket that is already bound, with the exchanges that it runs."""

import asyncio
import socket

from aiohttp import web

from .delivery import Delivery, Serve

BACKLOG = 1024

_IDLE_SECONDS = 24 * 3600  # a client's next request must not meet a connection as it closes
_LONGEST_HEADER_BYTES = 1 << 16  # a login's token runs to several KB


class WebServer:
    def __init__(self, app: web.Application, listener: socket.socket) -> None:
        """It starts in the background, since mitmproxy's `running` hook cannot wait."""
        self._runner = web.AppRunner(
            app,
            handler_cancellation=True,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=_IDLE_SECONDS,
            max_field_size=_LONGEST_HEADER_BYTES,
            shutdown_timeout=0.01,  # by then only the panel's feed is open, and it never ends
        )
        self._open: set[asyncio.Task[None]] = set()
        self._listening = asyncio.create_task(self._listen(listener))

    def start(self, serve: Serve, default_headers: dict[str, str] | None = None) -> Delivery:
        delivery = Delivery(serve, default_headers)
        self._open.add(delivery.task)
        delivery.task.add_done_callback(self._open.discard)
        return delivery

    async def close(self, *, cancel: bool) -> None:
        """Waits for the open exchanges, which it may `cancel` first."""
        (await self._listening).close()
        for task in self._open if cancel else ():
            task.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)
        await self._runner.cleanup()

    async def _listen(self, listener: socket.socket) -> asyncio.Server:
        await self._runner.setup()
        assert self._runner.server
        loop = asyncio.get_running_loop()
        return await loop.create_server(self._runner.server, sock=listener, backlog=BACKLOG)
