"""The few lines that a new user needs next."""

from pathlib import Path

from ..config.variables import assignments, client_variables, users_shell
from ..exchange.advice import chain_example
from ..exchange.gate import Gate
from ..exchange.tiers import tiers_report


def banner(gate: Gate, url: str, ca_bundle: Path) -> str:
    chains, shell = gate.setup.chains, users_shell()
    lines = [f"Reeve is listening at {url}. Run `reeve run` in your project, or set these:", ""]
    lines += [f"  {assignments(group, shell)}" for group in client_variables(url, ca_bundle)]
    lines += [
        "",
        "and run `opencode` (v1) or `opencode --standalone` (v2, whose background service "
        "would bypass Reeve).",
    ]
    if local := chains.registry.on_localhost():
        lines.append(f"On localhost, so they bypass Reeve without `reeve run`: {', '.join(local)}.")
    lines.append(f"Tiers are served at {url}/v1. {tiers_report(chains)}")
    lines.append(f"Ledger: {gate.ledger.path}. `reeve panel` shows it.")
    if chains.settings.chains:
        lines.append(f"Chains: {', '.join(chains.settings.chains)} ({gate.config_file})")
    else:
        lines.append(f"No chain is set. {chain_example(gate.config_file)}")
    return "\n".join(lines)
