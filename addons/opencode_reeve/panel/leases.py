"""Which commands are using the gate. A lease lasts as long as its connection does."""

import asyncio
import time

from multidict import CIMultiDict

from ..exchange.gate import Gate
from ..fallback.client import Client
from ..ledger.totals import Totals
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
        gate = self._gate
        self._count += 1
        if launch:
            gate.launches[launch.id], gate.totals[launch.id] = launch, Totals()
        try:
            await client.begin(200, CIMultiDict({"content-type": "text/plain", "x-reeve": "lease"}))
            while True:
                await client.write(b"\n")
                await asyncio.sleep(_BEAT_SECONDS)
        finally:
            self._count -= 1
            self._wanted_until = time.monotonic() + _NEXT_LEASE_SECONDS
            if launch:
                del gate.launches[launch.id], gate.totals[launch.id]
                gate.children.launch_ended(launch.id)
