"""Which targets are in a cooldown, for all gates, and which target each session is on."""

import hashlib
import logging
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache

from cachetools import LRUCache

from ..config.fallback import FallbackSettings, FreeSettings, Policy
from ..state.backend import Cooldown
from ..state.table import SharedTable
from .failures import Action, Failure
from .targets import Target

logger = logging.getLogger(__name__)

# The other failures are the request's or the account's.
_MODELS_OWN_FAULT = (Action.NEXT, Action.COOL_MODEL, Action.COOL_TARGET)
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
        self._affinities: LRUCache[Hashable, SessionAffinity] = LRUCache(_MAX_REMEMBERED)

    def of(self, target: Target) -> Cooldown | None:
        if not self._cooling:
            return None
        longest = max(filter(None, map(self._cooling.get, _scopes(target).values())), default=None)
        return longest if longest and longest.until > self._clock() else None

    def order(self, targets: list[Target], key: Hashable, policy: Policy) -> list[Target]:
        """For the session's next request. Those in a cooldown come last, soonest first."""
        if len(targets) == 1:
            return targets
        affinity = self._affinity(key)
        avoided, affinity.failed_mid_stream = affinity.failed_mid_stream, None  # only this once
        stays = self._clock() - affinity.served_at < policy.session_ttl_seconds and (
            self.of(targets[0]) is not None or not policy.restore_primary_after_cooldown
        )

        def rank(target: Target) -> tuple[bool, float, bool]:
            cooldown = self.of(target)
            is_current = stays and target.identity == affinity.served_by
            return target.identity == avoided, cooldown.until if cooldown else 0, not is_current

        return sorted(targets, key=rank)

    def of_free_model(self, ref: str) -> Cooldown:
        """Its failures in a row, and until when it is out of the free pool."""
        return self._cooling.get(_hash("free model", ref)) or Cooldown(0, "")

    def failed(self, target: Target, failure: Failure, settings: FallbackSettings) -> None:
        if target.in_free_pool and failure.action in _MODELS_OWN_FAULT:
            self._back_off(target.ref, failure, settings.free)
        if scope := _scopes(target).get(failure.action):
            hint, what = failure.wait_seconds, _in_words(target, failure.action)
            seconds = min(hint, MAX_HINT_SECONDS) if hint else settings.policy.cooldown_seconds
            cooldown = Cooldown(self._clock() + seconds, failure.reason, what)
            self._table.put(scope, max(cooldown, self._cooling.get(scope, cooldown)))

    def succeeded(self, target: Target, *, was_cooling: bool) -> None:
        """A cooldown that began while the attempt was under way stays."""
        if target.in_free_pool and self.of_free_model(target.ref).failures:
            self.clear(_hash("free model", target.ref))
        for action, scope in _scopes(target).items() if was_cooling else ():
            # A free model answers on a key that is out of credit, too.
            if not (target.is_free and action is Action.COOL_CREDENTIAL):
                self.clear(scope)

    def current(self) -> dict[str, Cooldown]:
        """Each by a name that `clear` takes."""
        now, entries = self._clock(), list(self._cooling.items())
        return {scope: cooldown for scope, cooldown in entries if cooldown.until > now}

    def clear(self, scope: str) -> None:
        self._table.put(scope, None)

    def failed_mid_stream(self, key: Hashable, target: Target) -> None:
        self._affinity(key).failed_mid_stream = target.identity

    def served(self, key: Hashable, first: Target, target: Target) -> bool:
        """Note who serves the session now, and tell whether that is a change."""
        affinity = self._affinity(key)
        changed = target.identity != (affinity.served_by or first.identity)
        affinity.served_by, affinity.served_at = target.identity, self._clock()
        return changed

    def _affinity(self, key: Hashable) -> SessionAffinity:
        return self._affinities.setdefault(key, SessionAffinity())

    def _back_off(self, ref: str, failure: Failure, settings: FreeSettings) -> None:
        """A free model that keeps failing leaves the pool, for twice as long each time."""
        before, seconds = self.of_free_model(ref), 0.0
        if before.until > self._clock():
            return  # requests that were under way when it began must not lengthen it
        failures = before.failures + 1
        if (relapses := failures - settings.failure_threshold) >= 0:
            doubled = settings.failure_cooldown_seconds * 2 ** min(relapses, 20)
            seconds = min(doubled, settings.cooldown_cap_seconds)
            message = "Reeve: %s failed %d times in a row, and leaves @free for %g s"
            logger.warning(message, ref, failures, seconds)
        cooldown = Cooldown(self._clock() + seconds, failure.reason, f"{ref} in @free", failures)
        self._table.put(_hash("free model", ref), cooldown)


@lru_cache(_MAX_REMEMBERED)
def _hash(*parts: str | None) -> str:
    """Hashed, since a base URL may hold a secret."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def _in_words(target: Target, action: Action) -> str:
    wide = {Action.COOL_CREDENTIAL: "all models", Action.COOL_FREE: "free models"}
    what = f"{target.provider}, {wide[action]}" if action in wide else target.ref
    key = target.credential.name or "none"
    return what if action is Action.COOL_MODEL else f"{what} (key {key})"


def _scopes(target: Target) -> dict[Action, str]:
    """What each kind of failure of this target cools."""
    own = _hash("target", *target.identity)
    return {
        Action.COOL_MODEL: _hash("model", target.ref, target.base_url),
        Action.COOL_TARGET: own,
        Action.COOL_CREDENTIAL: _hash("key", *target.account),
        Action.COOL_FREE: _hash("free", *target.account) if target.is_free else own,
    }
