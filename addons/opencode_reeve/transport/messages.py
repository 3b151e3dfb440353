"""HTTP messages, and the connection on which a client waits for its response."""

import re
from dataclasses import dataclass, field
from typing import Protocol

from multidict import CIMultiDict

from ..dialects import Dialect
from ..jsonio import dumps


@dataclass(frozen=True)
class HttpRequest:
    url: str = field(repr=False)
    headers: CIMultiDict[str] = field(repr=False)
    body: bytes = field(repr=False)

    def with_body(self, body: bytes) -> "HttpRequest":
        headers = self.headers.copy()
        headers.popall("content-encoding", None)
        return HttpRequest(self.url, headers, body)


@dataclass(frozen=True)
class BufferedResponse:
    """A response whose whole body is known."""

    status: int
    headers: CIMultiDict[str]
    body: bytes

    @classmethod
    def of(cls, status: int, content_type: str, body: bytes) -> "BufferedResponse":
        return cls(status, CIMultiDict({"content-type": content_type}), body)

    @classmethod
    def error(
        cls, dialect: Dialect, status: int, message: str, code: str | None = None
    ) -> "BufferedResponse":
        return cls.of(status, "application/json", dumps(dialect.error_body(status, message, code)))

    @classmethod
    def final_error(
        cls, dialect: Dialect, status: int, message: str, code: str | None = None
    ) -> "BufferedResponse":
        """An error that the client should not retry, whatever words are in its message."""
        # opencode v1 retries on these digits, even in a price or a date. The joiner is invisible.
        message = re.sub(r"4(?=29)|5(?=0[0234]|24)", "\\g<0>\u2060", message)
        response = cls.error(dialect, status, message, code)
        response.headers["x-should-retry"] = "false"
        return response


@dataclass
class RefusalError(Exception):
    """Reeve will not send this request. The client gets `status` and `message`."""

    status: int
    cause: str  # for the row, so it holds nothing of the request
    message: str
    may_retry: bool = False

    def response(self, dialect: Dialect) -> BufferedResponse:
        error = BufferedResponse.error if self.may_retry else BufferedResponse.final_error
        code = "model_not_found" if self.status == 404 else None
        return error(dialect, self.status, self.message, code)


class ClientConnection(Protocol):
    """Where a response is written. A method raises CancelledError once the client has hung up."""

    async def send(self, response: BufferedResponse) -> None: ...

    async def begin(self, status: int, headers: CIMultiDict[str]) -> None: ...

    async def write(self, data: bytes) -> None: ...

    def abort(self) -> None:
        """End a started response so that the client cannot mistake it for a complete one."""
