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
from ..fallback.failures import UNKNOWN_MODEL
from ..fallback.loop import FallbackRequest
from ..fallback.route import Route
from ..fallback.router import Router
from ..fallback.targets import Target
from ..providers.registry import OWN_PROVIDER
from ..providers.small_models import small_model
from ..transport.messages import BufferedResponse, HttpRequest

logger = logging.getLogger(__name__)

_MAX_OUTPUT_TOKENS = 4096  # a short note, and room for a reasoning model to think


@dataclass(frozen=True)
class RavenModel:
    settings: RavenSettings
    router: Router  # the caller's
    sent: HttpRequest  # the caller's address and headers
    run: Callable[[FallbackRequest], Awaitable[Attempt]]
    is_first_time: Callable[[str], bool]
    answer_by: float = math.inf  # on the event loop's clock, for all of a request's questions

    def routes(self) -> list[Route]:
        """The model that the user chose, then the default one, for when that is retired."""
        router, name = self.router, self.settings.model
        chains, caller, found = router.chains, router.requested, []
        if name and not model_problem(name, chains):
            chain = chains.chain_of_tier(chains.tier(name, caller.dialect))
            found.append(router.resolve_chain(chain, None if chain else [name]))
            for reason in () if found[0].targets else found[0].skipped:
                self._tell_once(f"Raven cannot use {reason}, so its default model serves")
        if caller.is_tier:
            caller = next(iter(router.resolve_chain(chains.chain_of_tier(caller)).targets), caller)
        small = small_model(chains.registry, caller.provider, caller.model or "")
        if small and not caller.credential.is_login:
            found.append(router.resolve_chain(None, [f"{caller.provider}/{small}"]))
        return [route for route in found if route.targets]

    async def ask(self, instructions: str, question: str) -> str:
        """The answer, or nothing if none came whole. Raises TimeoutError."""
        conversation = Conversation(
            system=list(filter(None, (instructions, self.settings.instructions))),
            messages=[Message("user", [question])],
            max_output=_MAX_OUTPUT_TOKENS,
            stream=True,
        )

        def outgoing_for(target: Target) -> HttpRequest:
            capabilities = target.capabilities
            # Some models think hard unless told not to, and others only if they are told to.
            usual = "low" if capabilities.efforts and not capabilities.thinking_budget else None
            conversation.effort = self.settings.reasoning_effort or usual
            body = target.dialect.encode(conversation, capabilities, lambda call_id: None)
            target.dialect.adapt_settings(body, capabilities)
            return target.outgoing(body, self.sent)

        seconds_left = self.answer_by - asyncio.get_running_loop().time()
        if seconds_left <= 0:
            raise TimeoutError
        async with asyncio.timeout(min(self.settings.timeout, seconds_left)):
            for route in self.routes():
                own = replace(route, requested=route.targets[0])
                attempt = await self.run(
                    FallbackRequest(own, outgoing_for, stream=True, client=_NoClient())
                )
                if attempt.failure is None:
                    return attempt.reader.text
                if attempt.failure.cause != UNKNOWN_MODEL:
                    break
                self._tell_once(f"Raven's model {attempt.target.ref} is not served by its provider")
        return ""

    def _tell_once(self, news: str) -> None:
        if self.is_first_time(news):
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
    catalog_entry = chains.registry.model(provider, model)
    return "is retired" if catalog_entry and catalog_entry.status == "deprecated" else None


class _NoClient:
    """The answer is taken from the attempt's reader, so its bytes go nowhere."""

    async def send(self, response: BufferedResponse) -> None: ...

    async def begin(self, status: int, headers: CIMultiDict[str]) -> None: ...

    async def write(self, data: bytes) -> None: ...

    def abort(self) -> None: ...
