"""Raven's cheap model: which one it is, and asking it."""

import logging
from collections.abc import Callable

from multidict import CIMultiDict

from ..config.raven import RavenSettings
from ..fallback.attempt import Attempt
from ..fallback.chains import Chains, Route, UnusableTargetError
from ..fallback.client import WholeReply
from ..fallback.targets import Outgoing, Target
from ..fallback.walk import Job
from ..providers.small_models import small_model
from .digest import INSTRUCTIONS

logger = logging.getLogger(__name__)

_MAX_OUTPUT_TOKENS = 4096  # a 200-word note, and room for a reasoning model to think


def route_to_model(settings: RavenSettings, chains: Chains, caller: Target) -> Route | None:
    """None where there is no model to use, and code alone must do."""
    chain, refs = None, []
    if name := settings.model:
        chain = name if name in chains.settings.chains else None
        chain = chain or (
            chains.settings.chain_name_for(name) if name.startswith("reeve/") else None
        )
        refs = chains.settings.chains[chain].targets if chain else [name]
    elif not caller.credential.subscription:
        small = small_model(chains.registry, caller.provider, caller.model or "")
        refs = [f"{caller.provider}/{small}"] if small else []
    targets = []
    for ref in refs:
        try:
            targets.append(chains.resolve(ref, caller))
        except UnusableTargetError as reason:
            logger.warning("Reeve: Raven cannot use %s: %s", ref, reason)
    return Route(targets, chain) if targets else None


def job_for(route: Route, question: str, sent: Outgoing, on_end: Callable[[Attempt], None]) -> Job:
    def outgoing_for(target: Target) -> Outgoing:
        cap = min(target.limit.output or _MAX_OUTPUT_TOKENS, _MAX_OUTPUT_TOKENS)
        body = target.dialect.question(target.model or "", INSTRUCTIONS, question, cap)
        return target.outgoing(body, sent)

    return Job(route.targets, outgoing_for, stream=True, client=_Nobody(), on_end=on_end)


class _Nobody:
    """The answer is taken from the attempt's reader, so its bytes go nowhere."""

    async def send(self, reply: WholeReply) -> None: ...

    async def begin(self, status: int, headers: CIMultiDict[str]) -> None: ...

    async def write(self, data: bytes) -> None: ...

    def break_off(self) -> None: ...
