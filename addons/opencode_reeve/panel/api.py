"""The requests under /reeve/, which only the holder of a secret from the home folder may make."""

import asyncio
import hmac
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass

import msgspec
from multidict import CIMultiDict

from .. import VERSION
from ..dialects.jsonio import Json, as_object, dumps
from ..exchange.gate import Gate
from ..fallback.client import Client, WholeReply
from ..ledger.totals import Totals
from ..opencode.launch import Launch
from . import tasks

PREFIX = "/reeve/"
_FIRST_LEASE_SECONDS = 10
_NEXT_LEASE_SECONDS = 1


@dataclass(frozen=True)
class Asked:
    method: str
    name: str
    query: Mapping[str, str]
    body: bytes
    secret: str


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, gate: Gate) -> None:
        self.key = secrets.token_urlsafe(24)
        self._gate = gate
        self._leases = 0
        self._wanted_until = time.monotonic() + _FIRST_LEASE_SECONDS
        self._is_closed = False
        self._routes: dict[str, Callable[[Gate, Json], Awaitable[object]]] = {
            "GET receipt": _receipt,
            "POST ping": _ping,
            "POST task-start": tasks.start,
            "POST task-end": tasks.end,
        }

    @property
    def is_abandoned(self) -> bool:
        """Whether the commands that used the gate have all gone. Once it is, it takes no more."""
        self._is_closed |= not self._leases and time.monotonic() > self._wanted_until
        return self._is_closed

    async def serve(self, asked: Asked, client: Client) -> None:
        try:
            if not hmac.compare_digest(asked.secret.encode(errors="replace"), self.key.encode()):
                raise RefusedError(401, "This needs the token in Reeve's home folder.")
            route, given = (
                f"{asked.method} {asked.name}",
                {**asked.query, **(as_object(asked.body) or {})},
            )
            if route == "POST lease" and not self._is_closed:
                await self._lease(given, client)
            if route not in self._routes:
                raise RefusedError(404, "Reeve has no such request.")
            status, reply = 200, await self._routes[route](self._gate, given)
        except RefusedError as error:
            status, reply = error.status, {"error": str(error)}
        except msgspec.ValidationError as error:
            status, reply = 400, {"error": str(error)}
        await client.send(WholeReply.of(status, "application/json", dumps(reply)))

    async def _lease(self, given: Json, client: Client) -> None:
        """Lasts as long as the command's connection does, so a killed command lets go too."""
        gate, launch = self._gate, msgspec.convert(given, Launch) if given else None
        self._leases += 1
        if launch:
            gate.launches[launch.id], gate.totals[launch.id] = launch, Totals()
        try:
            await client.begin(200, CIMultiDict({"content-type": "text/plain", "x-reeve": "lease"}))
            while True:
                await client.write(b"\n")  # mitmproxy drops a connection that is silent for an hour
                await asyncio.sleep(600)
        finally:
            self._leases -= 1
            self._wanted_until = time.monotonic() + _NEXT_LEASE_SECONDS
            if launch:
                del gate.launches[launch.id], gate.totals[launch.id]
                gate.children.launch_ended(launch.id)


async def _ping(gate: Gate, given: Json) -> Json:
    return {"version": VERSION}


async def _receipt(gate: Gate, given: Json) -> Json:
    return {"text": str(gate.totals.get(str(given.get("launch")), Totals()))}
