"""Which targets rest, and which one each session is on."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple

from cachetools import LRUCache

from ..config.fallback import Policy
from .targets import Target
from .verdicts import Action, Failure

# A provider may ask for days. Past this the target is tried again, which costs one quick error.
MAX_HINT_SECONDS = 3600
_MAX_REMEMBERED = 10_000


class Cooldown(NamedTuple):
    until: float
    reason: str


@dataclass
class Seat:
    """Where one session's requests for one model have been going."""

    served_by: Hashable = None
    served_at: float = 0
    broke_off: Hashable = None  # the target that the client's retry must not start at


class Cooldowns:
    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        # The wall clock: a cooldown must run out while a laptop sleeps.
        self._clock = clock
        self._cooling: LRUCache[Hashable, Cooldown] = LRUCache(_MAX_REMEMBERED)
        self._seats: LRUCache[Hashable, Seat] = LRUCache(_MAX_REMEMBERED)

    def of(self, target: Target) -> Cooldown | None:
        found = filter(None, map(self._cooling.get, (target.identity, target.account)))
        longest = max(found, default=None)
        return longest if longest and longest.until > self._clock() else None

    def order(self, targets: list[Target], session: str | None, policy: Policy) -> list[Target]:
        """The order to try targets in. Cooling ones come last, soonest first."""
        if len(targets) == 1:
            return targets
        seat = self._seat(session, targets[0])
        broke_off, seat.broke_off = seat.broke_off, None
        stays = self._clock() - seat.served_at < policy.session_ttl_seconds and (
            self.of(targets[0]) is not None or not policy.restore_primary_after_cooldown
        )

        def rank(target: Target) -> tuple[bool, float, bool]:
            cooldown = self.of(target)
            seated = stays and target.identity == seat.served_by
            return target.identity == broke_off, cooldown.until if cooldown else 0, not seated

        return sorted(targets, key=rank)

    def failed(self, target: Target, failure: Failure, policy: Policy) -> None:
        scopes = {Action.COOL_TARGET: target.identity, Action.COOL_CREDENTIAL: target.account}
        if (scope := scopes.get(failure.action)) is None:
            return
        hint = failure.wait_seconds
        seconds = min(hint, MAX_HINT_SECONDS) if hint else policy.cooldown_seconds
        cooldown = Cooldown(self._clock() + seconds, failure.reason)
        self._cooling[scope] = max(cooldown, self._cooling.get(scope, cooldown))

    def recovered(self, target: Target) -> None:
        self._cooling.pop(target.identity, None)
        self._cooling.pop(target.account, None)

    def broke_off(self, session: str | None, asked: Target, target: Target) -> None:
        self._seat(session, asked).broke_off = target.identity

    def served(self, session: str | None, asked: Target, target: Target) -> bool:
        """Note who serves the session now, and tell whether that is a change."""
        seat = self._seat(session, asked)
        changed = target.identity != (seat.served_by or asked.identity)
        seat.served_by, seat.served_at = target.identity, self._clock()
        return changed

    def _seat(self, session: str | None, asked: Target) -> Seat:
        return self._seats.setdefault((session, asked.identity), Seat())
