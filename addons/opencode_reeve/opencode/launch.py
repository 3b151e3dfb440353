"""One `reeve` command's use of the gate: its shell, and the config of the opencode it started."""

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from ..config import paths

# All that can bring config to opencode past its usual files.
CONFIG_VARIABLES = (
    "OPENCODE_CONFIG",
    "OPENCODE_CONFIG_DIR",
    "OPENCODE_CONFIG_CONTENT",
    "OPENCODE_PERMISSION",
    "XDG_CONFIG_HOME",
)
# Its requests name it: to the proxy as a login, and to the tiers in this header.
LAUNCH_HEADER = "x-reeve-launch"

# opencode sends nothing for these hosts to a proxy. A name under .invalid resolves nowhere else.
ALIASES = {
    "localhost": "local.reeve.invalid",
    "127.0.0.1": "ipv4.reeve.invalid",
    "::1": "ipv6.reeve.invalid",
}
REAL_HOSTS = {alias: host for host, alias in ALIASES.items()}
PROBE_HOST = "probe.reeve.invalid"  # the gate answers for it, to prove the path


def _own_shell() -> dict[str, str]:
    def text(raw: str) -> str:
        return raw.encode(errors="replace").decode()  # JSON cannot carry stray bytes

    return {text(name): text(value) for name, value in os.environ.items()}


@dataclass(frozen=True)
class Launch:
    id: str
    variables: dict[str, str] = field(default_factory=dict, repr=False)  # its CONFIG_VARIABLES
    hosts: list[str] = field(default_factory=list)  # of the providers in its config
    shell: dict[str, str] = field(default_factory=_own_shell, repr=False)  # whose keys pay

    @cached_property
    def database(self) -> Path:
        return paths.opencode_database(self.shell)


def with_host_from(names: Mapping[str, str], url: str) -> str:
    """`url`, with its host replaced if it is among `names`."""
    with suppress(ValueError):
        parts = urlsplit(url)
        if host := names.get(parts.hostname or ""):
            host = f"[{host}]" if ":" in host else host
            return parts._replace(netloc=f"{host}:{parts.port}" if parts.port else host).geturl()
    return url
