"""Entries in opencode's config that would hide those which Reeve's plugin adds at run time.

Reeve 0.1 wrote most of them. They are recognized by setup.json, or else by their content, because
that file is not copied along with a user's dotfiles.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from ...config.jsonc import KeyPath
from ...jsonio import Json
from ...opencode.entries import names_in
from ...providers.registry import OWN_PROVIDER
from .drafts import Change, Draft

_PROVIDER = ("provider", OWN_PROVIDER)
_ADDRESSES = (
    (*_PROVIDER, "options", "baseURL"),
    ("providers", OWN_PROVIDER, "settings", "baseURL"),
)
_SECTIONS = ("agent", "command", "provider", "providers", "skills")
# The hash of each entry as 0.1 wrote it, without the parts that differ between users.
_HASHES: dict[KeyPath, str] = {
    _PROVIDER: "3d884c2094eed1dd",
    ("agent", "raven"): "e8156754ff1b8fa8",
    ("agent", "advisor"): "ac39d498634894d2",
    ("agent", "critic"): "d10ac80429605402",
    ("agent", "executor"): "c166bb6db833bf7a",
    ("agent", "foreman"): "b4f220ee48dfd9fd",
    ("agent", "librarian"): "3440c08569d2250e",
    ("agent", "looker"): "3cd495bc633eed83",
    ("agent", "planner"): "4b8467dda3a563da",
    ("agent", "reviewer"): "48664b3d59cefbbe",
    ("agent", "scout"): "7956ec8aca1338a9",
    ("command", "raven"): "e63ca07a82528bc5",
}
_OUR_PROMPT = re.compile(r"You are (Raven\. |the \w+ of Reeve's crew\.)")
_OUR_SKILLS = re.compile(r"[/\\]opencode_reeve[/\\]crew[/\\]skills$")
_LOCAL_GATE = re.compile(r"http://(127\.0\.0\.1|localhost|\[::1\]):\d+/v1")
_OLD_PLUGINS_PORT = re.compile(r":18080\b")


def remove(draft: Draft, documents: list[Json]) -> list[str]:
    """Removes what 0.1 wrote, and returns a note for each entry that is kept."""
    recorded = [change for change in draft.changes if is_leftover(change)]
    found = [*_unrecorded(draft, recorded, names_in(documents, "mcp")), *recorded]
    provider_stays = any(change.keys == _PROVIDER and draft.is_edited(change) for change in found)
    uses = {("agent", name): keys for keys, name in _settings(documents, "agent", "default_agent")}
    notes = []
    for change in reversed(found):
        if draft.is_edited(change):
            notes.append(f"Kept, because you edited it: {draft.path} {change.name}")
        elif change.keys in uses and draft.at(*change.keys):
            notes.append(f"Kept, because {uses[change.keys]} uses it: {draft.path} {change.name}")
        # The empty provider entries keep v1 from making a tier its default model.
        elif not (provider_stays and change.value == {}):
            draft.revert(change)
    return notes[::-1]


def is_leftover(change: Change) -> bool:
    return bool(change.keys) and change.keys[0] in _SECTIONS and change.removed_from is None


def remove_old_plugins_provider(draft: Draft) -> None:
    """The user wrote this entry for the REEVE plugin, so `--undo` restores it."""
    for keys in _ADDRESSES:
        if _OLD_PLUGINS_PORT.search(str(draft.at(*keys))):
            draft.remove(keys[:2])


def advice(draft: Draft) -> Iterator[str]:
    """Warns of entries that still refer to the tiers."""
    if OWN_PROVIDER in names_in([draft.value], "provider"):
        yield (
            f"The provider {OWN_PROVIDER} in {draft.path} hides the one that `reeve run` adds, so "
            "the tiers work only if a gate is running at its address. If none is, delete it."
        )
        return
    for name, model in _settings([draft.value], "model", "small_model"):
        if model.startswith(f"{OWN_PROVIDER}/"):
            yield (
                f"{name} in {draft.path} is {model}, which exists only under `reeve run`. "
                "For plain `opencode`, name another model there."
            )


def _settings(documents: list[Json], *names: str) -> Iterator[tuple[str, str]]:
    """The key path and value of these settings, at the top level or in an agent or command."""
    for document in documents:
        holders = {"": document} | {
            f"{section}.{name}.": entry
            for section in ("agent", "agents", "mode", "command", "commands")
            for name, entry in _object(document.get(section)).items()
        }
        for place, holder in holders.items():
            values = ((name, _object(holder).get(name)) for name in names)
            yield from ((place + name, value) for name, value in values if isinstance(value, str))


def _unrecorded(draft: Draft, recorded: list[Change], servers: set[str]) -> Iterator[Change]:
    """The changes that 0.1 would have recorded. An edited one has the value None."""
    file, known = str(draft.path), {change.keys for change in recorded}
    for keys, known_hash in _HASHES.items():
        if keys in known or not (entry := _object(draft.at(*keys))):
            continue
        if _hash(entry, servers) == known_hash:
            yield Change(file, keys, entry)
            if keys == _PROVIDER and draft.at("provider", "opencode") == {}:
                empty = (name for name, entry in draft.at("provider").items() if entry == {})
                yield from (Change(file, ("provider", name), {}) for name in empty)
        elif _OUR_PROMPT.match(str(entry.get("prompt"))):
            yield Change(file, keys, None)
    for keys in (("skills",), ("skills", "paths")):
        if isinstance(folders := draft.at(*keys), list):
            ours = (folder for folder in folders if _OUR_SKILLS.search(str(folder)))
            yield from (Change(file, (*keys, 0), folder) for folder in ours)


def _hash(entry: Json, servers: set[str]) -> str:
    """The gate's port varied, and a read-only agent was denied each of the user's MCP servers."""
    rules, options = _object(entry.get("permission")), _object(entry.get("options"))
    if rules.get("edit") == "deny":
        varying = [(f"{name}_*", "deny") for name in servers]
        entry = entry | {"permission": dict(rule for rule in rules.items() if rule not in varying)}
    if _LOCAL_GATE.fullmatch(str(options.get("baseURL"))):
        entry = entry | {"options": options | {"baseURL": ""}}
    return hashlib.sha256(json.dumps(entry, sort_keys=True).encode()).hexdigest()[:16]


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
