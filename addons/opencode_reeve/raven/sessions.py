"""What Raven remembers between requests."""

import hashlib
import zlib
from dataclasses import dataclass, field

import msgspec
from cachetools import LRUCache

from ..dialects import Call
from ..fallback.targets import Target
from ..opencode.caller import Caller
from ..state.store import SessionState, Store
from ..transport.messages import HttpRequest

_MAX_SESSIONS = 2000
_MAX_PENDING = 256  # an errand is taken up within a second
_MAX_INQUIRIES = 32
_NOT_WHAT_IS_SOUGHT = ("description", "timeout")


class ResultReplacement(msgspec.Struct):
    """What the model is shown in place of one result."""

    call_id: str | None
    fingerprint: int  # of the result
    text: str
    spared: int  # the bytes that the model would have read without Raven


@dataclass
class RavenSession:
    shelf: SessionState
    carries: bool = True
    offers_questions: bool | None = None  # whether its model gets `raven_seek(query)`, once known
    reasons_told: set[str] = field(default_factory=set)

    def note_digested(self, call: Call) -> None:
        self.shelf.put(f"digested {signature(call)}", True)

    def wants_raw(self, call: Call) -> bool:
        return bool(self.shelf.get(f"digested {signature(call)}"))

    def note_repeat(self, call: Call) -> bool:
        """Tell whether this is the first time that a digest was not enough for this call."""
        is_first_time = self.wants_raw(call) and not self.was_repeated(call)
        if is_first_time:
            self.shelf.put(f"repeated {signature(call)}", True)
        return is_first_time

    def was_repeated(self, call: Call) -> bool:
        return bool(self.shelf.get(f"repeated {signature(call)}"))

    def replacements(self, call: Call) -> list[ResultReplacement]:
        return msgspec.convert(
            self.shelf.get(f"stands {signature(call)}") or [], list[ResultReplacement]
        )

    def add_replacement(self, call: Call, replacement: ResultReplacement) -> None:
        self.shelf.put("tools with stands", sorted({*self.tools_with_replacements, call.name}))
        self.shelf.put(
            f"stands {signature(call)}",
            msgspec.to_builtins([*self.replacements(call), replacement]),
        )

    @property
    def tools_with_replacements(self) -> list[str]:
        return self.shelf.get("tools with stands") or []


@dataclass(frozen=True)
class PendingSearch:
    """What the subagent of a carried call needs to know of its parent."""

    goal: str
    caller: Target
    sent: HttpRequest  # the parent's address and headers, without its body


class RavenSessions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._sessions: LRUCache[str, RavenSession] = LRUCache(_MAX_SESSIONS)
        # By parent session and prompt. A prompt alone proves nothing: a model could write one.
        self.pending_searches: LRUCache[tuple[str, str], PendingSearch] = LRUCache(_MAX_PENDING)
        # By parent session and question: the calls and results of the subagent that works on it.
        self.evidence: LRUCache[tuple[str, str], list[str]] = LRUCache(_MAX_INQUIRIES)

    async def session(self, name: str) -> RavenSession:
        shelf = await self._store.shelf(name)
        session = self._sessions.setdefault(name, RavenSession(shelf))
        session.shelf = shelf
        return session

    async def session_of(self, caller: Caller) -> RavenSession | None:
        return await self.session(caller.session) if caller.session else None


def signature(call: Call) -> str:
    sought = sorted((k, v) for k, v in call.arguments.items() if k not in _NOT_WHAT_IS_SOUGHT)
    return hashlib.sha256(ascii((call.name.lower(), sought)).encode()).hexdigest()[:24]


def fingerprint(result: str) -> int:
    return zlib.crc32(result.encode(errors="replace"))
