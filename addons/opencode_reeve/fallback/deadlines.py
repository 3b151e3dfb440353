"""How long a request and each attempt may take. Slow is not dead, so each phase has a deadline."""

import asyncio
from dataclasses import dataclass
from operator import attrgetter

from ..config.fallback import Policy
from .failures import Action, Failure

# For the rest of a response whose outcome is known, such as the usage that follows an empty answer.
GRACE_SECONDS = 0.25
# For the usage that follows a good answer, whose translation cannot end without it.
USAGE_SECONDS = 2


@dataclass(frozen=True)
class Deadline:
    at: float  # on the event loop's clock
    failure: Failure


@dataclass(frozen=True)
class ClientTimeout:
    """How long the client waits in silence, from the moment that its request arrived.

    Every wait of Reeve's comes out of this time. All times are on the event loop's clock.
    """

    arrived: float
    seconds: float

    @property
    def ends(self) -> float:
        return self.arrived + self.seconds

    @property
    def send_by(self) -> float:
        """The queue, Raven's model and the budgets must leave the rest to the requested model."""
        return self.arrived + self.seconds * 0.7

    def has_used(self, share: float) -> bool:
        return asyncio.get_running_loop().time() - self.arrived > self.seconds * share


class Stall(Failure):
    """A stream has fallen silent."""


CLIENT_TIMEOUT = Failure("no output before the client would give up", Action.NEXT)


class Deadlines:
    """Those of one attempt, which starts now."""

    def __init__(self, timeout: ClientTimeout | None) -> None:
        self._start = asyncio.get_running_loop().time()
        self._to_output = [Deadline(timeout.ends, CLIENT_TIMEOUT)] if timeout else []
        self._to_byte: list[Deadline] = []
        self._idle_seconds = 0.0
        self._idles_from_the_start = False

    def add_for_fallback(self, policy: Policy, *, stream: bool) -> None:
        if seconds := policy.first_output_ms / 1000:
            late = Failure(f"no output in {seconds:g} s", Action.NEXT)
            self._to_output.append(Deadline(self._start + seconds, late))
        if stream and (seconds := policy.stream_first_byte_ms / 1000):
            silent = Failure(f"no first byte in {seconds:g} s", Action.COOL_MODEL)
            self._to_byte.append(Deadline(self._start + seconds, silent))
        self._idle_seconds = policy.stream_idle_ms / 1000 * stream

    def add_for_subagent(self, policy: Policy) -> None:
        """With no target left, only a subagent's stream is given up: no person sees it stall."""
        self._idle_seconds, self._idles_from_the_start = policy.stream_idle_ms / 1000, True

    def before_commit(self, now: float, *, has_bytes: bool) -> Deadline | None:
        running = self._to_output if has_bytes else self._to_output + self._to_byte
        idle = self.after_commit(now) if self._idles_from_the_start else None
        return min([*running, idle] if idle else running, key=attrgetter("at"), default=None)

    def after_commit(self, now: float) -> Deadline | None:
        if not self._idle_seconds:
            return None
        stalled = Stall(f"stalled for {self._idle_seconds:g} s", Action.COOL_MODEL)
        return Deadline(now + self._idle_seconds, stalled)
