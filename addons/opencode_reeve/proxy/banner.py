"""The few lines that a new user needs next."""

import os
import shlex
from pathlib import Path

from ..exchange.advice import chain_example
from ..exchange.gate import Gate
from ..exchange.tiers import tiers_report
from .trust import CA_VARIABLES

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def client_variables(url: str, ca_bundle: Path) -> list[dict[str, str]]:
    """What a client's environment needs, in groups that read well on one line."""
    own = (os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or "").split(",")
    direct = ",".join(dict.fromkeys(filter(None, map(str.strip, (*own, *_LOOPBACK)))))
    # Programs disagree on which case they read, and on which wins.
    return [
        {"HTTPS_PROXY": url, "https_proxy": url},
        {"HTTP_PROXY": url, "http_proxy": url},
        {"NO_PROXY": direct, "no_proxy": direct},
        dict.fromkeys(CA_VARIABLES[:2], str(ca_bundle)),
        dict.fromkeys(CA_VARIABLES[2:], str(ca_bundle)),
    ]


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
