"""What Raven remembers between requests."""

import hashlib
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from cachetools import LRUCache

from ..dialects import Call
from ..fallback.targets import Target
from ..state import notes
from ..state.notes import ResultReplacement
from ..state.store import SessionState, Store
from ..transport.messages import HttpRequest
from .large_results import LargeResultStore

_MAX_SESSIONS = 2000
_MAX_PENDING = 256  # a subagent starts within a second
_MAX_QUESTIONS = 32
_IRRELEVANT_ARGUMENTS = ("description", "timeout")


@dataclass
class RavenSession:
    state: SessionState
    can_use_subagents: bool = True  # False once a search has not come back from one
    offers_questions: bool | None = None  # whether its model gets `raven_seek(query)`, once known
    logged_reasons: set[str] = field(default_factory=set)

    def note_digested(self, call: Call) -> None:
        self.state.put(notes.DIGESTED, True, call_hash(call))

    def wants_raw(self, call: Call) -> bool:
        """A call whose result was once a digest gets the raw result from then on."""
        return bool(self.state.get(notes.DIGESTED, call_hash(call)))

    def note_repeat(self, call: Call) -> bool:
        """Tell whether this is the first time that a digest was not enough for this call."""
        is_first = self.wants_raw(call) and not self.was_repeated(call)
        if is_first:
            self.state.put(notes.REPEATED, True, call_hash(call))
        return is_first

    def was_repeated(self, call: Call) -> bool:
        return bool(self.state.get(notes.REPEATED, call_hash(call)))

    def replacements(self, call: Call) -> list[ResultReplacement]:
        return self.state.get(notes.REPLACEMENTS, call_hash(call)) or []

    def add_replacement(self, call: Call, new: ResultReplacement) -> None:
        tools = self.state.get(notes.TOOLS_WITH_REPLACEMENTS) or []
        self.state.put(notes.TOOLS_WITH_REPLACEMENTS, sorted({*tools, call.name}))
        self.state.put(notes.REPLACEMENTS, [*self.replacements(call), new], call_hash(call))


@dataclass(frozen=True)
class PendingSearch:
    """What the subagent of a redirected call needs to know of its parent."""

    goal: str
    requested: Target
    sent: HttpRequest  # the parent's address and headers, without its body


class RavenState:
    """What Raven keeps for all of a gate's requests."""

    def __init__(self, store: Store, home: Path) -> None:
        self.large_results = LargeResultStore(home)
        # By parent session and prompt. A prompt alone proves nothing: a model could write one.
        self.pending_searches: LRUCache[tuple[str, str], PendingSearch] = LRUCache(_MAX_PENDING)
        # By parent session and question: the calls and results of the subagent that works on it.
        self.evidence: LRUCache[tuple[str, str], list[str]] = LRUCache(_MAX_QUESTIONS)
        self.logged_warnings: set[str] = set()
        self._store = store
        self._sessions: LRUCache[str, RavenSession] = LRUCache(_MAX_SESSIONS)

    async def session(self, name: str) -> RavenSession:
        state = await self._store.session(name)
        session = self._sessions.setdefault(name, RavenSession(state))
        session.state = state
        return session


def call_hash(call: Call) -> str:
    arguments = sorted((k, v) for k, v in call.arguments.items() if k not in _IRRELEVANT_ARGUMENTS)
    return hashlib.sha256(ascii((call.name.lower(), arguments)).encode()).hexdigest()[:24]


def checksum(result: str) -> int:
    return zlib.crc32(result.encode(errors="replace"))
