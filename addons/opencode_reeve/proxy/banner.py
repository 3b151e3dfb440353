"""The few lines that a new user needs next."""

import os
import shlex
from pathlib import Path

from ..exchange.advice import chain_example
from ..exchange.gate import Gate
from ..exchange.tiers import tiers_report
from .wiring import client_variables


def banner(gate: Gate, url: str, ca_bundle: Path) -> str:
    chains = gate.setup.chains
    lines = [f"Reeve is listening at {url}. In the shell that runs opencode:", ""]
    lines += [f"  {_assignments(group)}" for group in client_variables(url, ca_bundle)]
    lines += [
        "",
        "Then run `opencode` (v1) or `opencode --standalone` (v2, whose background service "
        "would bypass Reeve).",
    ]
    if local := chains.registry.on_localhost():
        lines.append(f"These providers are on localhost, and bypass Reeve: {', '.join(local)}.")
    lines.append(f"Tiers are served at {url}/v1. {tiers_report(chains)}")
    lines.append(f"Ledger: {gate.ledger.path}")
    if chains.settings.chains:
        lines.append(f"Chains: {', '.join(chains.settings.chains)} ({gate.config_file})")
    else:
        lines.append(f"No chain is set. {chain_example(gate.config_file)}")
    return "\n".join(lines)


def _assignments(variables: dict[str, str]) -> str:
    if os.name == "nt":
        quoted = {name: value.replace("'", "''") for name, value in variables.items()}
        return "; ".join(
            f"$env:{name}='{value}'" for name, value in quoted.items() if name.isupper()
        )
    return "export " + " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
