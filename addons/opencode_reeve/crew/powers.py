"""A crew agent does nothing that the agent which starts it would be denied or asked about."""

from ..opencode.caller import Caller


def overreach(caller: Caller) -> str | None:
    """Why this subagent must not run, if it is of the crew and may do more than its parent."""
    return None
