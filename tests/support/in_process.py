"""Real gates on one home, inside the test's process, with a clock that the test moves."""

import asyncio
import json
import ssl
import time
from contextlib import asynccontextmanager

from multidict import CIMultiDict

from opencode_reeve.app.gate import Gate
from opencode_reeve.exchange.exchange import Exchange
from opencode_reeve.exchange.recognition import recognise
from opencode_reeve.providers.catalog_source import CatalogSource
from opencode_reeve.providers.network import Network
from opencode_reeve.transport.messages import HttpRequest

from . import catalog
from .wire import CHAT, session_headers


class Clock:
    def __init__(self):
        self.now = time.time()

    def __call__(self):
        return self.now


class Client:
    status, body = None, b""

    async def send(self, reply):
        self.status, self.body = reply.status, reply.body

    async def begin(self, status, headers):
        self.status = status

    async def write(self, data):
        self.body += data

    def abort(self):
        pass


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


class Gates:
    """The provider `acme` has the priced models `one` and `two`, at $2 and $10 a million."""

    def __init__(self, home, provider):
        self.home, self.clock, self.started = home / ".reeve", Clock(), []
        self._url = f"{provider.url}/acme"
        self._config, self._catalog = home / "fallback.jsonc", home / "catalog.json"
        models = {name: catalog.model() for name in ("one", "two")}
        self._catalog.write_text(json.dumps({"acme": {"api": self._url, "models": models}}))
        self.configure()

    def configure(self, **settings):
        providers = {"acme": {"base_url": self._url, "key": "sk-acme-secret"}}
        self._config.write_text(json.dumps({"providers": providers} | settings))

    async def start(self, **options):
        network = Network(lambda host: ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        source = CatalogSource(str(self._catalog))
        self.started.append(
            Gate(self._config, self.home, source, network, clock=self.clock, **options)
        )
        await self.started[-1].store.catch_up()
        await self.sync()
        return self.started[-1]

    async def sync(self):
        """Twice, so that each has written before any reads."""
        for gate in self.started * 2:
            await gate.sync()

    async def stop(self, gate):
        self.started.remove(gate)
        await gate.close()

    async def post(
        self, gate, session=None, parent=None, *, model="one", history=(), api=CHAT, **more
    ):
        client = more.get("client") or Client()
        body = api.request(
            model, tools=["read", "glob"], text=more.get("text", f"Task of {session}")
        )
        if history:
            body["messages"] += history
        headers = CIMultiDict(session_headers(session, parent) if session else {})
        headers["authorization"] = f"Bearer {more.get('key', 'sk-acme-secret')}"
        path, content = api.path(model), json.dumps(body).encode()
        incoming = recognise(path, HttpRequest(self._url + path, headers, content), content, False)
        await (await Exchange.of(gate, incoming)).serve(client)
        return client

    def rows(self):
        return list(map(json.loads, (self.home / "gate.jsonl").read_bytes().splitlines()))

    def tasks(self):
        tasks = json.loads((self.home / "ledger.json").read_bytes())["tasks"]
        return {task["taskID"]: task for task in tasks}


@asynccontextmanager
async def gates_on(home, provider):
    gates = Gates(home, provider)
    try:
        yield gates
    finally:
        for gate in gates.started:
            await gate.close()
