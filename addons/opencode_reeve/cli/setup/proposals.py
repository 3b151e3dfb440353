"""What `reeve setup` would write."""

import json
from pathlib import Path
from typing import NamedTuple

from ...config import paths
from ...config.schemas import schema_text
from ...dialects import CHAT
from ...fallback.chains import Chains
from ...fallback.tiers import TIERS, derived_chains
from ...opencode.config_files import user_documents
from ...opencode.entries import DOCUMENTATION_SERVERS, names_in
from ...providers.registry import OWN_PROVIDER, Registry
from .changes import ConfigChanges
from .drafts import DraftEdit

_TEMPLATE = """\
// Reeve's settings. An edit takes effect within two seconds.
{{
  "$schema": "./fallback.schema.json",
  // A chain is a list of "provider/model" names, tried from the top until one answers.
  // "@free" adds free models, which may train on your prompts.
  "chains": {{
{chains}
  }},
  // The chain to fall back on when a model fails. An exact name wins over a glob.
  "chain_for_model": {{
{mapping}
  }},
  // "policy": {{"cooldown_seconds": 60}},
  // "limits": {{"default": 4, "wall_clock_seconds": 1800, "session_usd": 20, "daily_usd": 100}},
}}
"""
_BY_HAND = """\
No chains can be proposed. {why}
To choose the models yourself, write this in {file}:
  {{ "chains": {chains},
    "default_chain": "standard", "chain_for_model": {{"*": "standard"}} }}"""
# reeve/flash looks for "free-first" and then for "flash". The proposed models are not free.
_RENAMED = {"free-first": "flash"}
TIER_OF_CHAIN = {_RENAMED.get(chain, chain): tier for tier, chain in TIERS.items()}


class Proposal(NamedTuple):
    """What to add to "chains" and to "chain_for_model"."""

    chains: dict[str, list[str]]
    mapping: dict[str, str]


def propose(chains: Chains) -> Proposal:
    """Chains for the tiers that lack one in the user's file, as far as there are API keys."""
    served = (TIERS[tier] for tier in TIERS if chains.chain_of_tier(chains.tier(tier, CHAT)))
    taken = set(served) if chains.settings.chains else set()
    derived = derived_chains(chains.registry).items()
    new = {_RENAMED.get(name, name): chain.targets for name, chain in derived if name not in taken}
    # A user's own mapping also says which models must not fall back. A user's own chains may hold
    # free models, so no model is newly mapped to those.
    if chains.settings.chain_for_model or "standard" not in new:
        return Proposal(new, {})
    exact = {ref: name for name in ("reasoning", "flash") for ref in new.get(name, ())}
    mapping = {ref: name for ref, name in exact.items() if ref not in new["standard"]}
    globs = {f"{name}/*": "standard" for name in chains.registry.with_credentials()}
    return Proposal(new, mapping | globs)


def why_no_chains(registry: Registry) -> str:
    """Says why nothing can be proposed, and what to write by hand."""
    known = (name for name, provider in registry.providers.items() if provider.own_address)
    own = [name for name in known if name != OWN_PROVIDER and registry.is_enabled(name)]
    why = []
    if logins := [name for name, account in registry.accounts.items() if account.has_login]:
        why.append(f"You have a login for {', '.join(logins)}, but a chain needs an API key.")
        why.append("`reeve run` works with a login, but has no fallback and no tiers.")
    if not registry.catalog.listings:
        why.append("The model catalog has not loaded.")
    elif own:
        why.append(f"Setup picks models by price, and knows no prices for {', '.join(own)}.")
    elif not logins:
        why.append("No API key was found. Save one with `opencode auth login`, and run this again.")
    models = (f"{name}/{model}" for name in own for model in registry.account(name).models)
    example = json.dumps({"standard": list(models)[:2] or ["PROVIDER/MODEL"]})
    return _BY_HAND.format(why="\n".join(why), file=paths.fallback_file(), chains=example)


def add_chains(changes: ConfigChanges, proposal: Proposal) -> None:
    targets, mapping = proposal
    if not (targets or mapping):
        return
    draft = changes.draft(paths.fallback_file())
    if draft.path.exists():
        for section, entries in (("chains", targets), ("chain_for_model", mapping)):
            for name in (name for name in entries if draft.at(section, name) is None):
                draft.add((section, name), entries[name])
        return
    listed = []
    for name, refs in targets.items():
        listed.append(f'"{name}": [ // used when you request {TIER_OF_CHAIN[name]}')
        listed += [*(f"  {json.dumps(ref)}," for ref in refs), "],"]
    mapped = [f'{json.dumps(ref)}: "{name}",' for ref, name in mapping.items()]
    text = _TEMPLATE.format(chains=_indented(listed), mapping=_indented(mapped))
    draft.create(text, DraftEdit("add", "the chains", f"\n{text}"))
    changes.draft(draft.path.with_name("fallback.schema.json")).create(schema_text("fallback"))


def _indented(lines: list[str]) -> str:
    return "\n".join(f"    {line}" for line in lines)


def missing_servers() -> dict[str, str]:
    taken = names_in(user_documents(), "mcp")
    return {name: url for name, url in DOCUMENTATION_SERVERS.items() if name not in taken}


def add_servers(changes: ConfigChanges, servers: dict[str, str]) -> None:
    folder = paths.opencode_config_dir()
    files = (folder / name for name in ("opencode.jsonc", "opencode.json", "config.json"))
    draft = changes.draft(next(filter(Path.exists, files), folder / "opencode.json"))
    if not draft.path.exists():
        draft.create('{\n  "$schema": "https://opencode.ai/config.json"\n}\n')
    for name, url in servers.items():
        draft.add(("mcp", name), {"type": "remote", "url": url})
