"""The addon: mitmproxy's hooks, each a few lines that hand over to the gate."""

import asyncio
import atexit
import logging
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from urllib.parse import quote

from mitmproxy import connection, ctx, exceptions, http, tls
from mitmproxy.addonmanager import Loader
from mitmproxy.proxy import layer

from ..config import paths
from ..config.address import Address
from ..config.jsonc import ConfigError
from ..dialects import dialect_of_path
from ..exchange.exchange import Exchange
from ..exchange.gate import Gate
from ..exchange.recognition import recognise
from ..panel.api import Api
from ..providers.catalog_source import CatalogSource
from . import flows, launched, listening, own_port, trust
from .banner import banner
from .options import add_options, adjust_mitmproxy
from .relay import Relay
from .terminal import prepare_logging

logger = logging.getLogger(__name__)

_NETWORK_OPTIONS = {
    "ssl_insecure",
    "ssl_verify_upstream_trusted_ca",
    "ssl_verify_upstream_trusted_confdir",
    "client_certs",
    "mode",
    "upstream_auth",
}
# Holds the tasks that outlive an addon: after a script reload its streams still finish.
_background: set[asyncio.Task[None]] = set()


class Reeve:
    def __init__(self) -> None:
        self._gate: Gate | None = None
        self._relay: Relay | None = None
        self._api: Api | None = None
        self._marks: dict[str, str] = {}  # by client connection
        self._own_port = own_port.OwnPort()

    def load(self, loader: Loader) -> None:
        add_options(loader)
        adjust_mitmproxy(ctx.options)
        prepare_logging(verbose=getattr(ctx.options, "termlog_verbosity", "") == "debug")

    def configure(self, updated: set[str]) -> None:
        if self._gate is None:
            return
        if danger := listening.exposure():
            raise exceptions.OptionsError(danger)
        if updated & _NETWORK_OPTIONS:
            self._gate.upstream.network = trust.network_of(ctx.options)

    def running(self) -> None:
        if not listening.addresses():
            return  # saved flows are being read, and nothing is served
        try:
            if danger := listening.exposure():
                raise ConfigError(danger)
            home = paths.home(ctx.options.reeve_home)
            ca_bundle = trust.prepare(ctx.options, home)
            config_file = paths.fallback_file(ctx.options.reeve_config)
            catalog = CatalogSource(ctx.options.reeve_catalog)
            gate = Gate(config_file, home, catalog, trust.network_of(ctx.options))
        except (ConfigError, OSError) as error:
            logger.error("Reeve does not start: %s", error)  # mitmproxy exits on a logged error
            return
        self._gate, self._relay, self._api = gate, Relay(), Api(gate)
        atexit.register(gate.ledger.close)  # by then the open exchanges have been cancelled
        _in_background(_open(gate, self._api, ca_bundle))

    def done(self) -> None:
        if self._gate and self._relay:
            _in_background(_retire(self._gate, self._relay))
        self._gate = self._relay = None

    def client_connected(self, client: connection.Client) -> None:
        if not listening.admits(client.peername[0]):
            client.error = "Reeve serves only this machine, unless proxyauth is set."

    def client_disconnected(self, client: connection.Client) -> None:
        self._own_port.forget(client.id)
        self._marks.pop(client.id, None)
        if self._gate:
            self._gate.children.connection_closed(client.id)

    def next_layer(self, data: layer.NextLayer) -> None:
        self._own_port.note_opening(data)

    def http_connect(self, flow: http.HTTPFlow) -> None:
        if mark := launched.take_mark(flow):
            self._marks[flow.client_conn.id] = mark

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        address = data.context.server.address
        if (
            address is None
            or self._is_model_host(address[0])
            or self._is_model_host(data.client_hello.sni or "")
        ):
            return
        data.ignore_connection = True
        if self._gate and self._gate.is_first(f"tunnel to {address[0]}"):
            hint = f"If it serves models, add --set reeve_hosts={address[0]}"
            logger.info("Reeve: %s is tunnelled, not inspected. %s", address[0], hint)

    def tls_failed_client(self, data: tls.TlsData) -> None:
        if self._gate and self._gate.is_first("client refused the CA"):
            logger.warning(
                "Reeve: a client broke off TLS to %s. Most likely it does not trust Reeve's CA: "
                "set the variables printed at the start, then start the client again.",
                data.conn.sni or "a model host",
            )

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if not flow.live or flow.response:
            return
        request = flow.request
        self.http_connect(flow)
        launched.resolve_alias(flow)
        if self._gate and self._own_port.is_addressed(flow):
            flow.response = own_port.answer(flow, self._gate.setup.chains)
            return
        dialect = dialect_of_path(request.path)
        if dialect is None or request.method != "POST":
            request.stream = True
        if dialect and "upgrade" in request.headers and self._is_gated(request):
            # A WebSocket would bypass the gate. On 426 clients send the same request over HTTP.
            request.stream = False
            flow.response = http.Response.make(426, b"Reeve gates this API over HTTP only.\n")

    async def request(self, flow: http.HTTPFlow) -> None:
        gate, relay, request = self._gate, self._relay, flow.request
        if not (gate and relay and flow.live) or flow.response or flow.error or request.stream:
            return
        to_reeve = self._own_port.is_addressed(flow)
        if to_reeve and self._api and (asked := own_port.asked_of_api(request)):
            flows.point_at_relay(flow, relay.port, relay.start(partial(self._api.serve, asked)))
        elif request.method == "POST":
            content = request.raw_content
            if "content-encoding" in request.headers:
                content = await asyncio.to_thread(request.get_content, strict=False)
            if incoming := recognise(
                request.path, flows.as_sent(request), content or b"", to_reeve
            ):
                client = flow.client_conn.id
                launch = gate.launches.get(self._marks.get(client, ""))
                exchange = Exchange(gate, replace(incoming, connection=client, launch=launch))
                flows.point_at_relay(flow, relay.port, relay.start(exchange.serve))

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        self._back_from_relay(flow)
        if flow.live and flow.response and flow.response.raw_content is None:
            flow.response.stream = True

    def response(self, flow: http.HTTPFlow) -> None:
        flows.mask_keys(flow)

    def error(self, flow: http.HTTPFlow) -> None:
        self._back_from_relay(flow)
        flows.mask_keys(flow)

    def _back_from_relay(self, flow: http.HTTPFlow) -> None:
        ticket = flows.point_back(flow)
        if self._relay:
            self._relay.cancel_unclaimed(ticket)  # the flow was killed, or another addon answered

    def _is_model_host(self, host: str) -> bool:
        named = any(fnmatchcase(host.lower(), glob.lower()) for glob in ctx.options.reeve_hosts)
        return named or (self._gate is not None and self._gate.is_model_host(host))

    def _is_gated(self, request: http.Request) -> bool:
        return "x-opencode-session-id" in request.headers or self._is_model_host(request.host)


