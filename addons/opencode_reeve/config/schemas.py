"""JSON Schemas of the settings files, for editors."""

import json

from .fallback import FallbackSettings
from .loading import Section
from .raven import RavenSettings
from .task_server import TaskServerSettings

KINDS: dict[str, type[Section]] = {
    "fallback": FallbackSettings,
    "raven-config": RavenSettings,
    "opencode-mcp": TaskServerSettings,
}


def schema_text(name: str) -> str:
    extras = {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "allowTrailingCommas": True,
    }
    return json.dumps(extras | KINDS[name].model_json_schema(), indent=2) + "\n"
