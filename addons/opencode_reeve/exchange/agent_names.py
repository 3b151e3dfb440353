"""Which agent a request is from. opencode does not send that, so it is worked out."""

import asyncio
from contextlib import suppress

from cachetools import LRUCache

from ..config.jsonc import ConfigError
from ..crew.roster import member_named_in
from ..dialects import ArrivingCall
from ..opencode.agents import Agents
from ..opencode.caller import Caller
from ..opencode.subagents import SUBAGENT_TOOLS, Dispatch, dispatch_in

_MAX_SESSIONS = 2000
_MAX_REPLIES = 256  # a child starts while, or just after, the reply that orders it streams


class AgentNames:
    def __init__(self) -> None:
        self._known: LRUCache[tuple[str, str], str | None] = LRUCache(_MAX_SESSIONS)
        self._latest_calls: LRUCache[str, list[ArrivingCall]] = LRUCache(_MAX_REPLIES)

    def watch(self, session: str, calls: list[ArrivingCall]) -> None:
        """`calls` fills as the session's reply arrives; a child may ask before that ends."""
        self._latest_calls[session] = calls

    async def of(self, caller: Caller) -> str | None:
        named = caller.builtin_agent or member_named_in(caller.system)
        if caller.session is None or named:
            return named
        # The user may change a root session's agent between turns.
        key = (caller.session, "" if caller.parent else caller.system[:200])
        if key not in self._known:
            dispatch = self.dispatch_of(caller)
            self._known[key] = (
                dispatch.agent if dispatch else await asyncio.to_thread(_author, caller)
            )
        return self._known[key]

    def dispatch_of(self, caller: Caller) -> Dispatch | None:
        """The call that started a child, if it was in its parent's last reply."""
        for call in self._latest_calls.get(caller.parent or "", ()):
            dispatch = dispatch_in(call.whole()) if call.name.lower() in SUBAGENT_TOOLS else None
            if dispatch and dispatch.prompt.strip() == (caller.task or "").strip():
                return dispatch
        return None


def _author(caller: Caller) -> str | None:
    with suppress(ConfigError):
        return Agents.read(caller.directory).author_of(caller.system)
    return None
