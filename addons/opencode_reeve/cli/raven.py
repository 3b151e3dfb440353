"""`reeve raven`."""

import json
from pathlib import Path

import click

from ..config import paths
from ..opencode.config_files import project_documents
from ..opencode.entries import DOCUMENTATION_SERVERS, names_in
from ..raven.command import Command
from ..raven.prompts import config_entries
from .local import read_setup


def run(words: list[str], *, with_servers: bool) -> None:
    click.echo(_config(with_servers) if words == ["config"] else _command(words))


def _command(words: list[str]) -> str:
    setup = read_setup()
    return Command(setup.raven, setup.chains, paths.ledger_file()).run(words)


def _config(with_servers: bool) -> str:
    documents = project_documents(Path.cwd())
    ours = config_entries(names_in(documents, "mcp"))
    if with_servers:
        ours["mcp"] = {
            it: {"type": "remote", "url": url} for it, url in DOCUMENTATION_SERVERS.items()
        }
    missing = {
        section: {
            name: it for name, it in entries.items() if name not in names_in(documents, section)
        }
        for section, entries in ours.items()
    }
    return json.dumps({section: it for section, it in missing.items() if it}, indent=2)
