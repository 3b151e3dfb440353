"""Requests to Reeve itself, which share a port with those that it is a proxy for."""

import re

from mitmproxy import http
from mitmproxy.proxy import layer
from mitmproxy.proxy.mode_specs import RegularMode, UpstreamMode

from ..dialects import CHAT, dialect_of_path
from ..dialects.jsonio import dumps
from ..exchange.tiers import model_list
from ..fallback.chains import Chains
from ..panel import api, page
from ..providers.registry import host_of, is_loopback

# A client names a whole URL or a tunnel to a proxy, and only a path to a server.
_TO_A_SERVER = re.compile(rb"[A-Z]+ /")
_MODEL_LISTS = ("/v1/models", "/models")


class OwnPort:
    def __init__(self) -> None:
        self._direct_clients: set[str] = set()

    def note_opening(self, opening: layer.NextLayer) -> None:
        """By the request hooks, a foreign `Host` has come to look like a request to pass on."""
        client, server = opening.context.client, opening.context.server
        is_proxy = isinstance(client.proxy_mode, RegularMode | UpstreamMode)
        if is_proxy and server.address is None and _TO_A_SERVER.match(opening.data_client()):
            self._direct_clients.add(client.id)

    def forget(self, client_id: str) -> None:
        self._direct_clients.discard(client_id)

    def is_addressed(self, flow: http.HTTPFlow) -> bool:
        request, client = flow.request, flow.client_conn
        names_us = request.port == client.sockname[1] and _is_ours(request.host, flow)
        return names_us or client.id in self._direct_clients


def answer(flow: http.HTTPFlow, chains: Chains) -> http.Response | None:
    """The reply to a request to Reeve itself. None for one that the relay is to serve."""
    request, path = flow.request, flow.request.path.partition("?")[0].rstrip("/")
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    # A web page can reach loopback too: from its own origin, or by a name that it points here.
    if not _is_ours(host_of(f"//{host}"), flow):
        return _error(403, "Reeve answers only under its own address, such as 127.0.0.1.")
    if origin is not None and origin.partition("://")[2] != host:
        return _error(403, "Reeve does not answer other sites' pages.")
    if request.method == "GET" and (file := page.file_at(path)):
        return http.Response.make(200, *file)
    if request.method == "GET" and path in _MODEL_LISTS:
        return _json(200, model_list(chains))
    if path.startswith(api.PREFIX) or (request.method == "POST" and dialect_of_path(path)):
        return None
    return _error(404, "Reeve serves its panel at /, POST /v1/chat/completions and GET /v1/models.")


def asked_of_api(request: http.Request) -> api.Asked | None:
    path = request.path.partition("?")[0]
    if not path.startswith(api.PREFIX):
        return None
    secret = request.headers.get("authorization", "").removeprefix("Bearer ")
    name = path.removeprefix(api.PREFIX)
    return api.Asked(request.method, name, dict(request.query), request.raw_content or b"", secret)


def _is_ours(host: str, flow: http.HTTPFlow) -> bool:
    return is_loopback(host) or host == flow.client_conn.sockname[0]


def _error(status: int, message: str) -> http.Response:
    return _json(status, CHAT.error_body(status, message))


def _json(status: int, body: object) -> http.Response:
    return http.Response.make(status, dumps(body), {"content-type": "application/json"})
