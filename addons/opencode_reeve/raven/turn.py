"""One request, as Raven sees it."""

from dataclasses import dataclass
from functools import cached_property

from ..dialects import Request
from ..fallback.targets import Outgoing, Target
from ..opencode.caller import Caller
from ..opencode.subagents import SubagentTool, offered_subagent_tool
from .sessions import Session

_GOAL_CHARACTERS = 1000


@dataclass
class Turn:
    request: Request
    caller: Caller
    asked: Target
    sent: Outgoing
    session: Session | None  # None for a client other than opencode

    def __post_init__(self) -> None:
        self.tools = self.request.tools()  # the client's own

    @property
    def subagent_tool(self) -> SubagentTool | None:
        # History that is kept at the provider cannot be put right again.
        return None if self.request.pinned_by else offered_subagent_tool(self.tools)

    @cached_property
    def goal(self) -> str:
        """What the caller is after: the user's last words, and its own since."""
        said: dict[str, str] = {}
        for passage in self.request.passages(latest_first=True):
            text = passage.text.strip()
            if text and not text.startswith("<system-"):
                said.setdefault(passage.role, text[:_GOAL_CHARACTERS])
                if passage.role == "user":
                    break
        return "\n".join(f"{role}: {text}" for role, text in reversed(said.items()))
