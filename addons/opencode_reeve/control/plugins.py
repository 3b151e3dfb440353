"""The gate's side of the plugin: its greeting, its reports, and where each model request goes.

Before each one the plugin says whose it is, and gets a path that works once. So the request itself
needs no header of Reeve's, and a gate that has just started asks for the report that it lacks.
"""

import asyncio
import secrets
from dataclasses import dataclass, field, replace
from urllib.parse import urljoin, urlsplit

from cachetools import LRUCache, TTLCache
from msgspec import Struct, convert

from ..dialects import dialect_of_path
from ..jsonio import Json
from ..opencode.entries import in_v2_form
from ..opencode.plugin_report import Origin, PluginReport, read_report, read_session
from ..providers import claude_plan
from ..providers.registry import OWN_PROVIDER, host_of, is_loopback
from ..raven.encoding import is_ravens_title
from .entries import config_entries

TICKET_PREFIX = "/ticket/"

# A Claude plan's terms forbid an intermediary, and AWS's signature covers the body.
_NOT_FOR_REEVE = (f"Bearer {claude_plan.TOKEN_PREFIX}", "AWS4-")
_MAX_RUNS = 1000
_MAX_REPORTS = 64
_MAX_TICKETS = 10_000
_TICKET_SECONDS = 300


class _Greeting(Struct):
    run: str
    gate: str  # its URL
    version: int
    servers: list[str]
    crew: bool = True


class _Routing(Struct):
    """What the plugin sends before a model request."""

    run: str
    gate: str
    revision: str
    url: str
    model: str
    sessions: list[Json]
    credential: str = ""
    report: Json | None = None


@dataclass(frozen=True)
class Ticket:
    """What the plugin said of one request, which then arrives at the ticket's path."""

    url: str = field(repr=False)  # where opencode would have sent the request
    origin: Origin
    is_for_a_tier: bool


@dataclass
class Run:
    """One opencode whose plugin has greeted the gate."""

    report: PluginReport | None = None  # its latest
    models: set[str] = field(default_factory=set)  # that it has requested
    unread: set[str] = field(default_factory=set)  # providers whose requests pass Reeve by


class Plugins:
    """Answers the plugins of all the opencodes that use this gate."""

    def __init__(self) -> None:
        self.runs = LRUCache[str, Run](_MAX_RUNS)
        self._reports = LRUCache[tuple[str, str], PluginReport](_MAX_REPORTS)
        self._tickets = TTLCache[str, Ticket](_MAX_TICKETS, _TICKET_SECONDS)

    async def greet(self, body: Json) -> Json:
        greeting = convert(body, _Greeting)
        self.runs.setdefault(greeting.run, Run())
        entries = config_entries(greeting.gate, greeting.servers, with_crew=greeting.crew)
        return entries if greeting.version == 1 else in_v2_form(entries)

    async def route(self, body: Json) -> Json:
        routing = convert(body, _Routing)
        key = (routing.run, routing.revision)
        if routing.report is not None:
            self._reports[key] = await asyncio.to_thread(read_report, routing.run, routing.report)
        if key not in self._reports:
            return {"needs_report": True}
        origin = Origin(self._reports[key], list(map(read_session, routing.sessions)))
        run, provider = self.runs.setdefault(routing.run, Run()), origin.sessions[0].provider
        run.report = origin.report
        is_known_api = dialect_of_path(urlsplit(routing.url).path) is not None
        if routing.credential.startswith(_NOT_FOR_REEVE) or not is_known_api:
            run.unread.add(provider)
            return {}
        run.models.add(f"{provider}/{routing.model}")
        # The user's own entry for the tiers may have another name, or name another gate's port.
        is_for_a_tier = is_loopback(host_of(routing.url)) and (
            provider == OWN_PROVIDER or urlsplit(routing.url).port == urlsplit(routing.gate).port
        )
        path = self._issue(Ticket(routing.url, origin, is_for_a_tier))
        return {"path": path, "bound": is_ravens_title(str(routing.sessions[0].get("title")))}

    def _issue(self, ticket: Ticket) -> str:
        """The path that serves it."""
        path = TICKET_PREFIX + secrets.token_hex(16)
        self._tickets[path] = ticket
        return path

    def redirect(self, ticket: Ticket, location: str) -> str:
        """A client keeps its key only within one origin, so such a redirect leads to the gate."""
        url = urljoin(ticket.url, location)
        before, after = urlsplit(ticket.url), urlsplit(url)
        is_ours = before[:2] == after[:2] and dialect_of_path(after.path)
        return self._issue(replace(ticket, url=url)) if is_ours else url

    def claim(self, path: str) -> Ticket | None:
        return self._tickets.pop(path, None)
