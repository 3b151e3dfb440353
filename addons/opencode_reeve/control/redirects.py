"""A provider's redirect, for a client that has sent its request to the gate's address."""

from dataclasses import dataclass, replace
from urllib.parse import urljoin, urlsplit

from multidict import CIMultiDict

from ..dialects import dialect_of_path
from ..transport.messages import BufferedResponse, ClientConnection
from .plugins import Plugins, Ticket


@dataclass(frozen=True)
class RedirectingClient:
    """A client keeps its key only within one origin, so there the redirect leads to the gate."""

    client: ClientConnection
    ticket: Ticket
    plugins: Plugins

    async def send(self, response: BufferedResponse) -> None:
        if 300 <= response.status < 400 and (location := response.headers.get("location")):
            url = urljoin(self.ticket.url, location)
            before, after = urlsplit(self.ticket.url), urlsplit(url)
            if before[:2] == after[:2] and dialect_of_path(after.path):
                url = self.plugins.issue(replace(self.ticket, url=url))
            response.headers["location"] = url
        await self.client.send(response)

    async def begin(self, status: int, headers: CIMultiDict[str]) -> None:
        await self.client.begin(status, headers)

    async def write(self, data: bytes) -> None:
        await self.client.write(data)

    def abort(self) -> None:
        self.client.abort()
