"""What to tell a user whose model had nothing to fall back on."""

import logging
from pathlib import Path

from ..app.gate import Gate
from ..fallback.attempt import Attempt
from ..fallback.failures import Action
from ..fallback.route import Route
from ..providers.small_models import small_model

logger = logging.getLogger(__name__)

_NO_CHAIN_HELPS = (Action.CLIENT, Action.BAD_REQUEST, Action.LARGER_WINDOW)


def advise(gate: Gate, route: Route, last: Attempt) -> None:
    requested, failure = route.requested, last.failure
    if failure is None or failure.action in _NO_CHAIN_HELPS:
        return
    for skipped in route.skipped:
        if gate.is_first_time(skipped):
            logger.warning("Reeve: %s could not fall back on %s", requested.ref, skipped)
    has_none = route.chain is None and requested.model and not requested.is_tier
    if has_none and gate.is_first_time(f"no chain for {requested.provider}"):
        other = small_model(gate.config.chains.registry, requested.provider, requested.model or "")
        example = chain_example(gate.config_file, requested.provider, other)
        logger.warning(
            "Reeve: %s failed (%s) and has no chain. %s", requested.ref, failure.reason, example
        )


def chain_example(config_file: Path, provider: str = "anthropic", model: str | None = None) -> str:
    model = model or ("claude-haiku-4-5" if provider == "anthropic" else "ANOTHER-MODEL")
    return (
        f"To fall back on another model, put this in {config_file}\n"
        f'  {{ "chains": {{ "backup": ["{provider}/{model}"] }},\n'
        f'    "chain_for_model": {{ "{provider}/*": "backup" }}\n'
        "  }"
    )
