"""What a response cost."""

from ..dialects import Usage
from .catalog import Rates

_HOUR_LONG_WRITE_FACTOR = 2  # times the input rate
_LONG_CONTEXT = 200_000


def cost_usd(usage: Usage | None, rates: Rates | None) -> float | None:
    """The provider's own figure, else the tokens at `rates`. None if either is unknown."""
    if usage is None:
        return None
    if usage.reported_usd is not None:
        return usage.reported_usd
    if rates is None or rates.input is None or rates.output is None:
        return None
    tier = _tier_for(usage.prompt, rates)
    fresh = _first_known(tier.input, rates.input)
    output = _first_known(tier.output, rates.output)
    hour_long = min(usage.cache_write_1h, usage.cache_write)
    reasoning = min(usage.reasoning, usage.output)
    millionths = (
        usage.input * fresh
        + usage.cache_read * _first_known(tier.cache_read, rates.cache_read, fresh)
        + (usage.cache_write - hour_long) * (tier.cache_write or rates.cache_write or fresh)
        + hour_long * fresh * _HOUR_LONG_WRITE_FACTOR
        + (usage.output - reasoning) * output
        + reasoning * (tier.reasoning or rates.reasoning or output)
    )
    return round(millionths / 1e6, 10)


def _tier_for(prompt_tokens: int, rates: Rates) -> Rates:
    if rates.tiers:
        passed = [tier for tier in rates.tiers if prompt_tokens > tier.tier.size]
        return max(passed, key=lambda tier: tier.tier.size, default=rates)
    long_context = rates.context_over_200k
    return long_context if long_context and prompt_tokens > _LONG_CONTEXT else rates


def _first_known(*rates: float | None) -> float:
    return next(rate for rate in rates if rate is not None)
