"""A command's client for a gate's control API."""

import base64
import json
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from ..config.address import Address
from ..config.problem import ReeveError

_TIMEOUT_SECONDS = 60
_PING_SECONDS = 2


class GateError(ReeveError):
    """The gate cannot be started or reached. The message is one line for the user."""


@dataclass(frozen=True)
class GateClient:
    address: Address = field(repr=False)

    @property
    def url(self) -> str:
        """Without a login."""
        return f"http://{urlsplit(self.address.url).netloc.rpartition('@')[2]}"

    @property
    def headers(self) -> dict[str, str]:
        headers = {"authorization": f"Bearer {self.address.key}"}
        if login := unquote(urlsplit(self.address.url).netloc.rpartition("@")[0]):
            headers["proxy-authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        return headers

    def call(self, name: str, body: object = None, seconds: float = _TIMEOUT_SECONDS) -> Any:
        """Calls `/reeve/<name>`. Blocks, and raises GateError."""
        from http.client import HTTPConnection, HTTPException  # noqa: PLC0415 - slow to import

        try:
            with closing(HTTPConnection(urlsplit(self.url).netloc, timeout=seconds)) as http:
                http.request("POST", f"/reeve/{name}", json.dumps(body or {}), self.headers)
                response = http.getresponse()
                if response.status == 200:
                    return json.load(response)
        except (OSError, HTTPException, ValueError) as error:
            raise GateError("the gate does not answer") from error
        raise GateError(f"the gate returned HTTP {response.status}")


def users_gate(home: Path) -> GateClient | None:
    """The gate that the user has started for this home, if it runs."""
    if address := Address.read(home):
        with suppress(GateError):
            GateClient(address).call("ping", seconds=_PING_SECONDS)
            return GateClient(address)
    return None
