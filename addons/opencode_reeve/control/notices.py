"""What a user must know before relying on a gate: failing storage, and unusable budgets."""

from collections.abc import Iterable

from ..app.gate import Gate
from ..config.model_ref import ModelRef
from ..dialects import CHAT
from ..fallback.chains import Chains
from ..providers.registry import OWN_PROVIDER, is_plan


async def notices(gate: Gate, chains: Chains, models: Iterable[str]) -> list[str]:
    """`models` are the requested ones."""
    await gate.store.catch_up()
    served_by = {target for ref in models for target in _targets_of(ref, chains)}
    unpriced = sorted(ref for ref in served_by if _is_unpriced(ref, chains))
    budgets = await gate.budgets.problems(chains.settings.limits, unpriced)
    return [*filter(None, (gate.ledger.problem, gate.store.problem)), *budgets]


def _targets_of(ref: str, chains: Chains) -> list[str]:
    is_tier = ref.startswith(f"{OWN_PROVIDER}/")
    tier = chains.tier(ref, CHAT)
    chain = chains.chain_of_tier(tier) if is_tier else chains.settings.chain_name_for(ref)
    return [ref] * (not is_tier) + (chains.by_name[chain].targets if chain else [])


def _is_unpriced(ref: str, chains: Chains) -> bool:
    """A plan or a free model costs nothing more by the request, so a budget misses nothing."""
    registry, (provider, name) = chains.registry, ModelRef.parse(ref)
    if not name or is_plan(provider) or registry.account(provider).has_login:
        return False
    model = registry.model(provider, name)
    return model is None or model.cost is None
