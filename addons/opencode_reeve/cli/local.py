"""The user's files, as a command reads them with no gate running."""

import click

from ..config import paths
from ..exchange.setup import Setup, SetupReader
from ..providers.catalog_source import CatalogSource, catalog_location


def read_setup() -> Setup:
    catalog, _ = CatalogSource(catalog_location()).last_good()
    setup = SetupReader(paths.fallback_file()).read(catalog)
    if setup.errors:
        raise click.ClickException("\n".join(setup.errors))
    return setup
