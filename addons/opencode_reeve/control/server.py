"""A command's gate. The plugin sends it plain HTTP on loopback, so it needs no proxy and no CA."""

import asyncio
import gc
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from multidict import CIMultiDict

from ..app.gate import Gate
from ..config import paths
from ..providers.catalog_source import CatalogSource, catalog_location
from ..providers.network import shell_network
from ..transport.messages import BufferedResponse, HttpRequest
from .delivery import Delivery
from .endpoint import Endpoint, Head

_BACKLOG = 1024
_IDLE_SECONDS = 24 * 3600  # a client's next request must not meet a connection as it closes
_LONGEST_HEADER_BYTES = 1 << 16  # a login's token runs to several KB


async def gate_for_shell(home: Path, command: str) -> Gate:
    """With this shell's keys, proxy and certificates. Raises ConfigError."""
    network = shell_network()
    roots = asyncio.get_running_loop().run_in_executor(None, network.tls_for, "")
    catalog = CatalogSource(catalog_location())
    gate = Gate(paths.fallback_file(), home, catalog, network, command=command)
    gate.projects.directory = Path.cwd()
    gc.freeze()  # else each large request has the collector walk all that the start made
    await roots
    return gate


@asynccontextmanager
async def serving(listener: socket.socket, gate: Gate, key: str) -> AsyncIterator[None]:
    """Serve the gate to clients that have `key`, and close it at the end."""
    endpoint = Endpoint(gate, (key,), is_private=True)
    server = _Server(endpoint)
    listening = await asyncio.get_running_loop().create_server(
        server, sock=listener, backlog=_BACKLOG
    )
    try:
        yield
    finally:
        listening.close()
        gate.subagents.close()  # first, so that the cause is not taken for opencode's hanging up
        await server.cancel_open()
        await gate.close()


class _Server(web.Server):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(
            self._handle,
            handler_cancellation=True,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=_IDLE_SECONDS,
            max_field_size=_LONGEST_HEADER_BYTES,
        )
        self._endpoint = endpoint
        self._open: set[asyncio.Task[None]] = set()

    async def cancel_open(self) -> None:
        for task in self._open:
            task.cancel()
        await asyncio.gather(*self._open, return_exceptions=True)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        endpoint, headers = self._endpoint, CIMultiDict(request.headers)
        head = Head(request.method, request.raw_path, headers, "127.0.0.1")
        admitted = endpoint.admit(head)
        if isinstance(admitted, BufferedResponse):
            return web.Response(
                status=admitted.status, headers=admitted.headers, body=admitted.body
            )
        url = admitted.url if admitted else f"http://{request.host}{request.raw_path}"
        headers.popall("host", None)
        sent = HttpRequest(url, headers, await request.content.read())
        connection = admitted.origin.report.run if admitted else ""  # it lasts as long as the gate
        handling = await (
            endpoint.passing(sent, connection, admitted)
            if admitted
            else endpoint.own(head, sent, connection)
        )
        if handling is None:
            raise web.HTTPNotFound
        delivery = Delivery(handling.serve)
        self._open.add(delivery.task)
        delivery.task.add_done_callback(self._open.discard)
        return await delivery.response_to(request)
