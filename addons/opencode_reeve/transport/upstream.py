"""The connection to providers. aiohttp's exceptions stop here."""

import asyncio
import io
import os
import socket
import zlib

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from ..providers.network import Network
from .messages import HttpRequest

# Headers about one connection or one encoding of a body, which each leg sets for itself.
_OF_ONE_LEG = (
    "connection",
    "keep-alive",
    "proxy-connection",
    "proxy-authorization",
    "transfer-encoding",
    "content-length",
    "te",
    "trailer",
    "upgrade",
    "expect",
)
_ZLIB_ENCODINGS = ("gzip", "x-gzip", "deflate")
_ANY_ZLIB_HEADER = 47
_PIECE_BYTES = 1 << 18
_MAX_INFLATED_BYTES = 128 << 20  # a response with generated images runs to some tens of megabytes
_MANY_STREAMS = 30
_SECONDS_A_WRITE = 0.001
_LONGEST_PAUSE_SECONDS = 0.2
_IDLE_CONNECTION_SECONDS = 50  # under the 60 s at which common load balancers drop one


class UpstreamError(Exception):
    """The connection failed. The message never holds the URL, which may hold a key."""


class ProviderResponse:
    """A provider's response, its body decompressed."""

    def __init__(
        self, response: aiohttp.ClientResponse, open_responses: set["ProviderResponse"]
    ) -> None:
        self._open_responses = open_responses
        open_responses.add(self)
        self.status = response.status
        self.headers = _end_to_end(response.headers.copy())
        self._response = response
        self._encoding = self.headers.get("content-encoding", "identity").lower()
        self._inflater = zlib.decompressobj(_ANY_ZLIB_HEADER)
        self._inflating = False
        self._inflated_bytes = 0
        self._has_more = False  # the inflater has not given all that it can

    @property
    def is_open_ended(self) -> bool:
        """Whether the headers are final and give no length, so that they can go ahead alone."""
        return self._encoding == "identity" and self._response.content_length is None

    @property
    def is_encoded(self) -> bool:
        return self._encoding != "identity" and not self._inflating

    @property
    def at_end(self) -> bool:
        return self._response.content.at_eof() and not self._has_more

    async def read(self) -> bytes:
        """What has arrived, after waiting for some."""
        if self._has_more:
            await asyncio.sleep(0)  # other streams get their turn
            return self._inflate(self._inflater.unconsumed_tail)
        try:
            chunk = await self._response.content.readany()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise UpstreamError(_cause(error)) from error
        return self._inflate(chunk) if self._encoding in _ZLIB_ENCODINGS and chunk else chunk

    async def coalesce_under_load(self) -> None:
        """With many streams open, let events gather, so that new requests can still start."""
        streams = len(self._open_responses)
        if streams > _MANY_STREAMS and not self._response.content.is_eof():
            await asyncio.sleep(min(streams * _SECONDS_A_WRITE, _LONGEST_PAUSE_SECONDS))

    def close(self) -> None:
        self._open_responses.discard(self)
        self._response.release()  # drops the connection unless the body came to its end

    def _inflate(self, chunk: bytes) -> bytes:
        """Some providers compress although they were asked not to; some only say that they do."""
        try:
            chunk = self._inflater.decompress(chunk, _PIECE_BYTES)
        except zlib.error as error:
            if self._inflating:
                raise UpstreamError("broken compression") from error
            self._encoding = "mislabelled"
        else:
            self._inflating = True
            self.headers.popall("content-encoding", None)
            self._has_more = len(chunk) == _PIECE_BYTES and not self._inflater.eof
            self._inflated_bytes += len(chunk)
            if self._inflated_bytes > _MAX_INFLATED_BYTES:
                raise UpstreamError(f"the response inflates to over {_MAX_INFLATED_BYTES >> 20} MB")
        return chunk


class Upstream:
    """The gate's one HTTP client for providers."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._open_responses: set[ProviderResponse] = set()
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_IDLE_CONNECTION_SECONDS),
            timeout=aiohttp.ClientTimeout(total=None),
            cookie_jar=aiohttp.DummyCookieJar(),
            skip_auto_headers=("accept", "content-type", "user-agent"),
            auto_decompress=False,
            trust_env=False,  # the environment's HTTPS_PROXY may well be this very process
            max_field_size=1 << 16,
        )

    async def send(self, request: HttpRequest) -> ProviderResponse:
        headers = _end_to_end(request.headers.copy())
        headers["accept-encoding"] = "identity"
        try:
            url = URL(request.url, encoded=True)
            response = await self._session.post(
                url,
                headers=headers,
                # In pieces: a TLS connection keeps a buffer as large as its largest write.
                data=io.BytesIO(request.body),
                allow_redirects=False,  # a redirect must not carry a key to another host
                ssl=self.network.tls_for(url.host or ""),
                proxy=self.network.proxy_for(url.host or "", url.scheme),
            )
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise UpstreamError(_cause(error)) from error
        return ProviderResponse(response, self._open_responses)

    async def close(self) -> None:
        await self._session.close()


def _end_to_end(headers: CIMultiDict[str]) -> CIMultiDict[str]:
    for name in _OF_ONE_LEG:
        headers.popall(name, None)
    return headers


def _cause(error: Exception) -> str:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return f"certificate not trusted ({getattr(error.certificate_error, 'verify_message', '')})"
    if isinstance(error, aiohttp.ClientSSLError):
        return "TLS handshake failed"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the upstream proxy answered {error.status}"
    if isinstance(error, aiohttp.ClientConnectorError):
        if isinstance(error.os_error, socket.gaierror):
            return "host name not found"
        return f"cannot connect ({os.strerror(error.errno) if error.errno else 'refused'})"
    if isinstance(error, aiohttp.ClientResponseError | ValueError):
        return "not valid HTTP"
    return "connection reset"
