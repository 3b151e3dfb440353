"""Shows what would change, asks, and writes."""

import asyncio
from collections.abc import Callable
from itertools import groupby

import click

from ...config import paths
from ...config.jsonc import ConfigError
from ...config.terminal import printable
from ...fallback.chains import Chains
from ...opencode.config_files import user_files
from ...providers.catalog_source import CatalogSource, catalog_location
from ...providers.download import DownloadError
from ...providers.network import shell_network
from ...providers.registry import host_of
from ..local import read_config
from . import leftovers, proposals
from .changes import Changes
from .drafts import Change, Draft


def run(*, yes: bool, with_servers: bool) -> None:
    _fetch_catalog()
    changes, chains = Changes(paths.home()), read_config().chains
    missing = proposals.missing_chains(chains)
    mapping = proposals.missing_mapping(chains, missing)
    _say(_about_chains(chains, missing, mapping))
    proposals.add_chains(changes, missing, mapping)
    configs, unread = changes.readable(user_files())
    _say(*(f"Skipped {problem}" for problem in unread.values()))
    _take_out_leftovers(configs)
    for draft in configs:
        leftovers.take_out_predecessors_provider(draft)
        _say(*leftovers.advice(draft))
    if unread:
        _say("Documentation servers are not added, as a skipped file may have some of that name.")
    elif (servers := proposals.missing_servers()) and (
        with_servers or (not yes and _wants(servers))
    ):
        proposals.add_servers(changes, servers)
    if drafts := [draft for draft in changes.drafts if draft.is_changed]:
        _say(*map(_summary, drafts))
        if not yes:
            click.confirm("Go ahead?", abort=True)
        _save(changes, drafts)
        backups = f" Backups are in {changes.backups}." * changes.backups.exists()
        _say(
            f"Done. `reeve setup --undo` restores your files.{backups}",
            "`reeve run` adds the tiers, the crew and /raven. Plain `opencode` has none of them.",
        )
    else:
        _say("Nothing to change.")
    if unread and with_servers:
        raise click.ClickException("Fix the skipped file, and run this again.")


def undo() -> None:
    changes = Changes(paths.home())
    recorded = changes.recorded_files
    drafts, unread = changes.readable([*recorded, *user_files()])
    _say(*(f"Skipped {problem}" for problem in unread.values()))
    # The latest first: this release's changes were made after those of 0.1, and files before both.
    _take_back(drafts, lambda change: bool(change.keys) and not leftovers.is_leftover(change))
    _take_out_leftovers(drafts)
    _take_back(drafts, lambda change: not change.keys)
    for draft in drafts:
        draft.changes.clear()
    _save(changes, drafts)
    if unread.keys() & recorded:
        raise click.ClickException("Fix the skipped file, and run this again.")
    is_changed = any(draft.is_changed for draft in drafts)
    _say("Reeve's changes are undone." if is_changed else "Nothing to undo.")


def _take_back(drafts: list[Draft], is_due: Callable[[Change], bool]) -> None:
    for draft in drafts:
        for change in list(filter(is_due, reversed(draft.changes))):
            if draft.is_edited(change):
                _say(f"Left, as you have edited it: {draft.path} {change.name}".rstrip())
            else:
                draft.take_back(change)


def _take_out_leftovers(drafts: list[Draft]) -> None:
    documents = [draft.value for draft in drafts]
    for draft in drafts:
        _say(*leftovers.take_out(draft, documents))


def _wants(servers: dict[str, str]) -> bool:
    hosts = ", ".join(map(host_of, servers.values()))
    return click.confirm(
        f"Add documentation and web search? The models' queries then go to {hosts}"
    )


def _summary(draft: Draft) -> str:
    edits = "; ".join(
        f"{verb} {', '.join(step.name for step in steps)}"
        for verb, steps in groupby(draft.steps, lambda step: step.verb)
    )
    return f"{'Edit' if draft.path.exists() else 'Create'} {draft.path}" + f": {edits}" * bool(
        edits
    )


def _save(changes: Changes, drafts: list[Draft]) -> None:
    """A file that cannot be written does not hold up the others."""
    unsaved = []
    for draft in drafts:
        try:
            changes.save(draft)
        except ConfigError as error:
            unsaved.append(str(draft.path))
            _say(str(error))
            if draft.steps:
                _say(f"To do it by hand, in {draft.path} or in what that is made from:")
                _say(*(f"  {step.verb} {step.name} {step.text}".rstrip() for step in draft.steps))
    if unsaved:
        raise ConfigError(
            f"Not changed: {', '.join(unsaved)}. All else is done. "
            "Fix the cause above and run this again, or make the changes by hand."
        )


def _about_chains(chains: Chains, missing: dict[str, list[str]], mapping: dict[str, str]) -> str:
    registry, lines = chains.registry, []
    if chains.settings.chains:
        lines.append(f"Your chains in {paths.fallback_file()} stay as they are.")
    elif not registry.catalog.listings:
        return "No chains can be proposed without the model catalog."
    elif not missing:
        return (
            "No chains can be proposed, as no API key was found for a provider in the catalog. "
            f"Add one with `opencode auth login`, or write chains in {paths.fallback_file()}."
        )
    if missing:
        lines.append("Chains for the tiers, from the catalog and your API keys:")
        lines += (f"  {name}: {', '.join(refs)}" for name, refs in missing.items())
        lines.append("Their prompts would go to:")
    for name in dict.fromkeys(ref.partition("/")[0] for refs in missing.values() for ref in refs):
        host = host_of(registry.providers[name].base_url or "")
        lines.append(f"  {name} at {host}, billed to the key {registry.keys(name).usable[0].name}")
    if mapping:
        lines.append("When a model fails, its request would go on along a chain:")
        lines += (f"  {asked}: {name}" for asked, name in mapping.items())
    return "\n".join([*lines, ""])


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
