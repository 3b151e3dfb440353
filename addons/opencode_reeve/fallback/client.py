"""The side that a reply is written to."""

import re
from dataclasses import dataclass
from typing import Protocol

from multidict import CIMultiDict

from ..dialects import Dialect
from ..dialects.jsonio import dumps


@dataclass(frozen=True)
class WholeReply:
    status: int
    headers: CIMultiDict[str]
    body: bytes

    @classmethod
    def of(cls, status: int, content_type: str, body: bytes) -> "WholeReply":
        return cls(status, CIMultiDict({"content-type": content_type}), body)

    @classmethod
    def error(
        cls, dialect: Dialect, status: int, message: str, code: str | None = None
    ) -> "WholeReply":
        return cls.of(status, "application/json", dumps(dialect.error_body(status, message, code)))

    @classmethod
    def final_error(
        cls, dialect: Dialect, status: int, message: str, code: str | None = None
    ) -> "WholeReply":
        """One that no retry can mend, whatever a client makes of its wording."""
        # opencode v1 retries on these digits, even in a price or a date. The joiner is invisible.
        message = re.sub(r"4(?=29)|5(?=0[0234]|24)", "\\g<0>\u2060", message)
        reply = cls.error(dialect, status, message, code)
        reply.headers["x-should-retry"] = "false"
        return reply


class Client(Protocol):
    """A method raises asyncio.CancelledError once the client has hung up."""

    async def send(self, reply: WholeReply) -> None: ...

    async def begin(self, status: int, headers: CIMultiDict[str]) -> None: ...

    async def write(self, data: bytes) -> None: ...

    def break_off(self) -> None:
        """End a begun reply so that the client cannot take it for a whole one."""
