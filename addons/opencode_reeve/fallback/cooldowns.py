"""Which targets rest, for all gates, and which one each of this gate's sessions is on."""

import hashlib
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache

from cachetools import LRUCache

from ..config.fallback import Policy
from ..state.backend import Cooldown
from ..state.table import SharedTable
from .failures import Action, Failure
from .targets import Target

# A provider may ask for days. Past this the target is tried again, which costs one quick error.
MAX_HINT_SECONDS = 3600
_MAX_REMEMBERED = 2000


@dataclass
class SessionAffinity:
    """Where one session's requests for one model have been going."""

    served_by: Hashable = None
    served_at: float = 0
    failed_mid_stream: Hashable = None  # the target that the client's retry must not start at


class Cooldowns:
    def __init__(
        self, clock: Callable[[], float] = time.time, table: SharedTable[Cooldown] | None = None
    ) -> None:
        # The wall clock: a cooldown must run out while a laptop sleeps.
        self._clock = clock
        self._table = table or SharedTable()
        self._cooling = self._table.entries
        self._seats: LRUCache[Hashable, SessionAffinity] = LRUCache(_MAX_REMEMBERED)

    def of(self, target: Target) -> Cooldown | None:
        if not self._cooling:
            return None
        longest = max(filter(None, map(self._cooling.get, _scopes(target).values())), default=None)
        return longest if longest and longest.until > self._clock() else None

    def order(self, targets: list[Target], seat_name: Hashable, policy: Policy) -> list[Target]:
        """The order to try targets in. Cooling ones come last, soonest first."""
        if len(targets) == 1:
            return targets
        seat = self._seat(seat_name)
        failed_mid_stream, seat.failed_mid_stream = seat.failed_mid_stream, None
        stays = self._clock() - seat.served_at < policy.session_ttl_seconds and (
            self.of(targets[0]) is not None or not policy.restore_primary_after_cooldown
        )

        def rank(target: Target) -> tuple[bool, float, bool]:
            cooldown = self.of(target)
            seated = stays and target.identity == seat.served_by
            return (
                target.identity == failed_mid_stream,
                cooldown.until if cooldown else 0,
                not seated,
            )

        return sorted(targets, key=rank)

    def failed(self, target: Target, failure: Failure, policy: Policy) -> None:
        if (scope := _scopes(target).get(failure.action)) is None:
            return
        hint = failure.wait_seconds
        seconds = min(hint, MAX_HINT_SECONDS) if hint else policy.cooldown_seconds
        cooldown = Cooldown(
            self._clock() + seconds, failure.reason, _in_words(target, failure.action)
        )
        self._table.put(scope, max(cooldown, self._cooling.get(scope, cooldown)))

    def recovered(self, target: Target) -> None:
        for action, scope in _scopes(target).items():
            # A free model answers on a key that is out of credit, too.
            if not (target.is_free and action is Action.COOL_CREDENTIAL):
                self.clear(scope)

    def current(self) -> dict[str, Cooldown]:
        """Each by a name that `clear` takes."""
        now = self._clock()
        return {
            scope: cooldown
            for scope, cooldown in list(self._cooling.items())
            if cooldown.until > now
        }

    def clear(self, scope: str) -> None:
        self._table.put(scope, None)

    def failed_mid_stream(self, seat_name: Hashable, target: Target) -> None:
        self._seat(seat_name).failed_mid_stream = target.identity

    def served(self, seat_name: Hashable, first: Target, target: Target) -> bool:
        """Note who serves the session now, and tell whether that is a change."""
        seat = self._seat(seat_name)
        changed = target.identity != (seat.served_by or first.identity)
        seat.served_by, seat.served_at = target.identity, self._clock()
        return changed

    def _seat(self, name: Hashable) -> SessionAffinity:
        return self._seats.setdefault(name, SessionAffinity())


@lru_cache(_MAX_REMEMBERED)
def _name(*parts: str | None) -> str:
    """Hashed, since a base URL may hold a secret."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _in_words(target: Target, action: Action) -> str:
    wide = {Action.COOL_CREDENTIAL: "all models", Action.COOL_FREE: "free models"}
    what = f"{target.provider}, {wide[action]}" if action in wide else target.ref
    return (
        what if action is Action.COOL_MODEL else f"{what} (key {target.credential.name or 'none'})"
    )


def _scopes(target: Target) -> dict[Action, str]:
    """What each kind of failure of this target cools."""
    own = _name("target", *target.identity)
    return {
        Action.COOL_MODEL: _name("model", target.ref, target.base_url),
        Action.COOL_TARGET: own,
        Action.COOL_CREDENTIAL: _name("key", *target.account),
        Action.COOL_FREE: _name("free", *target.account) if target.is_free else own,
    }
