"""Tries a request's targets in turn, until one commits or none is left."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote

from ..config.fallback import Policy
from ..dialects import Request
from ..transport.messages import ClientConnection, HttpRequest
from ..transport.upstream import Upstream
from .attempt import Attempt, AttemptOptions, Rewriter
from .cooldowns import Cooldowns
from .deadlines import CLIENT_TIMEOUT, ClientTimeout, Deadlines
from .failures import Action, Failure
from .final_error import failures, final_error_response
from .route import Route
from .targets import Target

logger = logging.getLogger(__name__)

_RETRY_PAUSE_SECONDS = 0.2
_NO_DELAY = 0.02  # of the client's timeout
_MAY_BE_THE_KEY = (Action.COOL_TARGET, Action.COOL_FREE, Action.COOL_CREDENTIAL)


@dataclass(frozen=True)
class FallbackRequest:
    route: Route
    outgoing_for: Callable[[Target], HttpRequest]
    stream: bool
    client: ClientConnection
    on_end: Callable[[Attempt], None] = lambda attempt: None  # once for each, however it ends
    on_start: Callable[[Attempt], None] = lambda attempt: None
    request: Request | None = None  # the client's, whose API the response must be in
    session: str | None = None
    rewriter: Rewriter | None = None
    timeout: ClientTimeout | None = None
    is_subagent: bool = False  # a subagent's
    fall_back_on_400: bool = False  # a 400 from the asked model need not be the client's fault


class FallbackLoop:
    def __init__(
        self, job: FallbackRequest, upstream: Upstream, cooldowns: Cooldowns, policy: Policy
    ) -> None:
        self._job = job
        self._upstream = upstream
        self._cooldowns = cooldowns
        self._policy = policy
        self._requested = job.route.requested
        self._first = job.route.targets[0]
        self._seat = (job.session, self._requested.identity, job.route.chain)
        order = cooldowns.order(job.route.targets, self._seat, policy)
        allowed = list(dict.fromkeys(target.ref for target in order))[
            : policy.max_fallback_attempts
        ]
        self._left = deque(target for target in order if target.ref in allowed)
        self._attempts: list[Attempt] = []
        self._now = asyncio.get_running_loop().time

    async def run(self) -> Attempt:
        """Give the client its response, and return the last attempt."""
        while self._left:
            attempt = await self._try(self._left.popleft())
            if attempt.committed:
                return attempt
            if attempt.failure:
                await self._plan_after(attempt.target, attempt.failure)
        if len(self._attempts) > 1 or self._requested.is_tier:
            why = failures(self._attempts)
            logger.warning("Reeve: asked %s, and every target failed. %s", self._requested.ref, why)
        await self._job.client.send(final_error_response(self._requested, self._attempts))
        return self._attempts[-1]

    async def _try(self, target: Target) -> Attempt:
        job, number = self._job, len(self._attempts) + 1
        attempt = Attempt(target, number, self._options(target, number), job.client, job.rewriter)
        was_cooling = self._cooldowns.of(target)
        self._attempts.append(attempt)
        job.on_start(attempt)
        try:
            await attempt.run(self._upstream, job.outgoing_for)
        finally:
            job.on_end(attempt)
            if attempt.committed and len(job.route.targets) > 1:
                self._note_served(attempt)
            if attempt.failure:
                self._cooldowns.failed(target, attempt.failure, self._policy)
            elif was_cooling and not attempt.aborted:
                self._cooldowns.recovered(target)
        return attempt

    def _options(self, target: Target, number: int) -> AttemptOptions:
        job, requested, can_fall_back = self._job, self._requested, bool(self._left)
        is_only_attempt = target is requested and number == 1 and not can_fall_back
        # A lone attempt that Reeve has not delayed gets all the time that it would without Reeve.
        is_delayed = job.timeout and job.timeout.has_used(_NO_DELAY, self._now())
        deadlines = Deadlines(
            self._now(), job.timeout if is_delayed or not is_only_attempt else None
        )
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
            also_retried=self._policy.retry_on_errors,
            extra_headers={} if target is self._first else {"x-reeve-fallback": served},
        )

    async def _plan_after(self, target: Target, failure: Failure) -> None:
        if failure is CLIENT_TIMEOUT:
            self._cooldowns.failed_mid_stream(self._seat, self._attempts[0].target)
            self._left.clear()
            return
        if (
            failure.transient
            and sum(attempt.target is target for attempt in self._attempts) <= target.retries
        ):
            self._left.appendleft(target)
            await asyncio.sleep(_RETRY_PAUSE_SECONDS)
            return
        left = [other for other in self._left if self._may_do_better(other, target, failure.action)]
        # A refused key cools the other targets that use it, too.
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
        target = attempt.target
        if self._cooldowns.served(self._seat, self._first, target) or attempt.number > 1:
            why = failures(self._attempts[:-1]) or self._why(target)
            logger.warning("Reeve: asked %s, served %s. %s", self._requested.ref, target.ref, why)
        if attempt.failure:
            self._cooldowns.failed_mid_stream(self._seat, target)
            logger.warning("Reeve: a response failed after it began. %s", failures([attempt]))

    def _why(self, target: Target) -> str:
        if cooldown := self._cooldowns.of(self._first):
            return f"{self._first.ref} is cooling after: {cooldown.reason}"
        return "Its cooldown is over" if target is self._first else "Its last response broke off"
