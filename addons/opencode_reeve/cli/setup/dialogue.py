"""Shows what would change, asks, and writes."""

import asyncio
from collections.abc import Callable, Iterator
from itertools import groupby

import click

from ...config import paths
from ...config.jsonc import ConfigError
from ...config.model_ref import ModelRef
from ...config.terminal import printable
from ...fallback.chains import Chains
from ...opencode.config_files import user_files
from ...providers.catalog_source import CatalogSource, catalog_location
from ...providers.download import DownloadError
from ...providers.network import shell_network
from ...providers.registry import host_of
from ..local import read_config
from . import leftovers, proposals
from .changes import ConfigChanges
from .drafts import Change, Draft


def run(*, yes: bool, with_servers: bool) -> None:
    _fetch_catalog()
    changes, chains = ConfigChanges(paths.home()), read_config().chains
    proposal = proposals.propose(chains)
    _say(*_explain(chains, proposal))
    proposals.add_chains(changes, proposal)
    configs, unread = changes.readable(user_files())
    _say(*(f"Skipped {problem}" for problem in unread.values()))
    _remove_leftovers(configs)
    for draft in configs:
        leftovers.remove_old_plugins_provider(draft)
        _say(*leftovers.advice(draft))
    servers = {} if unread else proposals.missing_servers()
    if unread:
        _say("No MCP servers are added, because a skipped file may already have them.")
    elif servers and (with_servers or (not yes and _wants(servers))):
        proposals.add_servers(changes, servers)
    if drafts := [draft for draft in changes.drafts if draft.is_changed]:
        _say(*map(_summary, drafts))
        if not yes:
            click.confirm("Go ahead?", abort=True)
        _save(changes, drafts)
        backups = f" Backups are in {changes.backups}." if changes.backups.exists() else ""
        _say(f"Done. `reeve setup --undo` restores your files.{backups}")
        _say("Start opencode with `reeve run`. Plain `opencode` does not go through Reeve.")
    else:
        _say("Nothing to change.")
    if unread and with_servers:
        raise click.ClickException("Fix the skipped file, and run this again.")


def undo() -> None:
    changes = ConfigChanges(paths.home())
    recorded = changes.recorded_files
    drafts, unread = changes.readable([*recorded, *user_files()])
    _say(*(f"Skipped {problem}" for problem in unread.values()))
    # Newest first: this release's edits, then those of 0.1, then the files that were created.
    _revert(drafts, lambda change: bool(change.keys) and not leftovers.is_leftover(change))
    _remove_leftovers(drafts)
    _revert(drafts, lambda change: not change.keys)
    for draft in drafts:
        draft.changes.clear()
    _save(changes, drafts)
    if unread.keys() & recorded:
        raise click.ClickException("Fix the skipped file, and run this again.")
    is_changed = any(draft.is_changed for draft in drafts)
    _say("Reeve's changes are undone." if is_changed else "Nothing to undo.")


def _revert(drafts: list[Draft], is_wanted: Callable[[Change], bool]) -> None:
    for draft in drafts:
        for change in list(filter(is_wanted, reversed(draft.changes))):
            if draft.is_edited(change):
                _say(f"Kept, because you edited it: {draft.path} {change.name}".rstrip())
            else:
                draft.revert(change)


def _remove_leftovers(drafts: list[Draft]) -> None:
    documents = [draft.value for draft in drafts]
    for draft in drafts:
        _say(*leftovers.remove(draft, documents))


def _wants(servers: dict[str, str]) -> bool:
    hosts = ", ".join(map(host_of, servers.values()))
    _say("Reeve can add MCP servers for documentation and web search to opencode's config.")
    return click.confirm(f"The models' queries would go to {hosts}. Add them?")


def _summary(draft: Draft) -> str:
    by_verb = groupby(draft.steps, lambda step: step.verb)
    edits = "; ".join(f"{verb} {', '.join(step.name for step in steps)}" for verb, steps in by_verb)
    action = f"{'Edit' if draft.path.exists() else 'Create'} {draft.path}"
    return f"{action}: {edits}" if edits else action


def _save(changes: ConfigChanges, drafts: list[Draft]) -> None:
    """A file that cannot be written does not stop the others from being saved."""
    unsaved = []
    for draft in drafts:
        try:
            changes.save(draft)
        except ConfigError as error:
            unsaved.append(str(draft.path))
            _say(str(error))
            if draft.steps:
                _say(f"Make these edits by hand, in {draft.path} or the file that generates it:")
                _say(*(f"  {step.verb} {step.name} {step.text}".rstrip() for step in draft.steps))
    if unsaved:
        raise ConfigError(
            f"Not changed: {', '.join(unsaved)}. Everything else is done. "
            "Fix the cause above and run this again, or make the changes by hand."
        )


def _explain(chains: Chains, proposal: proposals.Proposal) -> Iterator[str]:
    registry = chains.registry
    if chains.settings.chains:
        yield f"Your chains in {paths.fallback_file()} stay as they are."
    elif not proposal.chains:
        yield proposals.why_no_chains(registry)
    if proposal.chains:
        yield "Proposed chains (models to try in order), from your API keys:"
        for name, refs in proposal.chains.items():
            yield f"  {name}, for {proposals.TIER_OF_CHAIN[name]}: {', '.join(refs)}"
        yield "Your prompts could then go to:"
    models = (ModelRef.parse(ref) for refs in proposal.chains.values() for ref in refs)
    for name in dict.fromkeys(model.provider for model in models):
        host = host_of(registry.providers[name].base_url or "")
        yield f"  {name} at {host}, billed to the key {registry.keys(name).usable[0].name}"
    if proposal.mapping:
        yield "When one of these models fails, the request would fall back on this chain:"
        yield from (f"  {model}: {name}" for model, name in proposal.mapping.items())
    yield ""


def _fetch_catalog() -> None:
    source = CatalogSource(catalog_location())
    if source.is_remote and source.last_good()[1] <= 0:
        network, host = shell_network(), host_of(source.location)
        try:
            asyncio.run(source.fetch(network.tls_for(host), network.proxy_for(host)))
        except DownloadError as error:
            _say(
                f"The model catalog cannot be fetched from {host}: {error}",
                "Behind a company's proxy, set HTTPS_PROXY and NODE_EXTRA_CA_CERTS. "
                "With no network, set REEVE_CATALOG to a copy of the catalog.",
            )


def _say(*lines: str) -> None:
    for line in lines:
        click.echo(printable(line))
