"""The model that the user last chose in opencode."""

from contextlib import suppress

from ..config import jsonc, paths
from ..config.jsonc import ConfigError
from ..jsonio import as_object, objects


def last_used_model() -> str | None:
    with suppress(ConfigError):
        state = as_object(jsonc.read_text(paths.opencode_state_dir() / "model.json")) or {}
        for model in objects(state.get("recent")) + objects(state.get("favorite")):
            if model.get("providerID") and model.get("modelID"):
                return f"{model['providerID']}/{model['modelID']}"
    return None
