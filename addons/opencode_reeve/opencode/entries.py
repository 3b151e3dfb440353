"""Reeve's entries for opencode's config. They are written in v1's format, and converted for v2."""

import re
from collections.abc import Iterable

from ..config.model_ref import ModelRef
from ..jsonio import Json, objects

# An agent's own rules win over the user's, so ours only ever deny.
_WRITING_TOOLS = ("edit", "bash", "experimental_image_generate")
_V2_ACTIONS = {"bash": "shell", "task": "subagent"}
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


def read_only_rules(servers: Iterable[str]) -> Json:
    """The user's other MCP servers may write, so a read-only agent gets none of them."""
    others = sorted(set(servers) - DOCUMENTATION_SERVERS.keys())
    prefixes = (re.sub(r"[^a-zA-Z0-9_-]", "_", name) for name in others)  # as in their tools' names
    denied = (*_WRITING_TOOLS, "task", "todowrite", *(f"{prefix}_*" for prefix in prefixes))
    return dict.fromkeys(denied, "deny")


def names_in(documents: list[Json], section: str) -> set[str]:
    """The user's own agents, commands, providers or MCP servers, in either version's form."""
    sections = objects(
        [document.get(key) for document in documents for key in _SAME_SECTION[section]]
    )
    if section == "mcp":
        nested = objects([entries.get("servers") for entries in sections])
        return {name for entries in sections + nested for name in entries} - {"servers"}
    return {name for entries in sections for name in entries}


def in_v2_form(entries: Json) -> Json:
    """The entries, with agents and providers in the format that v2 takes from plugins."""
    agents = {name: _v2_agent(agent) for name, agent in entries["agent"].items()}
    providers = {name: _v2_provider(provider) for name, provider in entries["provider"].items()}
    return entries | {"agent": agents, "provider": providers}


def _v2_agent(agent: Json) -> Json:
    rules = [
        {"action": _V2_ACTIONS.get(action, action), "resource": "*", "effect": effect}
        for action, effect in agent.get("permission", {}).items()
    ]
    provider, model = ModelRef.parse(agent.get("model", ""))
    return {
        **{key: agent[key] for key in ("description", "mode", "hidden") if key in agent},
        **({"model": {"providerID": provider, "id": model}} if model else {}),
        "system": agent["prompt"],
        "permissions": rules,
    }


def _v2_provider(provider: Json) -> Json:
    return {
        "name": provider["name"],
        "activation": "enabled",
        "package": "@opencode/ai/providers/openai-compatible",
        "settings": provider["options"],
        "models": {
            name: {"capabilities": {"tools": True, **model["modalities"]}, "limit": model["limit"]}
            for name, model in provider["models"].items()
        },
    }
