"""How long one attempt may take. Slow is not dead, so each phase has a deadline of its own."""

from dataclasses import dataclass
from operator import attrgetter

from ..config.fallback import Policy
from .verdicts import Action, Failure

# For the rest of a reply whose outcome is known, such as the usage that follows an empty answer.
GRACE_SECONDS = 0.25
# For the usage that follows a good answer, whose translation cannot end without it.
USAGE_SECONDS = 2


@dataclass(frozen=True)
class Deadline:
    at: float  # on the event loop's clock
    failure: Failure


OUT_OF_PATIENCE = Failure("no output before the client would give up", Action.NEXT)


class Deadlines:
    def __init__(
        self, policy: Policy | None, start: float, *, stream: bool, patience_ends: float | None
    ) -> None:
        """With no `policy` there is no target to move to, and no deadline but the client's."""
        self._idle_seconds = policy.stream_idle_ms / 1000 if policy and stream else 0
        self._to_output = [Deadline(patience_ends, OUT_OF_PATIENCE)] if patience_ends else []
        self._to_byte: list[Deadline] = []
        if policy and (seconds := policy.first_output_ms / 1000):
            late = Failure(f"no output in {seconds:g} s", Action.NEXT)
            self._to_output.append(Deadline(start + seconds, late))
        if policy and stream and (seconds := policy.stream_first_byte_ms / 1000):
            silent = Failure(f"no first byte in {seconds:g} s", Action.COOL_MODEL)
            self._to_byte.append(Deadline(start + seconds, silent))
        self._stalled = Failure(f"stalled for {self._idle_seconds:g} s", Action.COOL_MODEL)

    def before_commit(self, *, has_bytes: bool) -> Deadline | None:
        running = self._to_output if has_bytes else self._to_output + self._to_byte
        return min(running, key=attrgetter("at"), default=None)

    def after_commit(self, now: float) -> Deadline | None:
        return Deadline(now + self._idle_seconds, self._stalled) if self._idle_seconds else None
