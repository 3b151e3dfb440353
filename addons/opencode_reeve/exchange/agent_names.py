"""Which agent a request is from. opencode does not send that, so it is worked out."""

import asyncio
from contextlib import suppress

from cachetools import LRUCache

from ..config.jsonc import ConfigError
from ..dialects import ArrivingCall
from ..opencode.agents import Agents
from ..opencode.caller import Caller
from ..opencode.subagents import SUBAGENT_TOOLS, dispatch_in

_MAX_SESSIONS = 2000
_MAX_REPLIES = 64  # a child starts while, or just after, the reply that orders it streams


class AgentNames:
    def __init__(self) -> None:
        self._known: LRUCache[tuple[str, str], str | None] = LRUCache(_MAX_SESSIONS)
        self._latest_calls: LRUCache[str, list[ArrivingCall]] = LRUCache(_MAX_REPLIES)

    def watch(self, session: str, calls: list[ArrivingCall]) -> None:
        """`calls` fills as the session's reply arrives; a child may ask before that ends."""
        self._latest_calls[session] = calls

    async def of(self, caller: Caller) -> str | None:
        if caller.session is None or caller.builtin_agent:
            return caller.builtin_agent
        # The user may change a root session's agent between turns.
        key = (caller.session, "" if caller.parent else caller.system[:200])
        if key not in self._known:
            self._known[key] = self._dispatched(caller) or await asyncio.to_thread(_author, caller)
        return self._known[key]

    def _dispatched(self, caller: Caller) -> str | None:
        for call in self._latest_calls.get(caller.parent or "", ()):
            dispatch = dispatch_in(call.whole()) if call.name.lower() in SUBAGENT_TOOLS else None
            if dispatch and dispatch[1].strip() == (caller.task or "").strip():
                return dispatch[0]
        return None


def _author(caller: Caller) -> str | None:
    with suppress(ConfigError):
        return Agents.read(caller.directory).author_of(caller.system)
    return None
