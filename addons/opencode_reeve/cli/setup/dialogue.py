"""Shows what would change, asks, and writes."""

import asyncio
import os
import ssl
from urllib.request import getproxies

import click

from ...config import paths
from ...config.address import Address
from ...config.variables import USUAL_PORT
from ...fallback.chains import Chains
from ...opencode.entries import DOCUMENTATION_SERVERS
from ...providers.catalog_source import CatalogSource, catalog_location
from ...providers.download import DownloadError
from ...providers.registry import host_of
from ..local import read_setup
from ..terminal import printable
from . import changes, proposals
from .changes import Draft


def run(*, yes: bool, with_servers: bool) -> None:
    _fetch_catalog()
    home, chains = paths.home(), read_setup().chains
    missing = proposals.missing_chains(chains)
    mapping = proposals.missing_mapping(chains, missing)
    chain_files = proposals.chain_files(missing, mapping)
    _say(_about_chains(chains, missing, mapping))
    drafts = _drafts(chain_files, with_servers)
    if drafts and not (yes or with_servers):
        hosts = ", ".join(map(host_of, DOCUMENTATION_SERVERS.values()))
        if click.confirm(
            f"Add documentation and web search? The models' queries then go to {hosts}"
        ):
            drafts = _drafts(chain_files, with_servers=True)
    if not drafts:
        _say("Nothing to change.")
        return
    for draft in drafts:
        names = [".".join(map(str, it.keys[:2])) for it in draft.changes if it.keys]
        _say(
            f"{'Edit' if draft.path.exists() else 'Create'} {draft.path}"
            + f": {', '.join(names)}" * bool(names)
        )
    if not yes:
        click.confirm("Go ahead?", abort=True)
    changes.remember(
        home, changes.remembered(home) + [it for draft in drafts for it in draft.changes]
    )
    for draft in drafts:
        draft.write(home)
    backups = f" Backups are in {home / 'backups'}." * (home / "backups").exists()
    _say(
        f"Done. `reeve setup --undo` takes this out.{backups}\n"
        "Plain `opencode` works as before. The tiers and the crew need the gate: use `reeve run`."
    )


def undo() -> None:
    count, left = changes.undo(paths.home())
    for name in left:
        _say(f"Left, as you have edited it: {name}")
    _say("Reeve's entries are taken out." if count else "Nothing to undo.")


def _drafts(chain_files: list[Draft], with_servers: bool) -> list[Draft]:
    address = Address.read(paths.home())
    usual = f"http://127.0.0.1:{os.environ.get('REEVE_PORT') or USUAL_PORT}"
    url = f"http://{address.url.removeprefix('http://').rpartition('@')[2]}" if address else usual
    return [
        it
        for it in chain_files + proposals.opencode_files(url, with_servers=with_servers)
        if it.changes
    ]


def _about_chains(chains: Chains, missing: dict[str, list[str]], mapping: dict[str, str]) -> str:
    registry, lines = chains.registry, []
    if chains.settings.chains:
        lines.append(f"Your chains in {paths.fallback_file()} stay as they are.")
    elif not missing:
        has_catalog = registry.catalog.listings
        why = "no API key was found" if has_catalog else "the catalog could not be fetched"
        return f"No chains can be proposed, as {why}. Run this again after `opencode auth login`."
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
        try:
            asyncio.run(source.fetch(ssl.create_default_context(), getproxies().get("https")))
        except DownloadError as error:
            _say(f"The model catalog cannot be fetched: {error}")


def _say(text: str) -> None:
    click.echo(printable(text))
