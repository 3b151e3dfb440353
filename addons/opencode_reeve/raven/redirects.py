"""Decides, for the calls in one reply, which go to Raven and by which route."""

import asyncio
import logging
from dataclasses import dataclass, replace

from ..config.jsonc import ConfigError
from ..dialects import Call
from ..ledger.row import Redirect
from ..opencode.agents import Agents
from ..opencode.search_tools import PROJECT_SEARCH_TOOLS, SHELL_TOOLS
from ..opencode.subagents import SubagentTool
from ..providers.registry import Registry
from .carrier import NotRedirectedError, agents_of, check_direct, child_for, startable_child
from .envelopes import SEEK, prompt_for, prompt_for_question, query_for
from .searches import Searches
from .sessions import Errand, Memory
from .turn import Turn

logger = logging.getLogger(__name__)


def redirect_of(call: Call, replacement: Call) -> Redirect:
    return Redirect(call.name, "direct" if replacement.name == SEEK else "carried")


@dataclass(frozen=True)
class Redirector:
    turn: Turn
    searches: Searches
    registry: Registry
    memory: Memory

    def watches(self, name: str) -> bool:
        turn, session = self.turn, self.turn.session
        # opencode takes a denied tool off the list, and a redirect must not bring it back.
        is_offered = name.lower() in map(str.lower, turn.tools)
        if SEEK in turn.tools:
            return self.searches.is_named(name) and (is_offered or session is None)
        if session is None or turn.subagent_tool is None:
            return False
        # Rules in the environment of an opencode that Reeve did not start are out of sight.
        safe = (*PROJECT_SEARCH_TOOLS, *(SHELL_TOOLS if None else ()))
        is_safe = name.lower() in safe and self.searches.is_named(name)
        return (is_safe and is_offered and session.carries) or (
            name == SEEK and bool(session.child)
        )

    async def replacement(self, call: Call) -> Call | None:
        turn = self.turn
        try:
            if call.name == SEEK:
                return self._question(call)
            if self.searches.output_of(call) is None:
                return None
            if SEEK in turn.tools:
                return await self._direct(call)
            return await self._carried(call, turn.subagent_tool) if turn.subagent_tool else None
        except (NotRedirectedError, ConfigError) as reason:
            if turn.session and str(reason) not in turn.session.reasons_told:
                turn.session.reasons_told.add(str(reason))
                logger.info("Reeve: a %s call runs in place: %s", call.name, reason)
        except Exception:
            logger.exception("Reeve: Raven failed, and a %s call stays as it is", call.name)
        return None

    def child_for_questions(self) -> str | None:
        """The agent that can take `raven_seek(query)`, if that may be offered. Reads the disk."""
        turn, tool = self.turn, self.turn.subagent_tool
        if tool is None or SEEK in turn.tools:
            return None
        try:
            agents, _ = agents_of(turn.caller.directory, None)
            self._check_depth(agents, tool)
            # The model could start this agent itself, but one kept from searching is not led to.
            if not all(
                agents.caller_may_all(turn.caller.system, it) for it in PROJECT_SEARCH_TOOLS
            ):
                return None
            return startable_child(agents, turn.caller.system, tool, turn.tools, self.registry)
        except (NotRedirectedError, ConfigError):
            return None

    def _question(self, call: Call) -> Call | None:
        turn, question = self.turn, call.arguments.get("query")
        if not (
            turn.session and turn.session.child and turn.subagent_tool and isinstance(question, str)
        ):
            return None
        return turn.subagent_tool.call(turn.session.child, SEEK, prompt_for_question(question))

    async def _direct(self, call: Call) -> Call:
        caller = self.turn.caller
        if caller.session:
            agents = await asyncio.to_thread(Agents.read, caller.directory, None)
            await asyncio.to_thread(check_direct, call, agents, caller.system, caller.directory)
        return Call(SEEK, {"query": query_for(call)})

    async def _carried(self, call: Call, tool: SubagentTool) -> Call | None:
        turn = self.turn
        if turn.session and turn.session.wants_raw(call):
            return None

        def find_child() -> str:
            agents, directory = agents_of(turn.caller.directory, None)
            self._check_depth(agents, tool)
            return child_for(
                call, agents, turn.caller.system, directory, tool, turn.tools, self.registry
            )

        child, prompt = await asyncio.to_thread(find_child), prompt_for(call)
        errand = Errand(turn.goal, turn.asked, replace(turn.sent, body=b""))
        self.memory.errands[turn.caller.session or "", prompt] = errand
        return tool.call(child, SEEK, prompt)

    def _check_depth(self, agents: Agents, tool: SubagentTool) -> None:
        if self.turn.session and self.turn.session.depth >= agents.depth_limit(tool.name):
            raise NotRedirectedError("a subagent of this session would be nested too deeply")
