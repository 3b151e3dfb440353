"""A scripted provider on loopback: plain HTTP, TLS, and a proxy that leads any host to it."""

import asyncio
import json
import re
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import web

from .wire import api_of

RESET, HANG = "reset", "hang"


@dataclass
class ScriptedResponse:
    """A scripted response.

    Steps are bytes to send, seconds to pause, an Event to wait for, a call, RESET or HANG.
    """

    steps: list
    status: int = 200
    headers: dict = field(default_factory=lambda: {"content-type": "text/event-stream"})


def json_response(payload, status=200, **headers):
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return ScriptedResponse(
        [body],
        status,
        {"content-type": "application/json", "content-length": str(len(body)), **headers},
    )


def error(status, message="No.", code=None, **headers):
    return json_response({"error": {"message": message, "code": code}}, status, **headers)


def says(text="", calls=(), thought=None):
    """A good response in the request's own API and form."""

    def respond(seen):
        if seen.stream:
            return ScriptedResponse(seen.api.stream(text, calls, thought).events)
        return json_response(seen.api.document(text, calls, thought))

    return respond


@dataclass
class Seen:
    """One request that reached the provider."""

    method: str
    host: str
    path: str
    headers: dict
    raw: bytes
    at: float = field(default_factory=time.perf_counter)
    hung_up: threading.Event = field(default_factory=threading.Event)

    @property
    def api(self):
        return api_of(self.path)

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def model(self):
        if found := re.search(r"/models/([^:]+):", self.path):
            return found[1]
        with suppress(ValueError, KeyError, TypeError, RecursionError):
            return self.body["model"]
        return None

    @property
    def stream(self):
        return ":streamGenerate" in self.path or self.body.get("stream") is True

    @property
    def history(self):
        return self.api.history(self.body)


class Provider:
    def __init__(self, certificate):
        self.seen = []
        self.tunnels = []
        self.scripts = {}
        self._loop = asyncio.new_event_loop()
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate)
        asyncio.run_coroutine_threadsafe(self._start(tls), self._loop).result()

    def script(self, model, *replies):
        """Replies, or functions of the request, in turn. The last repeats. None is any model."""
        self.scripts[model] = list(replies)

    def reset(self):
        self.seen, self.tunnels, self.scripts = [], [], {}

    @property
    def models_requested(self):
        return [seen.model for seen in self.seen]

    async def _start(self, tls):
        server = web.Server(
            self._handle, handler_cancellation=True, access_log=None, auto_decompress=False
        )
        servers = [
            await self._loop.create_server(server, "127.0.0.1", 0, backlog=1024),
            await self._loop.create_server(server, "127.0.0.1", 0, ssl=tls),
            await asyncio.start_server(self._tunnel, "127.0.0.1", 0),
        ]
        self.port, self.tls_port, self.proxy_port = (
            listening.sockets[0].getsockname()[1] for listening in servers
        )
        self.url = f"http://127.0.0.1:{self.port}"

    async def _handle(self, request):
        headers = {name.lower(): value for name, value in request.headers.items()}
        seen = Seen(
            request.method, request.host, request.raw_path, headers, await request.content.read()
        )
        self.seen.append(seen)
        script = (
            self.scripts.get(seen.model) or self.scripts.get(None) or [error(418, "unscripted")]
        )
        reply = script.pop(0) if len(script) > 1 else script[0]
        try:
            return await self._play(reply(seen) if callable(reply) else reply, request)
        except (asyncio.CancelledError, ConnectionError):
            seen.hung_up.set()
            raise asyncio.CancelledError from None

    async def _play(self, reply, request):
        response = web.StreamResponse(status=reply.status, headers=reply.headers)
        for step in reply.steps:
            if isinstance(step, bytes):
                await response.prepare(request)
                await response.write(step)
            elif callable(step):
                step()
            elif step == RESET:
                request.transport.abort()
                return response
            elif isinstance(step, threading.Event):
                await asyncio.to_thread(step.wait, 20)
            else:
                await asyncio.sleep(60 if step == HANG else step)
        return response

    async def _tunnel(self, reader, writer):
        """Whatever host is asked for, the connection ends at this provider."""
        with suppress(OSError, asyncio.IncompleteReadError):
            head = await reader.readuntil(b"\r\n\r\n")
            self.tunnels.append(head.decode())
            is_tunnel = head.startswith(b"CONNECT")
            port = self.tls_port if is_tunnel else self.port
            far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
            if is_tunnel:
                writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                far_writer.write(head)
            await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))
        writer.close()


async def _pipe(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    writer.close()
