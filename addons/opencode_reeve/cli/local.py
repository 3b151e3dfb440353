"""Reads the user's settings for a command that starts no gate."""

from dataclasses import replace
from pathlib import Path

import click

from ..app.config import Config, ConfigReader
from ..config import paths
from ..opencode.config_files import project_documents
from ..opencode.policies import ProviderPolicy
from ..providers.catalog_source import CatalogSource, catalog_location
from ..providers.registry import Scope


def read_config() -> Config:
    catalog, _ = CatalogSource(catalog_location()).last_good()
    config = ConfigReader(paths.fallback_file()).read(catalog)
    if config.errors:
        raise click.ClickException("\n".join(config.errors))
    scope = Scope(ProviderPolicy.of(project_documents(Path.cwd())))
    return replace(config, chains=config.chains.within(scope))
