"""Which of a provider's models suit which tier, by the catalog alone."""

import re
from dataclasses import dataclass
from datetime import date, timedelta

from .builtin import BUILTIN
from .catalog import Model
from .registry import Registry, is_plan

# A default model must not be very expensive. US dollars for a million tokens of output.
_MAX_PRICE = 30
_ONE_GENERATION = timedelta(days=183)
# A provider of many makers' models gets the first of these makers that it has.
_MAKERS = ("claude", "gpt", "gemini", "deepseek", "glm", "kimi", "qwen", "")
_SIZE = re.compile(r"flash|\d+b\b")  # the catalog puts some sizes in one family


@dataclass(frozen=True)
class TierModels:
    """One provider's models by size, each as `provider/model`."""

    large: str
    medium: str
    small: str
    seeing: str | None  # one that accepts images


def default_tier_models(registry: Registry) -> list[TierModels]:
    """One for each API key of the user's, the main providers first."""
    found: dict[str | None, TierModels] = {}
    for name, provider in registry.providers.items():
        is_usable = provider.in_use and provider.base_url and registry.is_chosen(name)
        keys = registry.keys(name).usable if is_usable else []
        # A variable such as GITHUB_TOKEN or HF_TOKEN was not set to send prompts there.
        if not keys or (name not in BUILTIN and _is_general_token(keys[0].name or "")):
            continue
        if keys[0].secret not in found and (models := _tier_models(registry, name)):
            found[keys[0].secret] = models
    return list(found.values())


def _is_general_token(key_name: str) -> bool:
    return key_name.startswith("env.") and not key_name.endswith("API_KEY")


def _tier_models(registry: Registry, provider: str) -> TierModels | None:
    models = {
        name: model
        for name, model in registry.chat_models(provider).items()
        if "guard" not in name  # a classifier
        and (0 < _price(model) <= _MAX_PRICE or is_plan(provider))
    }
    if not models:
        return None
    by_maker = [_current(models, maker) for maker in (provider, *_MAKERS)]
    with_a_choice = [group for group in by_maker if len(group) > 1]
    names = next(filter(None, with_a_choice or by_maker))
    ranked = sorted(names, key=lambda name: (_price(models[name]), "flash" not in name.lower()))
    picks = [ranked[len(ranked) // 2], ranked[-1], ranked[0]]
    seeing = [name for name in picks + ranked if "image" in models[name].modalities.input]
    medium, large, small = (f"{provider}/{name}" for name in picks)
    return TierModels(large, medium, small, f"{provider}/{seeing[0]}" if seeing else None)


def _current(every: dict[str, Model], maker: str) -> list[str]:
    """The newest model of each of a maker's lines that still gets releases."""
    models = {name: m for name, m in every.items() if (m.family or name).startswith(maker)}
    newest = max(map(_released, models.values()), default=date.min)
    by_line = {
        (models[name].family or name, *_SIZE.findall(name.lower())): name
        for name in sorted(models, key=lambda name: (_released(models[name]), -len(name)))
        if newest - _released(models[name]) <= _ONE_GENERATION
    }
    return list(by_line.values())


def _price(model: Model) -> float:
    return (model.cost and model.cost.output) or 0


def _released(model: Model) -> date:
    try:
        return date.fromisoformat(f"{model.release_date}-01"[:10])
    except ValueError:
        return date.min
