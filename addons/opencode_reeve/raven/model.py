"""Raven's cheap model: which one it is, and asking it."""

import logging
from collections.abc import Callable
from dataclasses import replace

from multidict import CIMultiDict

from ..config.raven import RavenSettings
from ..dialects import Conversation, Message
from ..fallback.attempt import Attempt
from ..fallback.client import WholeReply
from ..fallback.route import Route
from ..fallback.router import Router
from ..fallback.targets import Outgoing, Target
from ..fallback.walk import Job
from ..providers.small_models import small_model
from .digest import INSTRUCTIONS

logger = logging.getLogger(__name__)

_MAX_OUTPUT_TOKENS = 4096  # a 200-word note, and room for a reasoning model to think


def route_to_model(settings: RavenSettings, router: Router) -> Route | None:
    """None where there is no model to use, and code alone must do. `router` is the caller's."""
    chains, caller = router.chains, router.asked
    if name := settings.model:
        chain = chains.chain_of_tier(chains.tier(name, caller.dialect))
        route = router.along(chain, None if chain else [name])
    else:
        if caller.is_tier:
            caller = next(iter(router.along(chains.chain_of_tier(caller)).targets), caller)
        small = small_model(chains.registry, caller.provider, caller.model or "")
        usable = small and not caller.credential.is_login
        route = router.along(None, [f"{caller.provider}/{small}"] if usable else [])
    for reason in () if route.targets else route.skipped:
        logger.warning("Reeve: Raven cannot use %s", reason)
    return replace(route, asked=route.targets[0]) if route.targets else None


def job_for(route: Route, question: str, sent: Outgoing, on_end: Callable[[Attempt], None]) -> Job:
    conversation = Conversation(
        system=[INSTRUCTIONS],
        messages=[Message("user", [question])],
        max_output=_MAX_OUTPUT_TOKENS,
        stream=True,
    )

    def outgoing_for(target: Target) -> Outgoing:
        body = target.dialect.encode(conversation, target.traits, lambda call_id: None)
        target.dialect.fit_settings(body, target.traits)
        return target.outgoing(body, sent)

    return Job(route, outgoing_for, stream=True, client=_Nobody(), on_end=on_end)


class _Nobody:
    """The answer is taken from the attempt's reader, so its bytes go nowhere."""

    async def send(self, reply: WholeReply) -> None: ...

    async def begin(self, status: int, headers: CIMultiDict[str]) -> None: ...

    async def write(self, data: bytes) -> None: ...

    def break_off(self) -> None: ...
