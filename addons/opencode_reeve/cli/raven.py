"""`reeve raven`."""

import json
from pathlib import Path

import click

from ..config import paths
from ..opencode.config_files import project_documents
from ..opencode.entries import DOCUMENTATION_SERVERS, names_in
from ..raven.command import RavenCommand
from ..raven.prompts import config_entries
from .local import read_config


def run(words: list[str], *, with_servers: bool) -> None:
    click.echo(_config(with_servers) if words == ["config"] else _command(words))


def _command(words: list[str]) -> str:
    config = read_config()
    return RavenCommand(config.raven, config.chains, paths.ledger_file()).run(words)


def _config(with_servers: bool) -> str:
    documents = project_documents(Path.cwd())
    ours = config_entries(names_in(documents, "mcp"))
    if with_servers:
        ours["mcp"] = {
            name: {"type": "remote", "url": url} for name, url in DOCUMENTATION_SERVERS.items()
        }
    missing = {
        section: {
            name: entry
            for name, entry in entries.items()
            if name not in names_in(documents, section)
        }
        for section, entries in ours.items()
    }
    return json.dumps(
        {section: entries for section, entries in missing.items() if entries}, indent=2
    )