def _in_background(work: Coroutine[None, None, None]) -> None:
    task = asyncio.create_task(work)
    _background.add(task)
    task.add_done_callback(_background.discard)


async def _open(gate: Gate, api: Api, ca_bundle: Path) -> None:
    url = await listening.move_to_loopback()
    login = ctx.options.proxyauth or ""
    is_plain = ":" in login and not login.startswith(("@", "ldap"))
    with_login = url.replace("//", f"//{quote(login, safe=':')}@") if is_plain else url
    address = Address(with_login, api.key, str(ca_bundle))
    with suppress(OSError):  # the ledger reports a home that cannot be written to
        await asyncio.to_thread(address.write, gate.home)
    atexit.register(address.withdraw, gate.home)
    logger.info("%s", banner(gate, url, ca_bundle))
    for warning in gate.setup.warnings:
        logger.warning("Reeve: %s", warning)
    if ctx.options.reeve_until_idle:
        while not api.is_abandoned:  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        address.withdraw(gate.home)
        await gate.children.ledger.write_view()
        ctx.master.shutdown()


async def _retire(gate: Gate, relay: Relay) -> None:
    try:
        await relay.close()
    except asyncio.CancelledError:
        await gate.upstream.close()  # the process is ending
        raise
    await gate.close()
    atexit.unregister(gate.ledger.close)
