"""Reeve's entries for opencode's config. They are in v1's form, which v2 reads too."""

from collections.abc import Iterator

from ..config.jsonc import KeyPath
from ..dialects.jsonio import Json, objects

# An agent's own rules win over the user's, so ours only ever deny.
_WRITING_TOOLS = ("edit", "bash", "experimental_image_generate")
_SAME_SECTION = {
    "agent": ("agent", "agents", "mode"),
    "command": ("command", "commands"),
    "provider": ("provider", "providers"),
    "mcp": ("mcp",),
}
DOCUMENTATION_SERVERS = {
    "context7": "https://mcp.context7.com/mcp",
    "exa": "https://mcp.exa.ai/mcp",
    "grep_app": "https://mcp.grep.app",
}


def read_only_rules(documents: list[Json]) -> Json:
    """The user's other MCP servers may write, so a read-only agent gets none of them."""
    others = sorted(names_in(documents, "mcp") - DOCUMENTATION_SERVERS.keys())
    denied = (*_WRITING_TOOLS, "task", "todowrite", *(f"{name}_*" for name in others))
    return dict.fromkeys(denied, "deny")


def names_in(documents: list[Json], section: str) -> set[str]:
    """The user's own agents, commands, providers or MCP servers, in either version's form."""
    held = objects([it.get(key) for it in documents for key in _SAME_SECTION[section]])
    if section == "mcp":
        nested = objects([it.get("servers") for it in held])
        return {name for entries in held + nested for name in entries} - {"servers"}
    return {name for entries in held for name in entries}


def additions(ours: Json, documents: list[Json]) -> Iterator[tuple[KeyPath, Json]]:
    """Each entry of ours that the user has none of the same name for."""
    for section, entries in ours.items():
        taken = names_in(documents, section)
        yield from (
            ((section, name), entry) for name, entry in entries.items() if name not in taken
        )


def as_config(entries: Iterator[tuple[KeyPath, Json]]) -> Json:
    config: Json = {}
    for (section, name), entry in entries:
        config.setdefault(str(section), {})[name] = entry
    return config
