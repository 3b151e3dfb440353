"""A crew agent does nothing that the agent which starts it would be denied or asked about.

opencode runs a subagent under its own rules alone, so Reeve does not serve one that has more.
"""

from ..opencode.caller import Caller
from ..opencode.permissions import deciding_rule
from ..opencode.subagents import SUBAGENT_TOOLS, wider_power
from ..pipeline.step import Step
from ..transport.messages import RefusalError
from .roster import member_named_in


class CheckCrewPermissions(Step):
    on_error = "refuse"

    def applies(self) -> bool:
        caller = self.ctx.caller
        return bool(caller.origin and (member_named_in(caller.system) or caller.is_ravens_agent))

    async def on_request(self) -> None:
        if not self.ctx.is_preapproved and (reason := _conflict(self.ctx.caller)):
            raise RefusalError(424, reason, f"Reeve: {reason}.")


def _conflict(caller: Caller) -> str | None:
    """Why this subagent must not start, if it may do more than its parent."""
    origin = caller.origin
    # One that is already running goes on, even if the user has since switched agents.
    if not (origin and len(origin.sessions) > 1 and caller.has_new_prompt):
        return None
    subagent, parent = origin.sessions[:2]
    own, parents = origin.rules_of(subagent), origin.rules_of(parent)
    name = subagent.agent
    if own is None or parents is None:
        return None
    if parent.agent == "plan" and deciding_rule(own, "edit", "*").effect != "deny":
        return f"{name} was not started, as it writes and plan mode does not"
    # A rule that allows this very subagent is the user's consent to what it may do.
    starts = (deciding_rule(parents, tool, name) for tool in SUBAGENT_TOOLS)
    if any(rule.resource == name for rule in starts):
        return None
    if rule := wider_power(own, parents):
        return (
            f'{name} was not started, as it would not be bound by the rule "{rule.effect}" '
            f"that {parent.agent} has for {rule.action}. To let it, allow {name} by name "
            f"in the task permission of {parent.agent}"
        )
    return None
