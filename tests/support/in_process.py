"""Real gates inside the test's process, with a clock that the test moves.

`Gates` is for async tests. `InProcessGate` runs it on a thread, for tests with a blocking client.
"""

import asyncio
import json
import shutil
import socket
import ssl
import threading
import time
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from urllib.parse import urlsplit

import aiohttp
import httpx
from multidict import CIMultiDict

from opencode_reeve.app.gate import Gate
from opencode_reeve.control.server import serving
from opencode_reeve.exchange.exchange import Exchange
from opencode_reeve.exchange.recognition import recognise
from opencode_reeve.providers.catalog_source import CatalogSource
from opencode_reeve.providers.network import Network
from opencode_reeve.transport.messages import HttpRequest

from . import catalog
from .client import ACME, CLIENT_KEY
from .mitmdump import GateFiles, wait_for
from .wire import CHAT, session_headers

# A gate takes a longer step of its clock for a sleep of the machine.
_AWAKE_STEP_SECONDS = 9


class Clock:
    """Stands still until the test changes `now`."""

    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


class Client:
    """A client's connection, which collects the response."""

    status, body = None, b""

    async def send(self, response):
        self.status, self.body = response.status, response.body

    async def begin(self, status, headers):
        self.status = status

    async def write(self, data):
        self.body += data

    def abort(self):
        pass


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.002)


class _ScriptedNetwork(Network):
    """Every other host is the scripted provider, whatever NO_PROXY says."""

    def proxy_for(self, host, scheme="https"):
        return None if host == "127.0.0.1" else self.proxies["https"]


@dataclass
class _Server:
    url: str
    stopping: asyncio.Event
    task: asyncio.Task


class Gates:
    """The gates of one user. The catalog has `acme/one`, at $2 and $10 a million tokens."""

    def __init__(self, home, provider, ca_file):
        self.files = GateFiles(home)
        self.home, self.clock, self.catalog = home / ".reeve", Clock(), catalog.write(home)
        tls = ssl.create_default_context(cafile=ca_file)
        proxies = {"https": f"http://127.0.0.1:{provider.proxy_port}"}
        self._network = _ScriptedNetwork(lambda host: tls, proxies)
        self._servers = {}

    def configure(self, **settings):
        self.files.configure(settings)

    async def start(self, **options):
        """`options` are the gate's own, such as `poll_seconds`."""
        config_file, source = self.files.config_file, CatalogSource(str(self.catalog))
        gate = Gate(config_file, self.home, source, self._network, clock=self.clock, **options)
        listener, stopping = socket.create_server(("127.0.0.1", 0)), asyncio.Event()

        async def serve():
            async with serving(listener, gate, CLIENT_KEY):
                await stopping.wait()

        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self._servers[gate] = _Server(url, stopping, asyncio.create_task(serve()))
        await gate.store.catch_up()
        await self.sync()
        return gate

    def url_of(self, gate):
        return self._servers[gate].url

    async def sync(self):
        """Twice if there are several gates, so that each has written before any reads."""
        for gate in list(self._servers) * min(len(self._servers), 2):
            await gate.sync()

    async def pass_time(self, seconds):
        """With the machine awake. To let it sleep, add to `clock.now`."""
        end = self.clock.now + seconds
        while self.clock.now < end:
            self.clock.now = min(self.clock.now + _AWAKE_STEP_SECONDS, end)
            await self.sync()

    async def stop(self, gate):
        server = self._servers.pop(gate)
        server.stopping.set()
        await server.task

    async def stop_all(self):
        for gate in list(self._servers):
            await self.stop(gate)

    async def kill(self, gate):
        """Stop the only gate, and leave its files as they were while it ran."""
        await self.sync()
        await until(lambda: not gate.ledger.unwritten)
        copy = self.home.with_name("killed")
        shutil.copytree(self.home, copy, ignore=shutil.ignore_patterns("*-shm"))
        await self.stop(gate)
        shutil.rmtree(self.home)
        copy.rename(self.home)

    async def serve(self, gate, url, headers, content, client):
        """Hand a model request to the gate, as the proxy does."""
        path = urlsplit(url)._replace(scheme="", netloc="").geturl()
        incoming = recognise(path, HttpRequest(url, CIMultiDict(headers), content), content, False)
        assert incoming, f"{url} is not a request to a model"
        await (await Exchange.of(gate, incoming)).serve(client)

    async def post(
        self, gate, session=None, parent=None, *, model="one", history=(), api=CHAT, **more
    ):
        client = more.get("client") or Client()
        body = api.request(
            model, tools=["read", "glob"], text=more.get("text", f"Task of {session}")
        )
        if history:
            body["messages"] += history
        headers = session_headers(session, parent) if session else {}
        headers["authorization"] = f"Bearer {more.get('key', 'sk-acme-secret')}"
        await self.serve(gate, ACME + api.path(model), headers, json.dumps(body).encode(), client)
        return client

    async def control(self, gate, name, **body):
        """The response to POST /reeve/`name`."""
        url, key = f"{self.url_of(gate)}/reeve/{name}", {"authorization": f"Bearer {CLIENT_KEY}"}
        async with aiohttp.request("POST", url, json=body, headers=key) as response:
            response.raise_for_status()
            return await response.json()

    def rows(self):
        return self.files.rows()

    def tasks(self):
        """The subagents in ledger.json, by session."""
        file = self.home / "ledger.json"
        tasks = json.loads(file.read_bytes())["tasks"] if file.exists() else []
        return {task["taskID"]: task for task in tasks}


