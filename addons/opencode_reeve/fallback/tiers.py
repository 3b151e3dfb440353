"""The models of Reeve's own port, each of which stands for a chain."""

from ..config.fallback import Chain, FallbackSettings
from ..providers.registry import OWN_PROVIDER, Registry
from ..providers.tier_models import default_tier_models

VISION = "vision"
TIERS = {
    "reeve/pro": "reasoning",
    "reeve/standard": "standard",
    "reeve/flash": "free-first",
    "reeve/multimodal": VISION,
    "reeve/free": "free-only",
}


def tier_ref(model: str) -> str:
    """opencode leaves the provider's name out."""
    return f"{OWN_PROVIDER}/{model.removeprefix(f'{OWN_PROVIDER}/')}"


def tier_names(settings: FallbackSettings) -> list[str]:
    own = (name for name in settings.chain_for_model if name == tier_ref(name) and "*" not in name)
    return list(dict.fromkeys((*TIERS, *own)))


def derived_chains(registry: Registry) -> dict[str, Chain]:
    """For a user who has written none. Free models may train on prompts, so none is in these."""
    found = default_tier_models(registry)
    chains = {
        TIERS["reeve/pro"]: [models.large for models in found],
        TIERS["reeve/standard"]: [models.medium for models in found],
        TIERS["reeve/flash"]: [models.small for models in found],
        VISION: [models.seeing for models in found if models.seeing],
    }
    if len(found) == 1:
        # With one provider, only another of its models can take over. Each has its own rate limit.
        spares = {
            "reeve/pro": found[0].medium,
            "reeve/standard": found[0].large,
            "reeve/flash": found[0].medium,
        }
        for tier, spare in spares.items():
            chains[TIERS[tier]].append(spare)
    return {name: Chain(targets=list(dict.fromkeys(refs))) for name, refs in chains.items() if refs}
