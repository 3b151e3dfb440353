"""Raven's cheap model: which one it is, and asking it."""

import asyncio
import logging
from dataclasses import dataclass, replace

from multidict import CIMultiDict

from ..config.loading import nearest
from ..config.model_ref import ModelRef
from ..config.raven import RavenSettings
from ..dialects import CHAT, Conversation, Message
from ..fallback.chains import Chains
from ..fallback.failures import UNKNOWN_MODEL
from ..fallback.loop import FallbackRequest
from ..fallback.router import Router
from ..fallback.targets import Route, Target
from ..pipeline.context import Context
from ..pipeline.sending import send
from ..providers.registry import OWN_PROVIDER
from ..providers.small_models import small_model
from ..transport.messages import BufferedResponse, HttpRequest, RefusalError
from .sessions import RavenState

logger = logging.getLogger(__name__)

_MAX_OUTPUT_TOKENS = 4096  # a short note, and room for a reasoning model to think


@dataclass(frozen=True)
class RavenModel:
    """Raven's model for one caller. Its rows belong to the request of `ctx`."""

    settings: RavenSettings
    ctx: Context
    state: RavenState
    router: Router  # the caller's
    sent: HttpRequest  # the caller's address and headers

    def routes(self) -> list[Route]:
        """The model that the user chose, then the default one, for when that is retired."""
        router, name = self.router, self.settings.model
        chains, caller, found = router.chains, router.requested, []
        if name and not model_problem(name, chains):
            chain = chains.chain_of_tier(chains.tier(name, caller.dialect))
            found.append(router.resolve_chain(chain, None if chain else [name]))
            for reason in () if found[0].targets else found[0].skipped:
                self._warn_once(f"Raven cannot use {reason}, so it uses its default model")
        if caller.is_tier:
            caller = next(iter(router.resolve_chain(chains.chain_of_tier(caller)).targets), caller)
        small = small_model(chains.registry, caller.provider, caller.model or "")
        if small and not caller.credential.is_login:
            found.append(router.resolve_chain(None, [f"{caller.provider}/{small}"]))
        return [route for route in found if route.targets]

    async def ask(self, instructions: str, question: str) -> str:
        """The answer, or nothing if none came whole. Raises TimeoutError and RefusalError."""
        conversation = Conversation(
            system=list(filter(None, (instructions, self.settings.instructions))),
            messages=[Message("user", [question])],
            max_output=_MAX_OUTPUT_TOKENS,
            stream=True,
        )

        def build(target: Target) -> HttpRequest:
            capabilities = target.capabilities
            # Some models think hard unless told not to, and others only if they are told to.
            usual = "low" if capabilities.efforts and not capabilities.thinking_budget else None
            conversation.effort = self.settings.reasoning_effort or usual
            body = target.dialect.encode(conversation, capabilities, lambda call_id: None)
            target.dialect.adapt_settings(body, capabilities)
            return target.http_request(body, self.sent)

        seconds_left = self.ctx.deadline.send_by - asyncio.get_running_loop().time()
        if seconds_left <= 0:
            raise TimeoutError
        async with asyncio.timeout(min(self.settings.timeout, seconds_left)):
            for route in self.routes():
                own = replace(route, requested=route.targets[0])
                job = FallbackRequest(own, build, _NoClient())
                try:
                    attempt = await send(self.ctx, job, "raven")
                except RefusalError as refusal:
                    if refusal.may_retry:  # the result passes raw, as with no answer
                        raise TimeoutError from refusal
                    raise
                if attempt.failure is None:
                    return attempt.reader.text
                if attempt.failure.cause != UNKNOWN_MODEL:
                    break
                self._warn_once(f"Raven's model {attempt.target.ref} is not served by its provider")
        return ""

    def _warn_once(self, text: str) -> None:
        if text not in self.state.logged_warnings:
            self.state.logged_warnings.add(text)
            logger.warning("Reeve: %s", text)


def model_problem(name: str, chains: Chains) -> str | None:
    """Why a setting of `model` cannot work for any caller."""
    if chains.chain_of_tier(chains.tier(name, CHAT)):
        return None
    ref = ModelRef.parse(name)
    if not ref.model or ref.provider == OWN_PROVIDER:
        hint = nearest(name, chains.by_name, 0.6)
        return f'is not a "provider/model", a chain, or a tier with a chain{hint}'
    catalog_entry = chains.registry.model(*ref)
    return "is retired" if catalog_entry and catalog_entry.status == "deprecated" else None


class _NoClient:
    """The answer is taken from the attempt's reader, so its bytes go nowhere."""

    async def send(self, response: BufferedResponse) -> None: ...

    async def begin(self, status: int, headers: CIMultiDict[str]) -> None: ...

    async def write(self, data: bytes) -> None: ...

    def abort(self) -> None: ...
