"""Requests to Reeve itself, which share a port with those that it is a proxy for."""

import re

from mitmproxy import http
from mitmproxy.proxy import layer
from mitmproxy.proxy.mode_specs import RegularMode, UpstreamMode
from multidict import CIMultiDict

from ..control.endpoint import RequestHead
from ..providers.registry import is_loopback

# A client names a whole URL or a tunnel to a proxy, and only a path to a server.
_TO_A_SERVER = re.compile(rb"[A-Z]+ /")


class OwnPort:
    """Tells a request to Reeve from one that is only passing through."""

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
        host, port = client.sockname[:2]
        names_us = request.port == port and (request.host == host or is_loopback(request.host))
        return names_us or client.id in self._direct_clients


def head_of(flow: http.HTTPFlow) -> RequestHead:
    request = flow.request
    headers = CIMultiDict(request.headers.items(multi=True))
    path = request.path.partition("?")[0]
    return RequestHead(request.method, path, headers, flow.client_conn.sockname[0])
