"""One request, as Raven sees it."""

from dataclasses import dataclass
from functools import cached_property

from ..dialects import Request
from ..fallback.targets import Target
from ..opencode.caller import Caller
from ..opencode.subagents import SubagentTool, offered_subagent_tool
from ..transport.messages import HttpRequest
from .sessions import RavenSession

_GOAL_CHARACTERS = 1000


@dataclass
class RavenTurn:
    request: Request
    caller: Caller
    requested: Target
    sent: HttpRequest
    session: RavenSession | None  # None for a client other than opencode

    def __post_init__(self) -> None:
        self.tools = self.request.tools()  # the client's own

    @property
    def subagent_tool(self) -> SubagentTool | None:
        # History that is kept at the provider cannot be put right again.
        return None if self.request.server_state_field else offered_subagent_tool(self.tools)

    @cached_property
    def goal(self) -> str:
        """What the caller is after: the user's last words, and its own since."""
        said: dict[str, str] = {}
        for part in self.request.text_parts(latest_first=True):
            text = part.text.strip()
            if text and not text.startswith("<system-"):
                said.setdefault(part.role, text[:_GOAL_CHARACTERS])
                if part.role == "user":
                    break
        return "\n".join(f"{role}: {text}" for role, text in reversed(said.items()))
