"""The user's files, as a command reads them with no gate running."""

from dataclasses import replace
from pathlib import Path

import click

from ..config import paths
from ..exchange.setup import Setup, SetupReader
from ..opencode.config_files import project_documents
from ..opencode.policies import ProviderPolicy
from ..providers.catalog_source import CatalogSource, catalog_location
from ..providers.registry import Scope


def read_setup() -> Setup:
    catalog, _ = CatalogSource(catalog_location()).last_good()
    setup = SetupReader(paths.fallback_file()).read(catalog)
    if setup.errors:
        raise click.ClickException("\n".join(setup.errors))
    scope = Scope(ProviderPolicy.of(project_documents(Path.cwd())))
    return replace(setup, chains=setup.chains.within(scope))
