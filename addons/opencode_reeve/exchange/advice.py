"""What to tell a user whose model had nothing to fall back on."""

import logging
from pathlib import Path

from ..fallback.attempt import Attempt
from ..fallback.route import Route
from ..fallback.verdicts import Action
from ..providers.small_models import small_model
from .gate import Gate

logger = logging.getLogger(__name__)

_NO_CHAIN_HELPS = (Action.CLIENT, Action.BAD_REQUEST, Action.LARGER_WINDOW)


def advise(gate: Gate, route: Route, last: Attempt) -> None:
    asked, failure = route.asked, last.failure
    if failure is None or failure.action in _NO_CHAIN_HELPS:
        return
    for skipped in route.skipped:
        if gate.is_first(skipped):
            logger.warning("Reeve: %s could not fall back on %s", asked.ref, skipped)
    has_none = route.chain is None and asked.model and not asked.is_tier
    if has_none and gate.is_first(f"no chain for {asked.provider}"):
        other = small_model(gate.setup.chains.registry, asked.provider, asked.model or "")
        example = chain_example(gate.config_file, asked.provider, other)
        logger.warning(
            "Reeve: %s failed (%s) and has no chain. %s", asked.ref, failure.reason, example
        )


def chain_example(config_file: Path, provider: str = "anthropic", model: str | None = None) -> str:
    model = model or ("claude-haiku-4-5" if provider == "anthropic" else "ANOTHER-MODEL")
    return (
        f"To fall back on another model, put this in {config_file}\n"
        f'  {{ "chains": {{ "backup": ["{provider}/{model}"] }},\n'
        f'    "chain_for_model": {{ "{provider}/*": "backup" }}\n'
        "  }"
    )
