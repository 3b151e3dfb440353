"""One opencode that a `reeve` command has started, and so knows the whole config of."""

from dataclasses import dataclass, field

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
PROBE_HOST = "probe.reeve.invalid"  # the gate answers for it, to prove the path


@dataclass(frozen=True)
class Launch:
    id: str
    variables: dict[str, str] = field(repr=False)  # its values of CONFIG_VARIABLES
    hosts: list[str]  # of the providers in its config
