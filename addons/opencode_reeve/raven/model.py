"""Raven's cheap model: which one it is, and asking it."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from multidict import CIMultiDict

from ..config.loading import nearest
from ..config.raven import RavenSettings
from ..dialects import CHAT, Conversation, Message
from ..fallback.attempt import Attempt
from ..fallback.chains import Chains
from ..fallback.client import WholeReply
from ..fallback.route import Route
from ..fallback.router import Router
from ..fallback.targets import Outgoing, Target
from ..fallback.verdicts import UNKNOWN_MODEL
from ..fallback.walk import Job
from ..providers.registry import OWN_PROVIDER
from ..providers.small_models import small_model

logger = logging.getLogger(__name__)

_MAX_OUTPUT_TOKENS = 4096  # a short note, and room for a reasoning model to think


@dataclass(frozen=True)
class RavenModel:
    settings: RavenSettings
    router: Router  # the caller's
    sent: Outgoing  # the caller's address and headers
    run: Callable[[Job], Awaitable[Attempt]]
    is_first: Callable[[str], bool]
    answer_by: float = math.inf  # on the event loop's clock, for all of a request's questions

    def routes(self) -> list[Route]:
        """The model that the user chose, then the default one, for when that is retired."""
        router, name = self.router, self.settings.model
        chains, caller, found = router.chains, router.asked, []
        if name and not model_problem(name, chains):
            chain = chains.chain_of_tier(chains.tier(name, caller.dialect))
            found.append(router.along(chain, None if chain else [name]))
            for reason in () if found[0].targets else found[0].skipped:
                self._tell_once(f"Raven cannot use {reason}, so its default model serves")
        if caller.is_tier:
            caller = next(iter(router.along(chains.chain_of_tier(caller)).targets), caller)
        small = small_model(chains.registry, caller.provider, caller.model or "")
        if small and not caller.credential.is_login:
            found.append(router.along(None, [f"{caller.provider}/{small}"]))
        return [route for route in found if route.targets]

    async def ask(self, instructions: str, question: str) -> str:
        """The answer, or nothing if none came whole. Raises TimeoutError."""
        conversation = Conversation(
            system=list(filter(None, (instructions, self.settings.instructions))),
            messages=[Message("user", [question])],
            max_output=_MAX_OUTPUT_TOKENS,
            stream=True,
        )

        def outgoing_for(target: Target) -> Outgoing:
            traits = target.traits
            # Some models think hard unless told not to, and others only if they are told to.
            usual = "low" if traits.efforts and not traits.thinking_budget else None
            conversation.effort = self.settings.reasoning_effort or usual
            body = target.dialect.encode(conversation, traits, lambda call_id: None)
            target.dialect.fit_settings(body, traits)
            return target.outgoing(body, self.sent)

        seconds_left = self.answer_by - asyncio.get_running_loop().time()
        if seconds_left <= 0:
            raise TimeoutError
        async with asyncio.timeout(min(self.settings.timeout, seconds_left)):
            for route in self.routes():
                own = replace(route, asked=route.targets[0])
                attempt = await self.run(Job(own, outgoing_for, stream=True, client=_Nobody()))
                if attempt.failure is None:
                    return attempt.reader.text
                if attempt.failure.cause != UNKNOWN_MODEL:
                    break
                self._tell_once(f"Raven's model {attempt.target.ref} is not served by its provider")
        return ""

    def _tell_once(self, news: str) -> None:
        if self.is_first(news):
            logger.warning("Reeve: %s", news)


def model_problem(name: str, chains: Chains) -> str | None:
    """Why a setting of `model` cannot work for any caller."""
    if chains.chain_of_tier(chains.tier(name, CHAT)):
        return None
    provider, _, model = name.partition("/")
    if not model or provider == OWN_PROVIDER:
        return 'is no "provider/model", chain, or tier with a chain' + nearest(
            name, chains.by_name, 0.6
        )
    listed = chains.registry.model(provider, model)
    return "is retired" if listed and listed.status == "deprecated" else None


class _Nobody:
    """The answer is taken from the attempt's reader, so its bytes go nowhere."""

    async def send(self, reply: WholeReply) -> None: ...

    async def begin(self, status: int, headers: CIMultiDict[str]) -> None: ...

    async def write(self, data: bytes) -> None: ...

    def break_off(self) -> None: ...
