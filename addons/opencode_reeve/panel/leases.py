"""Which commands are using the gate. A lease lasts as long as its connection does."""

import asyncio
import time
from contextlib import nullcontext

from multidict import CIMultiDict

from ..exchange.gate import Gate
from ..fallback.client import Client
from ..opencode.launch import Launch

_FIRST_LEASE_SECONDS = 10
_NEXT_LEASE_SECONDS = 1
_BEAT_SECONDS = 600  # mitmproxy drops a connection that is silent for an hour


class Leases:
    def __init__(self, gate: Gate) -> None:
        self.is_closed = False
        self._gate = gate
        self._count = 0
        self._wanted_until = time.monotonic() + _FIRST_LEASE_SECONDS

    async def close_when_all_have_gone(self) -> None:
        while self._count or time.monotonic() < self._wanted_until:  # noqa: ASYNC110
            await asyncio.sleep(0.2)
        self.is_closed = True

    async def hold(self, launch: Launch | None, client: Client) -> None:
        self._count += 1
        try:
            async with nullcontext():
                headers = CIMultiDict({"content-type": "text/plain", "x-reeve": "lease"})
                await client.begin(200, headers)
                while True:
                    await client.write(b"\n")
                    await asyncio.sleep(_BEAT_SECONDS)
        finally:
            self._count -= 1
            self._wanted_until = time.monotonic() + _NEXT_LEASE_SECONDS
