"""Which of a provider's models is cheap enough to read search results."""

import re

from .builtin import BUILTIN
from .catalog import Model
from .registry import Registry

_SMALL_FAMILY = re.compile(r"(^|-)(haiku|flash|lite|mini|nano|luna|small|air)(-|$)")


def small_model(registry: Registry, provider: str, large: str) -> str | None:
    """A model of the same provider and vendor as `large` that costs less, if there is one."""
    caller = registry.model(provider, large)
    ceiling = _input_rate(caller)
    vendor = large.rpartition("/")[0]  # at a router, another vendor would be a new recipient
    candidates = [
        (rate, name)
        for name in registry.catalog.model_names(provider)
        if name.rpartition("/")[0] == vendor
        and (model := registry.model(provider, name))
        and model.is_current_chat_model
        and _SMALL_FAMILY.search(model.family or "")
        and model.provider == (caller.provider if caller else None)
        and (rate := _input_rate(model))  # free models may train on prompts
        and (ceiling is None or rate < ceiling)
    ]
    usual = BUILTIN[provider].small_model if provider in BUILTIN else None
    if provider not in registry.catalog.listings:
        return usual if usual != large else None
    if usual and usual in (name for _, name in candidates):
        return usual
    return min(candidates)[1] if candidates else None


def _input_rate(model: Model | None) -> float | None:
    return model.cost.input if model and model.cost else None
