"""The message that the proxy prints at its start: how to connect opencode, and what is set up."""

from pathlib import Path

from ..app.gate import Gate
from ..app.tiers import tiers_report
from ..config.variables import assignments, users_shell
from ..exchange.advice import chain_example
from ..launch.environment import shell_variables
from ..providers import claude_plan


def banner(gate: Gate, url: str, ca_bundle: Path) -> str:
    chains, shell = gate.config.chains, users_shell()
    lines = [
        f"Reeve is listening at {url}. Run `reeve run` in your project, or set these variables:",
        "",
        *(f"  {assignments(group, shell)}" for group in shell_variables(url, ca_bundle, gate.home)),
        "",
        "and run `opencode` (v1) or `opencode --standalone` (v2, whose background service "
        "would bypass Reeve).",
    ]
    if local := chains.registry.on_localhost():
        lines.append(f"Providers on localhost bypass Reeve without its plugin: {', '.join(local)}.")
    if not gate.is_model_host(claude_plan.HOST):
        lines.append(
            f"You have a Claude plan, so {claude_plan.HOST} is tunnelled, which keeps the plan's "
            "token encrypted. Requests with an API key still reach Reeve by its plugin."
        )
    lines.append(f"Tiers are served at {url}/v1. {tiers_report(chains)}")
    lines.append(f"Ledger: {gate.ledger.path}. Run `reeve panel` to view it.")
    if chains.settings.chains:
        lines.append(f"Chains: {', '.join(chains.settings.chains)} ({gate.config_file})")
    else:
        lines.append(f"No fallback chain is set. {chain_example(gate.config_file)}")
    return "\n".join(lines)
