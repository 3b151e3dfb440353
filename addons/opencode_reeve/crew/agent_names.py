"""Which agent a request is from. The plugin says; without it, the traffic often shows."""

from dataclasses import dataclass
from itertools import chain

from cachetools import LRUCache

from ..dialects import StreamingCall
from ..fallback.attempt import Attempt
from ..opencode.caller import Caller
from ..opencode.subagents import SUBAGENT_TOOLS, Dispatch, dispatch_in
from ..pipeline.step import Step
from ..transport.messages import HttpRequest
from .roster import member_named_in

_MAX_SESSIONS = 2000
_MAX_PARENTS = 256
_LOOK_BACK = 3  # responses; the parent of a background subagent may go on before that one starts


class AgentNames:
    """Remembers each session's last calls, among which is the one that starts a subagent."""

    def __init__(self) -> None:
        self._known: LRUCache[str, str] = LRUCache(_MAX_SESSIONS)
        self._latest_calls: LRUCache[str, list[list[StreamingCall]]] = LRUCache(_MAX_PARENTS)

    def watch(self, session: str, calls: list[StreamingCall]) -> None:
        """`calls` fills as the session's response arrives; a subagent may ask before that ends."""
        self._latest_calls[session] = [calls, *self._latest_calls.get(session, [])[:_LOOK_BACK]]

    def of(self, caller: Caller) -> str | None:
        if caller.origin and caller.kind == "turn":
            return caller.origin.sessions[0].agent
        named = caller.builtin_agent or member_named_in(caller.system)
        if caller.session is None or caller.parent is None or named:
            return named
        if caller.session not in self._known and (dispatch := self.dispatch_of(caller)):
            self._known[caller.session] = dispatch.agent
        return self._known.get(caller.session)

    def dispatch_of(self, caller: Caller) -> Dispatch | None:
        """The call that started a subagent, if it was in one of its parent's last responses."""
        for call in chain(*self._latest_calls.get(caller.parent or "", ())):
            dispatch = dispatch_in(call.whole()) if call.name.lower() in SUBAGENT_TOOLS else None
            if dispatch and dispatch.prompt.strip() == (caller.task or "").strip():
                return dispatch
        return None


@dataclass
class NameAgent(Step):
    on_error = "skip"
    names: AgentNames

    async def on_request(self) -> None:
        self.ctx.agent = self.names.of(self.ctx.caller)

    def on_send(self, attempt: Attempt, http: HttpRequest) -> HttpRequest:
        if (caller := self.ctx.caller).session and caller.kind == "turn":
            self.names.watch(caller.session, attempt.reader.calls)
        return http
