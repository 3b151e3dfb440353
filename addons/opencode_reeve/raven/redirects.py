"""Decides, for the calls in one response, which go to Raven and by which route."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, replace

from ..dialects import Call
from ..ledger.row import Redirect
from ..opencode.search_tools import PROJECT_SEARCH_TOOLS, SHELL_TOOLS
from .encoding import SEEK, prompt_for, prompt_for_question, query_for, title_for
from .permissions import NotRedirectedError, check_direct, subagent_for, subagent_for_questions
from .searches import Searches
from .sessions import PendingSearch, RavenSessions
from .turn import RavenTurn

logger = logging.getLogger(__name__)


def redirect_of(call: Call, replacement: Call) -> Redirect:
    return Redirect(call.name, "direct" if replacement.name == SEEK else "carried")


@dataclass(frozen=True)
class Redirector:
    turn: RavenTurn
    searches: Searches
    memory: RavenSessions

    def watches(self, name: str) -> bool:
        turn, session = self.turn, self.turn.session
        if session is None:
            return SEEK in turn.tools and self.searches.is_named(name)
        # opencode has permission rules, and only the plugin can say what they are.
        if turn.caller.origin is None:
            return False
        # It takes a denied tool off the list, and a redirect must not bring that back.
        is_search = self.searches.is_named(name) and name.lower() in map(str.lower, turn.tools)
        if SEEK in turn.tools:
            return is_search
        if turn.subagent_tool is None:
            return False
        can_be_carried = name.lower() in (*PROJECT_SEARCH_TOOLS, *SHELL_TOOLS) and session.carries
        return (is_search and can_be_carried) or name == SEEK

    async def replacement(self, call: Call) -> Call | None:
        turn = self.turn
        try:
            if call.name == SEEK:
                return self._question(call)
            if self.searches.output_of(call) is None:
                return None
            return await (self._direct(call) if SEEK in turn.tools else self._carried(call))
        except NotRedirectedError as reason:
            if turn.session and str(reason) not in turn.session.reasons_told:
                turn.session.reasons_told.add(str(reason))
                logger.info("Reeve: a %s call runs in place: %s", call.name, reason)
        except Exception:
            logger.exception("Reeve: Raven failed, and a %s call stays as it is", call.name)
        return None

    def subagent_for_questions(self) -> str | None:
        """The agent that can take `raven_seek(query)`, if that may be offered."""
        turn, origin = self.turn, self.turn.caller.origin
        with suppress(NotRedirectedError):
            if origin and turn.subagent_tool and SEEK not in turn.tools:
                return subagent_for_questions(origin, turn.subagent_tool)
        return None

    def _question(self, call: Call) -> Call | None:
        tool, question = self.turn.subagent_tool, call.arguments.get("query")
        subagent = self.subagent_for_questions()
        if not (tool and subagent and isinstance(question, str)):
            return None
        return tool.call(subagent, title_for(call), prompt_for_question(question))

    async def _direct(self, call: Call) -> Call:
        if origin := self.turn.caller.origin:
            await asyncio.to_thread(check_direct, call, origin)
        return Call(SEEK, {"query": query_for(call)})

    async def _carried(self, call: Call) -> Call | None:
        turn, origin, tool = self.turn, self.turn.caller.origin, self.turn.subagent_tool
        if not (origin and tool and turn.session) or turn.session.wants_raw(call):
            return None
        subagent, prompt = (
            await asyncio.to_thread(subagent_for, call, origin, tool),
            prompt_for(call),
        )
        pending = PendingSearch(turn.goal, turn.requested, replace(turn.sent, body=b""))
        self.memory.pending_searches[turn.caller.session or "", prompt] = pending
        return tool.call(subagent, title_for(call), prompt)
