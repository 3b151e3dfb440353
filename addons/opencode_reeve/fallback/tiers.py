"""The models of Reeve's own port, each of which stands for a chain."""

from ..config.fallback import Chain, FallbackSettings
from ..providers.lineup import lineups
from ..providers.registry import OWN_PROVIDER, Registry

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
    own = (it for it in settings.chain_for_model if it == tier_ref(it) and "*" not in it)
    return list(dict.fromkeys((*TIERS, *own)))


def derived_chains(registry: Registry) -> dict[str, Chain]:
    """For a user who has written none. Free models may train on prompts, so none is in these."""
    found = lineups(registry)
    chains = {
        TIERS["reeve/pro"]: [it.large for it in found],
        TIERS["reeve/standard"]: [it.medium for it in found],
        TIERS["reeve/flash"]: [it.small for it in found],
        VISION: [it.seeing for it in found if it.seeing],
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
