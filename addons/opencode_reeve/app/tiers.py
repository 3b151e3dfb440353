"""What the tiers stand for now, for people and for programs."""

from ..dialects import CHAT
from ..fallback.chains import Chains
from ..fallback.tiers import tier_names
from ..jsonio import Json
from ..providers.registry import OWN_PROVIDER


def model_list(chains: Chains) -> Json:
    """The answer to `GET /v1/models`."""
    models = []
    for tier in tier_names(chains.settings):
        chain = chains.chain_of_tier(chains.tier(tier, CHAT))
        targets = chains.by_name[chain].targets if chain else []
        about = {"id": tier, "object": "model", "created": 0, "owned_by": OWN_PROVIDER}
        models.append(about | {"chain": chain, "targets": targets})
    return {"object": "list", "data": models}


def tiers_report(chains: Chains) -> str:
    lines = [
        f"  {model['id']}: {', '.join(model['targets'])}"
        for model in model_list(chains)["data"]
        if model["targets"]
    ]
    if not lines:
        return "No tier has a chain yet."
    source = "" if chains.settings.chains else ", from the catalog and your API keys"
    return "\n".join([f"The tiers{source}:", *lines])
