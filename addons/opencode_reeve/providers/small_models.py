"""Which of a provider's models is cheap enough to read search results."""

import re

from .catalog import Model
from .registry import Registry

_SMALL_FAMILY = re.compile(r"(^|-)(haiku|flash|lite|mini|nano|luna|small|air)(-|$)")
_PREFERRED = {
    "anthropic": "claude-haiku-4-5",
    "openai": "gpt-5.4-mini",
    "google": "gemini-flash-lite-latest",
    "deepseek": "deepseek-flash",
    "mistral": "mistral-small-latest",
}


def small_model(registry: Registry, provider: str, large: str) -> str | None:
    """A model of the same provider and vendor as `large` that costs less, if there is one."""
    preferred = _PREFERRED.get(provider)
    if provider not in registry.catalog.listings:
        return preferred if preferred != large else None
    caller = registry.model(provider, large)
    ceiling = _input_rate(caller)
    vendor = large.rpartition("/")[0]  # at a router, another vendor would be a new recipient
    rates = {
        name: rate
        for name, model in registry.chat_models(provider).items()
        if name.rpartition("/")[0] == vendor
        and _SMALL_FAMILY.search(model.family or "")
        and model.provider == (caller.provider if caller else None)
        and (rate := _input_rate(model))  # free models may train on prompts
        and (ceiling is None or rate < ceiling)
    }
    cheapest = min(rates, key=lambda name: (rates[name], name), default=None)
    return preferred if preferred in rates else cheapest


def _input_rate(model: Model | None) -> float | None:
    return model.cost.input if model and model.cost else None
