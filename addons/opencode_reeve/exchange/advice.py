"""What to tell a user whose model had nothing to fall back on."""

import logging
from dataclasses import dataclass
from pathlib import Path

from ..app.gate import Gate
from ..fallback.failures import Action
from ..pipeline.step import Step
from ..providers.small_models import small_model

logger = logging.getLogger(__name__)

_NO_CHAIN_HELPS = (Action.CLIENT, Action.BAD_REQUEST, Action.LARGER_WINDOW)


@dataclass
class AdviseOnChains(Step):
    on_error = "skip"
    gate: Gate

    def on_finish(self) -> None:
        ctx, gate, route, model = self.ctx, self.gate, self.ctx.route, self.ctx.requested
        failure = ctx.attempts[-1].failure if ctx.attempts else None
        if not (route and failure) or failure.action in _NO_CHAIN_HELPS:
            return
        for skipped in filter(gate.is_first_time, route.skipped):
            logger.warning("Reeve: %s could not fall back on %s", model.ref, skipped)
        has_none = route.chain is None and not model.is_tier
        if has_none and gate.is_first_time(f"no chain for {model.provider}"):
            other = small_model(ctx.chains.registry, model.provider, model.model or "")
            advice = chain_example(gate.config_file, model.provider, other)
            logger.warning(
                "Reeve: %s failed (%s) and has no chain. %s", model.ref, failure.reason, advice
            )


def chain_example(config_file: Path, provider: str = "anthropic", model: str | None = None) -> str:
    model = model or ("claude-haiku-4-5" if provider == "anthropic" else "ANOTHER-MODEL")
    return (
        f"To fall back on another model, put this in {config_file}\n"
        f'  {{ "chains": {{ "backup": ["{provider}/{model}"] }},\n'
        f'    "chain_for_model": {{ "{provider}/*": "backup" }}\n'
        "  }"
    )
