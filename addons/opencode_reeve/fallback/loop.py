"""Tries a request's targets in turn, until one commits or none is left."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from urllib.parse import quote

from ..config.fallback import FallbackSettings
from ..dialects import Request
from ..transport.messages import ClientConnection, HttpRequest
from ..transport.upstream import Upstream
from .attempt import Attempt, AttemptOptions, Rewriter
from .cooldowns import Cooldowns
from .deadlines import CLIENT_TIMEOUT, ClientTimeout, Deadlines
from .failures import Action, Failure
from .final_error import describe_failures, final_error_response
from .targets import Route, Target

logger = logging.getLogger(__name__)

_RETRY_PAUSE_SECONDS = 0.2
_NO_DELAY = 0.02  # of the client's timeout
_MAY_BE_THE_KEY = (Action.COOL_TARGET, Action.COOL_FREE, Action.COOL_CREDENTIAL)


@dataclass(frozen=True)
class FallbackRequest:
    """One request, with the targets that it may go to."""

    route: Route
    build: Callable[[Target], HttpRequest]
    client: ClientConnection
    stream: bool = True
    request: Request | None = None  # the client's, whose API the response must be in
    session: str | None = None
    rewriters: Sequence[Rewriter] = ()
    timeout: ClientTimeout | None = None
    is_subagent: bool = False
    fall_back_on_400: bool = False  # a 400 from the requested model need not be the client's fault


class FallbackLoop:
    """Runs one FallbackRequest."""

    def __init__(
        self,
        job: FallbackRequest,
        upstream: Upstream,
        cooldowns: Cooldowns,
        config: FallbackSettings,
    ) -> None:
        self._job = job
        self._upstream = upstream
        self._cooldowns = cooldowns
        self._settings, self._policy = config, config.policy
        self._requested = job.route.requested
        self._first = job.route.targets[0]
        self._affinity = (job.session, self._requested.identity, job.route.chain)
        order = cooldowns.order(job.route.targets, self._affinity, self._policy)
        refs = list(dict.fromkeys(target.ref for target in order))
        allowed = refs[: self._policy.max_fallback_attempts]
        self._left = deque(target for target in order if target.ref in allowed)
        self._attempts: list[Attempt] = []

    async def run(
        self, build: Callable[[Attempt], HttpRequest], on_end: Callable[[Attempt], None]
    ) -> Attempt:
        """Give the client its response, and return the last attempt. `on_end` follows each one."""
        while self._left:
            target, number = self._left.popleft(), len(self._attempts) + 1
            attempt = Attempt(target, number, self._options(target, number), self._job.client)
            was_cooling = self._cooldowns.of(target) is not None
            self._attempts.append(attempt)
            try:
                await attempt.run(self._upstream, build)
            finally:
                on_end(attempt)
                self._learn_from(attempt, was_cooling=was_cooling)
            if attempt.committed:
                return attempt
            if attempt.failure:
                await self._plan_after(target, attempt.failure)
        if len(self._attempts) > 1 or self._requested.is_tier:
            why = describe_failures(self._attempts)
            logger.warning("Reeve: every target failed for %s. %s", self._requested.ref, why)
        await self._job.client.send(final_error_response(self._requested, self._attempts))
        return self._attempts[-1]

    def _learn_from(self, attempt: Attempt, *, was_cooling: bool) -> None:
        if attempt.committed and len(self._job.route.targets) > 1:
            self._note_served(attempt)
        if attempt.failure:
            self._cooldowns.failed(attempt.target, attempt.failure, self._settings)
        elif not attempt.aborted:
            self._cooldowns.succeeded(attempt.target, was_cooling=was_cooling)

    def _options(self, target: Target, number: int) -> AttemptOptions:
        job, requested, can_fall_back = self._job, self._requested, bool(self._left)
        is_only_attempt = target is requested and number == 1 and not can_fall_back
        # A lone attempt that Reeve has not delayed gets all the time that it would without Reeve.
        is_delayed = job.timeout and job.timeout.has_used(_NO_DELAY)
        deadlines = Deadlines(job.timeout if is_delayed or not is_only_attempt else None)
        if can_fall_back:
            deadlines.add_for_fallback(self._policy, stream=job.stream)
        elif job.is_subagent and job.stream:
            deadlines.add_for_subagent(self._policy)
        served = quote(f"{number}/{target.ref}", safe="/:@+", errors="replace")
        is_foreign = target.dialect is not requested.dialect
        return AttemptOptions(
            stream=job.stream,
            deadlines=deadlines,
            can_fall_back=can_fall_back,
            is_only_attempt=is_only_attempt,
            translate_to=(requested.dialect, job.request) if job.request and is_foreign else None,
            rewriters=job.rewriters,
            also_retried=self._policy.retry_on_errors,
            extra_headers={} if target is self._first else {"x-reeve-fallback": served},
        )

    async def _plan_after(self, target: Target, failure: Failure) -> None:
        if failure is CLIENT_TIMEOUT:
            self._cooldowns.failed_mid_stream(self._affinity, self._attempts[0].target)
            self._left.clear()
            return
        tries = sum(attempt.target is target for attempt in self._attempts)
        if failure.transient and tries <= target.retries:
            self._left.appendleft(target)
            await asyncio.sleep(_RETRY_PAUSE_SECONDS)
            return
        left = [other for other in self._left if self._may_do_better(other, target, failure.action)]
        # A refused key puts the other targets that use it in a cooldown too.
        self._left = deque(sorted(left, key=lambda other: self._cooldowns.of(other) is not None))

    def _may_do_better(self, other: Target, failed: Target, action: Action) -> bool:
        if other is self._requested:
            return True  # its error is the one that the client gets
        if other.ref == failed.ref and action not in _MAY_BE_THE_KEY:
            return False
        # The request was not made for a fallback, so its refusal does not settle the matter.
        settles = failed is self._requested or self._requested.is_tier
        if action is Action.LARGER_WINDOW:
            window, others = failed.limit.window, other.limit.window
            return others > window if window and others else not settles
        if action is Action.BAD_REQUEST:
            return failed is not self._requested or self._job.fall_back_on_400
        return not (settles and action is Action.CLIENT)

    def _note_served(self, attempt: Attempt) -> None:
        target, requested = attempt.target, self._requested.ref
        if self._cooldowns.served(self._affinity, self._first, target) or attempt.number > 1:
            why = describe_failures(self._attempts[:-1]) or self._why(target)
            logger.warning("Reeve: requested %s, served by %s. %s", requested, target.ref, why)
        if attempt.failure:
            self._cooldowns.failed_mid_stream(self._affinity, target)
            why = describe_failures([attempt])
            logger.warning("Reeve: a response failed after it began. %s", why)

    def _why(self, target: Target) -> str:
        if cooldown := self._cooldowns.of(self._first):
            return f"{self._first.ref} is in a cooldown after: {cooldown.reason}"
        return "Its cooldown is over" if target is self._first else "Its last response broke off"
