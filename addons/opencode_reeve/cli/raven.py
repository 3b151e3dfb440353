"""`reeve raven`."""

import json
from pathlib import Path

from ..config import paths
from ..opencode.config_files import project_documents
from ..opencode.entries import DOCUMENTATION_SERVERS, names_in
from ..raven.command import RavenCommand
from ..raven.prompts import config_entries
from .local import read_config


def command(words: list[str]) -> str:
    config = read_config()
    return RavenCommand(config.raven, config.chains, paths.ledger_file()).run(words)


def missing_entries(with_servers: bool) -> str:
    """Raven's entries that opencode's config does not have yet, as JSON."""
    documents = project_documents(Path.cwd())
    wanted = config_entries(names_in(documents, "mcp"))
    if with_servers:
        servers = DOCUMENTATION_SERVERS.items()
        wanted["mcp"] = {name: {"type": "remote", "url": url} for name, url in servers}
    missing = {}
    for section, entries in wanted.items():
        taken = names_in(documents, section)
        if new := {name: entry for name, entry in entries.items() if name not in taken}:
            missing[section] = new
    return json.dumps(missing, indent=2)
