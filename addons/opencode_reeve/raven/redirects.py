"""Decides, for the search calls in one reply, which go to Raven and by which route."""

import asyncio
import logging
from dataclasses import dataclass, replace

from ..config.jsonc import ConfigError
from ..config.raven import RavenSettings
from ..dialects import Call, Request
from ..fallback.targets import Outgoing, Target
from ..ledger.row import Redirect
from ..opencode.agents import Agents
from ..opencode.caller import Caller
from ..opencode.search_tools import PROJECT_SEARCH_TOOLS, SEARCH_TOOLS, stays_inside, subject_of
from ..opencode.subagents import SubagentTool, offered_subagent_tool
from ..providers.registry import Registry
from .carrier import NotRedirectedError, child_for
from .envelopes import SEEK, prompt_for, query_for
from .sessions import Errand, Memory

logger = logging.getLogger(__name__)

_GOAL_CHARACTERS = 1000


def redirect_of(call: Call, replacement: Call) -> Redirect:
    return Redirect(call.name, "direct" if replacement.name == SEEK else "carried")


@dataclass(frozen=True)
class Turn:
    """The request whose reply is being watched."""

    request: Request
    caller: Caller
    agent: str | None
    asked: Target
    sent: Outgoing


class Redirector:
    def __init__(
        self, turn: Turn, settings: RavenSettings, registry: Registry, memory: Memory
    ) -> None:
        self._turn = turn
        self._registry = registry
        self._memory = memory
        self._tools = turn.request.tools()
        self._watched = self._redirectable() - {name.lower() for name in settings.exclude_tools}
        excluded = {"raven", *(name.lower() for name in settings.exclude_agents)}
        if not settings.enabled or (turn.agent or "").lower() in excluded:
            self._watched = set()

    def watches(self, name: str) -> bool:
        return name.lower() in self._watched

    async def replacement(self, call: Call) -> Call | None:
        try:
            if not subject_of(call):
                return None  # malformed: the tool's own complaint tells the model most
            if SEEK in self._tools:
                return await self._direct(call)
            subagent_tool = offered_subagent_tool(self._tools)
            return await self._carried(call, subagent_tool) if subagent_tool else None
        except (NotRedirectedError, ConfigError) as reason:
            self._tell_once(call, str(reason))
        except Exception:
            logger.exception("Reeve: Raven failed, and a %s call stays as it is", call.name)
        return None

    def _redirectable(self) -> set[str]:
        caller, request = self._turn.caller, self._turn.request
        if caller.session is None:
            return set(SEARCH_TOOLS) if SEEK in self._tools else set()
        # opencode takes a denied tool off the list, and a redirect must not bring it back.
        offered = {name.lower() for name in self._tools}
        if SEEK in self._tools:
            return offered.intersection(SEARCH_TOOLS)
        can_carry = (
            offered_subagent_tool(self._tools)
            and caller.parent is None  # a subagent's own child may be past the depth limit
            and self._memory.session(caller.session).carries
            and not request.pinned_by  # history at the provider cannot be put right
        )
        # Rules passed in opencode's environment are out of sight, so only these two are safe.
        return offered.intersection(PROJECT_SEARCH_TOOLS) if can_carry else set()

    async def _direct(self, call: Call) -> Call:
        caller = self._turn.caller
        if caller.session:
            await asyncio.to_thread(self._check_direct, call)
        return Call(SEEK, {"query": query_for(call)})

    def _check_direct(self, call: Call) -> None:
        caller, tool = self._turn.caller, call.name.lower()
        agents = Agents.read(caller.directory)
        if not agents.caller_may(caller.system, tool, subject_of(call)):
            raise NotRedirectedError(f"a permission rule asks about or denies {tool}")
        if not agents.caller_may(caller.system, SEEK, "*"):
            raise NotRedirectedError(f"a permission rule asks about or denies {SEEK}")
        if (
            tool in PROJECT_SEARCH_TOOLS
            and caller.directory
            and not stays_inside(call, caller.directory)
        ):
            raise NotRedirectedError("it looks outside the project")

    async def _carried(self, call: Call, subagent_tool: SubagentTool) -> Call | None:
        turn, session = self._turn, self._turn.caller.session or ""
        system, directory = turn.caller.system, turn.caller.directory
        if self._memory.session(session).wants_raw(call):
            return None
        if directory is None:
            raise NotRedirectedError("the request does not say which project it is for")
        child = await asyncio.to_thread(
            lambda: child_for(
                call,
                Agents.read(directory),
                system,
                directory,
                subagent_tool,
                self._tools,
                self._registry,
            )
        )
        prompt = prompt_for(call)
        errand = Errand(_goal(turn.request), turn.asked, replace(turn.sent, body=b""))
        self._memory.errands[session, prompt] = errand
        return subagent_tool.call(child, SEEK, prompt)

    def _tell_once(self, call: Call, reason: str) -> None:
        told = self._memory.session(self._turn.caller.session or "").reasons_told
        if reason not in told:
            told.add(reason)
            logger.info("Reeve: a %s call does not go to Raven: %s", call.name, reason)


def _goal(request: Request) -> str:
    """What the caller is after: the user's last words, and its own since."""
    said: dict[str, str] = {}
    for passage in request.passages(latest_first=True):
        text = passage.text.strip()
        if text and not text.startswith("<system-"):
            said.setdefault(passage.role, text[:_GOAL_CHARACTERS])
            if passage.role == "user":
                break
    return "\n".join(f"{role}: {text}" for role, text in reversed(said.items()))
