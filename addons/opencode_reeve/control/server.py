"""A command's gate. The plugin sends it plain HTTP on loopback, so it needs no proxy and no CA."""

import asyncio
import gc
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler
from multidict import CIMultiDict

from ..app.gate import Gate
from ..config import paths
from ..providers.catalog_source import CatalogSource, catalog_location
from ..providers.network import shell_network
from ..transport.messages import BufferedResponse, HttpRequest
from .api import application
from .endpoint import Endpoint, RequestHead
from .web_server import WebServer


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

    @web.middleware
    async def front_door(request: web.Request, handler: Handler) -> web.StreamResponse:
        headers = CIMultiDict(request.headers)
        head = RequestHead(request.method, request.rel_url.raw_path, headers, "127.0.0.1")
        ticket = endpoint.admit(head)
        if isinstance(ticket, BufferedResponse):
            return web.Response(status=ticket.status, headers=ticket.headers, body=ticket.body)
        if not (ticket or head.is_for_a_tier):
            return await handler(request)
        url = ticket.url if ticket else f"http://{request.host}{request.raw_path}"
        headers.popall("host", None)
        sent = HttpRequest(url, headers, await request.content.read())
        connection = ticket.origin.report.run if ticket else ""  # it lasts as long as the gate
        found = await endpoint.handler_for(sent, connection, ticket, is_own_address=True)
        if found is None:
            raise web.HTTPNotFound
        return await server.start(found.serve).respond_to(request)

    app = application(gate, endpoint.plugins)
    app.middlewares.append(front_door)
    server = WebServer(app, listener)
    try:
        yield
    finally:
        gate.subagents.close()  # first, so that the cause is not taken for opencode's hanging up
        await server.close(cancel=True)
        await gate.close()