class InProcessGate(GateFiles):
    """One gate of `gates`, on a thread. A test uses it as it would use a mitmdump.Gate."""

    key = CLIENT_KEY

    def __init__(self, gates, log):
        super().__init__(gates.files.home)
        self.clock = gates.clock
        self._gates, self._log, self._gate = gates, log, None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    @property
    def output(self):
        return self._log.getvalue()

    def start(self, *, catalog=None, **options):
        """`catalog` is a file or a URL, or "" for none. It holds for later starts too."""
        if catalog is not None:
            self._gates.catalog = catalog
        self._gate = self._run(self._gates.start(**options))
        self.url = self._gates.url_of(self._gate)
        return self

    def stop(self):
        self._run(self._gates.stop_all())
        self._gate = None
        return self

    def kill(self):
        self._run(self._gates.kill(self._gate))
        self._gate = None
        return self

    def close(self):
        self.stop()
        self._run(self._loop.shutdown_default_executor())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def configure(self, settings, file=None):
        if super().configure(settings, file) and self._gate:
            self._run(self._gate.read_files())

    def sync(self):
        self._run(self._gates.sync())

    def pass_time(self, seconds):
        self._run(self._gates.pass_time(seconds))

    def control(self, name, **body):
        return self._run(self._gates.control(self._gate, name, **body))

    def settle(self):
        """Wait until the rows so far are in the ledger."""
        wait_for(lambda: not self._gate.ledger.unwritten, "the rows")
        return self

    def client_options(self, library):
        """For a client of `library`, which is httpx or httpx2."""
        return {"transport": _Transport(self, library), "trust_env": False}

    def client(self, proxy=None, **options):
        """`proxy` has no effect: the URL decides if a request is for the gate's own address."""
        return httpx.Client(**self.client_options(httpx) | {"timeout": 20} | options)

    def submit(self, url, headers, content, client):
        request = self._gates.serve(self._gate, url, headers, content, client)
        return asyncio.run_coroutine_threadsafe(request, self._loop)

    def _all_tasks(self):
        self.sync()
        return super()._all_tasks()

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(30)


class _Pipe:
    """A client's connection, which passes the response to another thread piece by piece."""

    END, ABORTED = object(), object()

    def __init__(self):
        self.pieces = SimpleQueue()

    async def send(self, response):
        await self.begin(response.status, response.headers)
        await self.write(response.body)

    async def begin(self, status, headers):
        self.pieces.put((status, list(headers.items())))

    async def write(self, data):
        self.pieces.put(data)

    def abort(self):
        self.pieces.put(self.ABORTED)


class _Transport(httpx.BaseTransport):
    """Hands each request to the gate. httpx2, which some SDKs use, has the same interface."""

    def __init__(self, gate, library):
        self._gate, self._library = gate, library

    def handle_request(self, request):
        library, url = self._library, str(request.url)
        if url.startswith(f"{self._gate.url}/"):
            with library.HTTPTransport(verify=False) as direct:  # plain HTTP
                response = direct.handle_request(request)
                return library.Response(
                    response.status_code, headers=response.headers, content=response.read()
                )
        pieces = self._pieces(request)
        status, headers = next(pieces)

        class Body(library.SyncByteStream):
            def __iter__(self):
                return pieces

            def close(self):
                pieces.close()

        return library.Response(status, headers=headers, stream=Body())

    def _pieces(self, request):
        """The status and headers, then the body's pieces. To close this is to hang up."""
        headers = {name: value for name, value in request.headers.items() if name != "host"}
        pipe = _Pipe()
        served = self._gate.submit(str(request.url), headers, request.read(), pipe)
        served.add_done_callback(lambda _: pipe.pieces.put(pipe.END))
        try:
            while (piece := pipe.pieces.get(timeout=20)) is not pipe.END:
                if piece is pipe.ABORTED:
                    raise self._library.RemoteProtocolError("the gate broke off its response")
                yield piece
            served.result()
        except Empty:
            raise self._library.ReadTimeout("the gate is silent") from None
        finally:
            served.cancel()
