"""What `reeve setup` would write."""

import json
from pathlib import Path

from ...config import paths
from ...config.schemas import schema_text
from ...crew.roster import SKILLS
from ...fallback.chains import Chains
from ...fallback.tiers import TIERS
from ...opencode.config_files import user_documents
from ...opencode.entries import additions
from ...providers.registry import OWN_PROVIDER
from ...proxy.wiring import config_entries
from .changes import Draft

_PLUGINS_PORT = ":18080"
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


def chain_files(chains: Chains) -> list[Draft]:
    """None if the user has chains already, or no key to make any from."""
    if chains.settings.chains or not chains.by_name:
        return []
    targets = {name: chain.targets for name, chain in chains.by_name.items()}
    mapping = {
        ref: name
        for name in ("reasoning", "free-first")
        for ref in targets[name]
        if ref not in targets["standard"]
    }
    mapping |= {f"{name}/*": "standard" for name in chains.registry.with_credentials()}
    draft, schema = (
        Draft(paths.fallback_file()),
        Draft(paths.fallback_file().with_name("fallback.schema.json")),
    )
    if draft.path.exists():
        for section, entries in (("chains", targets), ("chain_for_model", mapping)):
            for name in (it for it in entries if draft.at(section, it) is None):
                draft.set((section, name), entries[name])
        return [draft]
    tiers = {chain: tier for tier, chain in TIERS.items()}
    listed = [
        line
        for name, refs in targets.items()
        for line in (
            f'"{name}": [ // the tier {tiers[name]}',
            *(f"  {json.dumps(it)}," for it in refs),
            "],",
        )
    ]
    mapped = [f'{json.dumps(ref)}: "{name}",' for ref, name in mapping.items()]
    draft.create(_TEMPLATE.format(chains=_indented(listed), mapping=_indented(mapped)))
    schema.create(schema_text("fallback"))
    return [draft, schema]


def _indented(lines: list[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)


def opencode_files(url: str, *, with_servers: bool) -> list[Draft]:
    """The one that gets our entries comes first."""
    folder = paths.opencode_config_dir()
    files = [
        it
        for name in ("opencode.jsonc", "opencode.json", "config.json")
        if (it := folder / name).exists()
    ]
    drafts = list(map(Draft, files or [folder / "opencode.json"]))
    draft, documents = drafts[0], user_documents()
    if not draft.path.exists():
        draft.create('{\n  "$schema": "https://opencode.ai/config.json"\n}\n')
    for keys, entry in additions(
        config_entries(url, documents, with_servers=with_servers), documents
    ):
        draft.set(keys, entry)
    _add_skills(draft, SKILLS)
    for each in drafts:
        for keys in (
            ("provider", OWN_PROVIDER, "options", "baseURL"),
            ("providers", OWN_PROVIDER, "settings", "baseURL"),
        ):
            if _PLUGINS_PORT in str(each.at(*keys)):
                each.set(keys, f"{url}/v1")
    return drafts


def _add_skills(draft: Draft, folder: Path) -> None:
    keys = ("skills",) if isinstance(draft.at("skills"), list) else ("skills", "paths")
    if str(folder) not in (folders := draft.at(*keys) or []):
        draft.set((*keys, len(folders)), str(folder))
