"""`reeve raven`."""

import json
from pathlib import Path

import click

from ..config import paths
from ..opencode.config_files import project_documents
from ..opencode.entries import additions, as_config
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
    ours = config_entries(documents, with_servers=with_servers)
    return json.dumps(as_config(additions(ours, documents)), indent=2)
