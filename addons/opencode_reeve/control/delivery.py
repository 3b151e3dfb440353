"""Writes a response to a client of an aiohttp server."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from aiohttp import web
from multidict import CIMultiDict

from ..transport.messages import BufferedResponse

logger = logging.getLogger(__name__)

type Serve = Callable[[Delivery], Awaitable[None]]


class Delivery:
    """A ClientConnection. `serve` starts at once, though the request to answer may come later."""

    def __init__(self, serve: Serve, default_headers: dict[str, str] | None = None) -> None:
        self.on_redirect: Callable[[str], str] = lambda location: location
        self._default_headers = default_headers or {}
        self._request: asyncio.Future[web.BaseRequest] = asyncio.Future()
        self._response = web.StreamResponse(status=502)
        self.task = asyncio.create_task(self._run(serve))

    async def respond_to(self, request: web.BaseRequest) -> web.StreamResponse:
        self._request.set_result(request)
        await self.task  # a hang-up cancels this handler, and so the work
        return self._response

    async def send(self, response: BufferedResponse) -> None:
        headers = self._with_defaults(response.headers)
        if 300 <= response.status < 400 and "location" in headers:
            headers["location"] = self.on_redirect(headers["location"])
        self._response = web.Response(status=response.status, headers=headers, body=response.body)

    async def begin(self, status: int, headers: CIMultiDict[str]) -> None:
        self._response = web.StreamResponse(status=status, headers=self._with_defaults(headers))
        await _unless_gone(self._response.prepare(await self._request))

    async def write(self, data: bytes) -> None:
        await _unless_gone(self._response.write(data))

    def abort(self) -> None:
        if self._response.prepared and (transport := self._request.result().transport):
            transport.close()  # sends what was written, but no last chunk

    async def _run(self, serve: Serve) -> None:
        try:
            await serve(self)
        except Exception:
            logger.exception("Reeve failed while it served a request")
            self.abort()

    def _with_defaults(self, headers: CIMultiDict[str]) -> CIMultiDict[str]:
        completed = headers.copy()
        for name, value in self._default_headers.items():
            completed.setdefault(name, value)
        return completed


async def _unless_gone(step: Awaitable[object]) -> None:
    try:
        await step
    except ConnectionError as error:
        raise asyncio.CancelledError from error
