"""Edits to mitmproxy's flows: to the relay and back, and keys out of sight."""

from mitmproxy import connection, http
from multidict import CIMultiDict

from ..providers.credentials import MASK, is_public_header, masked_url
from ..transport.messages import HttpRequest
from .relay import ABSENT, HOST, MADE_UP_HEADERS

_REAL = "reeve_real_request"
_SHORTEST_KEY = 8  # a shorter one, such as "none", is a word
_URL_HEADERS = ("location", "origin", "referer")


def as_sent(request: http.Request) -> HttpRequest:
    headers = CIMultiDict(request.headers.items(multi=True))
    return HttpRequest(request.url, headers, request.raw_content or b"")


def point_at_relay(flow: http.HTTPFlow, port: int, path: str, body: bytes = b"") -> None:
    mask_keys(flow)
    real = flow.request.data
    flow.metadata[_REAL] = {
        "relay path": path,
        "target": (real.scheme, real.host, real.port, real.authority, real.path),
        "headers": real.headers.fields,
        "content": real.content,
    }
    real.scheme, real.host, real.port, real.authority = b"http", HOST, port, b""
    real.path, real.content = path.encode(errors="surrogateescape"), body
    real.headers = http.Headers(host=HOST, content_length=str(len(body)))
    if flow.server_conn.via:
        flow.server_conn = connection.Server(address=None)  # not through an upstream proxy


def point_back(flow: http.HTTPFlow) -> str | None:
    """Put the real request back on a flow that went to the relay, and return its path there."""
    saved = flow.metadata.pop(_REAL, None)
    if saved is None:
        return None
    real = flow.request.data
    real.scheme, real.host, real.port, real.authority, real.path = saved["target"]
    real.headers, real.content = http.Headers(saved["headers"]), saved["content"]
    return str(saved["relay path"])


def drop_made_up_headers(response: http.Response) -> None:
    for name in MADE_UP_HEADERS:
        if response.headers.get(name) == ABSENT:
            del response.headers[name]


class BodyRecorder:
    """Keeps a streamed body, to put on its flow at the end."""

    def __init__(self, secret: str | None) -> None:
        self._secret = secret
        self._chunks: list[bytes] = []

    def __call__(self, chunk: bytes) -> bytes:
        self._chunks.append(chunk)
        return chunk

    def body(self) -> bytes:
        """A provider's error may quote the key."""
        body = b"".join(self._chunks)
        if self._secret is None or len(self._secret) < _SHORTEST_KEY:
            return body
        return body.replace(self._secret.encode(errors="replace"), MASK.encode())


def mask_keys(flow: http.HTTPFlow) -> None:
    """mitmdump prints a flow's URL, and `-w` saves its headers. Only for what is already sent."""
    flow.request.path = masked_url(flow.request.path)
    flow.request.headers = masked_headers(flow.request.headers)
    flow.metadata.pop("proxyauth", None)  # where mitmproxy notes the user and the password


def masked_headers(headers: http.Headers) -> http.Headers:
    def masked(name: str, value: bytes) -> bytes:
        if name.lower() in _URL_HEADERS:
            return masked_url(value.decode("latin-1")).encode("latin-1")
        return value if is_public_header(name) else MASK.encode()

    return http.Headers(
        (name, masked(name.decode("latin-1"), value)) for name, value in headers.fields
    )
