"""Tries a request's targets in turn, until one commits or none is left."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import quote

from ..config.fallback import Policy
from .attempt import Attempt, Rewriter, Terms
from .client import Client, WholeReply
from .cooldowns import Cooldowns
from .deadlines import OUT_OF_PATIENCE, Deadlines
from .targets import Outgoing, Target
from .upstream import Upstream
from .verdicts import Action, Failure

logger = logging.getLogger(__name__)

_RETRY_PAUSE_SECONDS = 0.2


@dataclass(frozen=True)
class Job:
    targets: list[Target]  # the one that was asked for comes first
    outgoing_for: Callable[[Target], Outgoing]
    stream: bool
    client: Client
    on_end: Callable[[Attempt], None]  # called once for each attempt, however it ends
    on_start: Callable[[Attempt], None] = lambda attempt: None
    session: str | None = None
    rewriter: Rewriter | None = None
    patience_seconds: float | None = None  # how long the client waits in silence


class Walk:
    def __init__(self, job: Job, upstream: Upstream, cooldowns: Cooldowns, policy: Policy) -> None:
        self._job = job
        self._upstream = upstream
        self._cooldowns = cooldowns
        self._policy = policy
        self._asked = job.targets[0]
        order = cooldowns.order(job.targets, job.session, policy)
        self._left = deque(order[: policy.max_fallback_attempts])
        self._attempts: list[Attempt] = []
        self._now = asyncio.get_running_loop().time
        self._patience_ends = job.patience_seconds and self._now() + job.patience_seconds

    async def run(self) -> Attempt:
        """Give the client its reply, and return the attempt that it came from."""
        while self._left:
            attempt = await self._try(self._left.popleft())
            if attempt.committed:
                return attempt
            if attempt.failure:
                await self._plan_after(attempt.target, attempt.failure)
        return await self._give_up()

    async def _try(self, target: Target) -> Attempt:
        job, number = self._job, len(self._attempts) + 1
        attempt = Attempt(target, number, self._terms(target, number), job.client, job.rewriter)
        was_cooling = self._cooldowns.of(target)
        self._attempts.append(attempt)
        job.on_start(attempt)
        try:
            await attempt.run(self._upstream, job.outgoing_for)
        finally:
            job.on_end(attempt)
            if attempt.committed and len(job.targets) > 1:
                self._note_served(attempt)
            if attempt.failure:
                self._cooldowns.failed(target, attempt.failure, self._policy)
            elif was_cooling and not attempt.aborted:
                self._cooldowns.recovered(target)
        return attempt

    def _terms(self, target: Target, number: int) -> Terms:
        job, can_move_on = self._job, bool(self._left)
        deadlines = Deadlines(
            self._policy if can_move_on else None,
            self._now(),
            stream=job.stream,
            patience_ends=self._patience_ends if can_move_on or number > 1 else None,
        )
        served = quote(f"{number}/{target.ref}", safe="/:@+", errors="replace")
        return Terms(
            stream=job.stream,
            deadlines=deadlines,
            can_move_on=can_move_on,
            follows_failure=number > 1,
            also_retried=self._policy.retry_on_errors,
            extra_headers={} if target is self._asked else {"x-reeve-fallback": served},
        )

    async def _plan_after(self, target: Target, failure: Failure) -> None:
        # A refused key cools the other targets that use it, too.
        self._left = deque(sorted(self._left, key=lambda it: self._cooldowns.of(it) is not None))
        tries = sum(attempt.target is target for attempt in self._attempts)
        if failure is OUT_OF_PATIENCE:
            self._cooldowns.broke_off(self._job.session, self._asked, self._attempts[0].target)
            self._left.clear()
        elif failure.transient and tries <= target.retries:
            self._left.appendleft(target)
            await asyncio.sleep(_RETRY_PAUSE_SECONDS)
        elif target is not self._asked:
            return  # the request was not made for this target, so its refusal is not the last word
        elif failure.action is Action.CLIENT:
            self._left.clear()
        elif failure.action is Action.LARGER_WINDOW:
            window = target.limit.context or float("inf")
            self._left = deque(it for it in self._left if (it.limit.context or 0) > window)

    async def _give_up(self) -> Attempt:
        """The asked model's own error, so that the client's retry and compaction work."""
        of_asked = [attempt for attempt in self._attempts if attempt.target is self._asked]
        attempt = of_asked[-1] if of_asked else self._attempts[0]
        message = f"Reeve: no model answered. {self._failures(self._attempts)}"
        reply = attempt.unseen or WholeReply.error(self._asked.dialect, 502, message)
        if len(self._attempts) > 1:
            logger.warning(
                "Reeve: asked %s, and every target failed. %s",
                self._asked.ref,
                self._failures(self._attempts),
            )
        await self._job.client.send(reply)
        return attempt

    def _note_served(self, attempt: Attempt) -> None:
        session, asked, target = self._job.session, self._asked, attempt.target
        changed = self._cooldowns.served(session, asked, target)
        if changed or attempt.number > 1:
            why = self._failures(self._attempts[:-1]) or self._why(target)
            logger.warning("Reeve: asked %s, served %s. %s", asked.ref, target.ref, why)
        if attempt.failure:
            self._cooldowns.broke_off(session, asked, target)
            logger.warning("Reeve: a reply failed after it began. %s", self._failures([attempt]))

    def _why(self, target: Target) -> str:
        if cooldown := self._cooldowns.of(self._asked):
            return f"{self._asked.ref} is cooling after: {cooldown.reason}"
        return "Its cooldown is over" if target is self._asked else "Its last reply broke off"

    @staticmethod
    def _failures(attempts: list[Attempt]) -> str:
        return "; ".join(
            f"{it.target.ref}: {f'{it.code} ' if it.code else ''}{it.failure.reason}"
            for it in attempts
            if it.failure
        )
