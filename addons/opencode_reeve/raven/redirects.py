"""Decides, for the calls in one response, which go to Raven and by which route."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ..dialects import Call, Request
from ..ledger.row import Redirect
from ..opencode.search_tools import PROJECT_SEARCH_TOOLS, SHELL_TOOLS
from ..opencode.subagents import offered_subagent_tool
from ..pipeline.context import Context
from .encoding import SEEK, prompt_for, prompt_for_question, query_for, title_for
from .permissions import NotRedirectedError, check_direct, subagent_for, subagent_for_questions
from .searches import Searches
from .sessions import PendingSearch, RavenSession, RavenState

logger = logging.getLogger(__name__)

_GOAL_CHARACTERS = 1000


@dataclass
class Redirector:
    """Rewrites a response's search calls. Make it before Reeve adds tools to the request."""

    ctx: Context
    searches: Searches
    state: RavenState
    session: RavenSession | None  # None for a client other than opencode
    made: list[Redirect] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.tools, self._origin = self.ctx.request.tools(), self.ctx.caller.origin
        # A history that the provider keeps cannot be given the model's own calls back.
        is_ours = not self.ctx.request.server_state_field
        self.subagent_tool = offered_subagent_tool(self.tools) if is_ours else None

    def watches(self, name: str) -> bool:
        if self.session is None:
            return SEEK in self.tools and self.searches.is_named(name)
        # opencode has permission rules, and only the plugin can say what they are.
        if self._origin is None:
            return False
        # It takes a denied tool off the list, and a redirect must not bring that back.
        is_search = self.searches.is_named(name) and name.lower() in map(str.lower, self.tools)
        if SEEK in self.tools:
            return is_search
        if self.subagent_tool is None:
            return False
        is_local = name.lower() in (*PROJECT_SEARCH_TOOLS, *SHELL_TOOLS)
        return (is_search and is_local and self.session.can_use_subagents) or name == SEEK

    async def replacement(self, call: Call) -> Call | None:
        try:
            new = await self._redirected(call)
        except NotRedirectedError as reason:
            if self.session and str(reason) not in self.session.logged_reasons:
                self.session.logged_reasons.add(str(reason))
                logger.info("Reeve: a %s call was not redirected, because %s", call.name, reason)
            return None
        if new:
            self.made.append(Redirect(call.name, "direct" if new.name == SEEK else "carried"))
        return new

    def subagent_for_questions(self) -> str | None:
        """The agent that can take `raven_seek(query)`, if that may be offered."""
        with suppress(NotRedirectedError):
            if self._origin and self.subagent_tool and SEEK not in self.tools:
                return subagent_for_questions(self._origin, self.subagent_tool)
        return None

    async def _redirected(self, call: Call) -> Call | None:
        ctx, origin, tool = self.ctx, self._origin, self.subagent_tool
        if call.name == SEEK:
            agent, question = self.subagent_for_questions(), call.arguments.get("query")
            if not (tool and agent and isinstance(question, str)):
                return None
            return tool.call(agent, title_for(call), prompt_for_question(question))
        if self.searches.output_of(call) is None:
            return None
        if SEEK in self.tools:
            if origin:
                await asyncio.to_thread(check_direct, call, origin)
            return Call(SEEK, {"query": query_for(call)})
        if not (origin and tool and self.session) or self.session.wants_raw(call):
            return None
        agent, prompt = await asyncio.to_thread(subagent_for, call, origin, tool), prompt_for(call)
        pending = PendingSearch(
            goal_of(ctx.request), ctx.requested, replace(ctx.received, body=b"")
        )
        self.state.pending_searches[ctx.caller.session or "", prompt] = pending
        return tool.call(agent, title_for(call), prompt)


def goal_of(request: Request) -> str:
    """Why the model searches: the user's last message, and the model's own last text since."""
    texts: dict[str, str] = {}
    for part in request.text_parts(latest_first=True):
        if (text := part.text.strip()) and not text.startswith("<system-"):
            texts.setdefault(part.role, text[:_GOAL_CHARACTERS])
            if part.role == "user":
                break
    return "\n".join(f"{role}: {text}" for role, text in reversed(texts.items()))
