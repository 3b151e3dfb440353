"""What `reeve setup` would write."""

import json
from pathlib import Path

from ...config import paths
from ...config.schemas import schema_text
from ...dialects import CHAT
from ...fallback.chains import Chains
from ...fallback.tiers import TIERS, derived_chains
from ...opencode.config_files import user_documents
from ...opencode.entries import DOCUMENTATION_SERVERS, names_in
from .changes import Changes
from .drafts import Step

_TEMPLATE = """\
// Reeve's chains. An edit takes effect within two seconds.
{{
  "$schema": "./fallback.schema.json",
  // Each is tried from the top. A target is "provider/model"; "@free" adds free models,
  // which may train on your prompts.
  "chains": {{
{chains}
  }},
  // The chain that follows a model when it fails. An exact name wins over a glob.
  "chain_for_model": {{
{mapping}
  }},
  // "policy": {{"cooldown_seconds": 60}},
  // "limits": {{"default": 4, "wall_clock_seconds": 1800, "session_usd": 20, "daily_usd": 100}},
}}
"""


def missing_chains(chains: Chains) -> dict[str, list[str]]:
    """For the tiers that the user's file does not serve, as far as there are keys for them."""
    served = (TIERS[tier] for tier in TIERS if chains.chain_of_tier(chains.tier(tier, CHAT)))
    taken = set(served) if chains.settings.chains else set()
    derived = derived_chains(chains.registry)
    return {name: chain.targets for name, chain in derived.items() if name not in taken}


def missing_mapping(chains: Chains, missing: dict[str, list[str]]) -> dict[str, str]:
    """A user who has said which models fall back has also said which do not.

    The user's own chains may hold free models, so no model is newly sent along those.
    """
    if chains.settings.chain_for_model or "standard" not in missing:
        return {}
    mapping = {
        ref: name
        for name in ("reasoning", "free-first")
        for ref in missing.get(name, ())
        if ref not in missing["standard"]
    }
    return mapping | {f"{name}/*": "standard" for name in chains.registry.with_credentials()}


def add_chains(changes: Changes, targets: dict[str, list[str]], mapping: dict[str, str]) -> None:
    if not (targets or mapping):
        return
    draft = changes.draft(paths.fallback_file())
    if draft.path.exists():
        for section, entries in (("chains", targets), ("chain_for_model", mapping)):
            for name in (name for name in entries if draft.at(section, name) is None):
                draft.add((section, name), entries[name])
        return
    tiers = {chain: tier for tier, chain in TIERS.items()}
    listed = [
        line
        for name, refs in targets.items()
        for line in (
            f'"{name}": [ // the tier {tiers[name]}',
            *(f"  {json.dumps(ref)}," for ref in refs),
            "],",
        )
    ]
    mapped = [f'{json.dumps(ref)}: "{name}",' for ref, name in mapping.items()]
    text = _TEMPLATE.format(chains=_indented(listed), mapping=_indented(mapped))
    draft.create(text, Step("add", "the chains", f"\n{text}"))
    changes.draft(draft.path.with_name("fallback.schema.json")).create(schema_text("fallback"))


def _indented(lines: list[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)


def missing_servers() -> dict[str, str]:
    taken = names_in(user_documents(), "mcp")
    return {name: url for name, url in DOCUMENTATION_SERVERS.items() if name not in taken}


def add_servers(changes: Changes, servers: dict[str, str]) -> None:
    folder = paths.opencode_config_dir()
    files = (folder / name for name in ("opencode.jsonc", "opencode.json", "config.json"))
    draft = changes.draft(next(filter(Path.exists, files), folder / "opencode.json"))
    if not draft.path.exists():
        draft.create('{\n  "$schema": "https://opencode.ai/config.json"\n}\n')
    for name, url in servers.items():
        draft.add(("mcp", name), {"type": "remote", "url": url})
