"""What Raven remembers between requests. Losing it costs savings, never a result."""

from dataclasses import dataclass, field

from cachetools import LRUCache

from ..dialects import Call
from ..fallback.targets import Outgoing, Target
from .history import Restored

_MAX_SESSIONS = 2000
_MAX_ERRANDS = 256  # an errand is taken up within a second


@dataclass
class Session:
    carries: bool = True
    digested: set[str] = field(default_factory=set)
    reasons_told: set[str] = field(default_factory=set)

    def learn_from(self, restored: Restored) -> None:
        """The history tells what a restart made Reeve forget."""
        self.carries &= not restored.lost_a_child
        self.digested.update(map(_signature, restored.digested))

    def note_digested(self, call: Call) -> None:
        self.digested.add(_signature(call))

    def wants_raw(self, call: Call) -> bool:
        return _signature(call) in self.digested


@dataclass(frozen=True)
class Errand:
    """What the child of a carried call needs to know of its parent."""

    goal: str
    caller: Target
    sent: Outgoing  # the parent's address and headers, without its body


class Memory:
    def __init__(self) -> None:
        self._sessions: LRUCache[str, Session] = LRUCache(_MAX_SESSIONS)
        # By parent session and prompt. A prompt alone proves nothing: a model could write one.
        self.errands: LRUCache[tuple[str, str], Errand] = LRUCache(_MAX_ERRANDS)

    def session(self, session_id: str) -> Session:
        return self._sessions.setdefault(session_id, Session())


def _signature(call: Call) -> str:
    return repr((call.name.lower(), sorted(call.arguments.items())))
