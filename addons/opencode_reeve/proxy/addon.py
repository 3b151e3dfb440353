"""The addon: mitmproxy's hooks, each a few lines that hand over to the gate."""

import logging

from mitmproxy import connection, contentviews, ctx, exceptions, hooks, http, tls
from mitmproxy.addonmanager import Loader
from mitmproxy.proxy import layer

from ..config.jsonc import ConfigError
from ..config.variables import PROBE_HOST
from ..control.delivery import Serve
from ..control.plugins import Ticket
from ..dialects import dialect_of_path
from ..launch.start_arguments import DOES_NOT_START, StartArguments
from ..pipeline.context import Context
from ..transport.messages import BufferedResponse
from . import flows, inspection, listening, own_port, trust
from .options import add_options, adjust_mitmproxy
from .service import Service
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


class Reeve:
    """A model request enters at `request`."""

    def __init__(self) -> None:
        self.arguments: StartArguments | None = None  # of the command whose gate this is, if any
        self._service: Service | None = None
        self._retired: Service | None = None
        self._own_port = own_port.OwnPort()
        self._inspector = inspection.Inspector()
        self._tickets: dict[str, Ticket] = {}  # by flow
        self._contexts: dict[str, Context] = {}  # by flow

    def load(self, loader: Loader) -> None:
        add_options(loader)
        adjust_mitmproxy(ctx.options)
        prepare_logging(verbose=getattr(ctx.options, "termlog_verbosity", "") == "debug")
        contentviews.add(inspection.ConversationView)

    def configure(self, updated: set[str]) -> None:
        if self._service is None:
            return
        if danger := listening.exposure():
            raise exceptions.OptionsError(danger)
        self._service.gate.host_globs = ctx.options.reeve_hosts
        if updated & _NETWORK_OPTIONS:
            self._service.gate.upstream.network = trust.network_of(ctx.options)

    def running(self) -> None:
        if self._retired and self._retired.resume():
            self._service = self._retired
            return
        try:
            # With no address, saved flows are being read, and nothing is served.
            self._service = Service(self.arguments) if listening.addresses() else None
        except (ConfigError, OSError) as error:
            logger.error("%s%s", DOES_NOT_START, error)  # mitmproxy exits on a logged error

    def done(self) -> None:
        if self._service:
            self._service.retire()
        self._service, self._retired = None, self._service

    def client_connected(self, client: connection.Client) -> None:
        if not listening.admits(client.peername[0]):
            client.error = "Reeve serves only this machine, unless proxyauth is set."

    def client_disconnected(self, client: connection.Client) -> None:
        self._own_port.forget(client.id)
        if self._service:
            self._service.gate.subagents.connection_closed(client.id)

    def next_layer(self, data: layer.NextLayer) -> None:
        self._own_port.note_opening(data)

    def tls_clienthello(self, data: tls.ClientHelloData) -> None:
        address = data.context.server.address
        sni = data.client_hello.sni or ""
        if address is None or self._is_model_host(address[0]) or self._is_model_host(sni):
            return
        data.ignore_connection = True
        if self._is_first(f"tunnel to {address[0]}"):
            hint = f"If it serves models, add --set reeve_hosts={address[0]}"
            logger.info("Reeve: %s is tunnelled, not inspected. %s", address[0], hint)

    def tls_failed_client(self, data: tls.TlsData) -> None:
        if self._is_first("client refused the CA"):
            logger.warning(
                "Reeve: a client broke off TLS to %s. Most likely it does not trust Reeve's CA: "
                "start it with `reeve run`, or with the variables that `reeve env` prints.",
                data.conn.sni or "a model host",
            )

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if not flow.live or flow.response:
            return
        request = flow.request
        if request.host == PROBE_HOST:
            flow.response = http.Response.make(200, b"Reeve\n")
        elif self._service and self._own_port.is_addressed(flow):
            self._admit(self._service, flow)
        elif dialect_of_path(request.path) is None or not self._is_served(request):
            request.stream = True
        elif "upgrade" in request.headers and self._is_gated(request):
            # A WebSocket would bypass the gate. On 426 clients send the same request over HTTP.
            flow.response = http.Response.make(426, b"Reeve gates this API over HTTP only.\n")
        else:
            request.stream = request.method != "POST"

    async def request(self, flow: http.HTTPFlow) -> None:
        service, request, ticket = self._service, flow.request, self._tickets.pop(flow.id, None)
        if not (service and flow.live) or flow.response or flow.error or request.stream:
            return
        is_own = not ticket and self._own_port.is_addressed(flow)
        if is_own and not own_port.head_of(flow).is_for_a_tier:
            # Kept off the flow, as a plugin's report holds secret headers.
            body, request.raw_content = request.raw_content or b"", b""
            path = service.relay.api_prefix + request.path
            flows.point_at_relay(flow, service.relay.port, path, body)
            return
        endpoint, sent, client = service.endpoint, flows.as_sent(request), flow.client_conn.id
        if handler := await endpoint.handler_for(sent, client, ticket, is_own_address=is_own):
            if handler.ctx:
                self._contexts[flow.id] = handler.ctx
            else:
                request.raw_content = b""  # too large to show
            self._relay(service, flow, handler.serve)

    def responseheaders(self, flow: http.HTTPFlow) -> None:
        self._back_from_relay(flow)
        if not (flow.live and flow.response):
            return
        flows.drop_made_up_headers(flow.response)
        if flow.response.raw_content is None:
            context = self._contexts.get(flow.id)
            flow.response.stream = True
            if context and inspection.is_watched():
                flow.response.stream = flows.BodyRecorder(context.requested.credential.secret)

    async def response(self, flow: http.HTTPFlow) -> None:
        await self._ended(flow)

    async def error(self, flow: http.HTTPFlow) -> None:
        self._back_from_relay(flow)
        await self._ended(flow)

    async def _ended(self, flow: http.HTTPFlow) -> None:
        self._tickets.pop(flow.id, None)
        flows.mask_keys(flow)
        if flow.response and isinstance(recorder := flow.response.stream, flows.BodyRecorder):
            flow.response.raw_content = recorder.body()
        if context := self._contexts.pop(flow.id, None):
            await self._inspector.annotate(flow, context)
        elif self._service is None and not flow.live:
            self._inspector.explain(flow)

    def _relay(self, service: Service, flow: http.HTTPFlow, serve: Serve) -> None:
        def on_claim() -> None:
            # mitmproxy has reached the relay, so the flow can show the real request meanwhile.
            if inspection.is_watched():
                flows.point_back(flow)
                ctx.master.addons.trigger(hooks.UpdateHook([flow]))

        flows.point_at_relay(flow, service.relay.port, service.relay.start(serve, on_claim))

    def _back_from_relay(self, flow: http.HTTPFlow) -> None:
        path = flows.point_back(flow)
        if self._service:
            # The flow was killed, or another addon answered.
            self._service.relay.cancel_unclaimed(path)

    def _admit(self, service: Service, flow: http.HTTPFlow) -> None:
        admitted = service.endpoint.admit(own_port.head_of(flow))
        if isinstance(admitted, BufferedResponse):
            headers = dict(admitted.headers)
            flow.response = http.Response.make(admitted.status, admitted.body, headers)
        elif admitted:
            # The flow is then the one that opencode would have sent through a proxy.
            self._tickets[flow.id], flow.request.url = admitted, admitted.url

    def _is_served(self, request: http.Request) -> bool:
        """A command's gate is for opencode, and not for the scripts that inherit its variables."""
        return self.arguments is None or "x-opencode-session-id" in request.headers

    def _is_first(self, topic: str) -> bool:
        return self._service is not None and self._service.gate.is_first_time(topic)

    def _is_model_host(self, host: str) -> bool:
        return host == PROBE_HOST or bool(self._service and self._service.gate.is_model_host(host))

    def _is_gated(self, request: http.Request) -> bool:
        return "x-opencode-session-id" in request.headers or self._is_model_host(request.host)


# One for the process. A reload runs the script again but not this package, and must not make the
# gate forget its open streams, cooldowns and subagents.
REEVE = Reeve()
