"""The variables that send a program through Reeve, and how each shell sets them."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path

USUAL_PORT = 8080
PROBE_HOST = "probe.reeve.invalid"  # the gate itself answers, which shows that the proxy works
CA_VARIABLES = (
    "NODE_EXTRA_CA_CERTS",
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
)
BUNDLE_FILE, ROOTS_FILE = "ca-bundle.pem", "roots.pem"  # with the proxy's CA, and without
LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")


def client_variables(url: str, ca_bundle: Path) -> list[dict[str, str]]:
    """What a client's environment needs, in groups that read well on one line."""
    own = f"{os.environ.get('no_proxy', '')},{os.environ.get('NO_PROXY', '')}".split(",")
    direct = ",".join(dict.fromkeys(filter(None, map(str.strip, (*own, *LOOPBACK_NAMES)))))
    # Programs disagree on which case they read, and on which wins.
    return [
        {"HTTPS_PROXY": url, "https_proxy": url},
        {"HTTP_PROXY": url, "http_proxy": url},
        {"NO_PROXY": direct, "no_proxy": direct},
        dict.fromkeys(CA_VARIABLES[:2], str(ca_bundle)),
        dict.fromkeys(CA_VARIABLES[2:], str(ca_bundle)),
    ]


def is_reeves_bundle(file: Path) -> bool:
    return file.name == BUNDLE_FILE and file.with_name(ROOTS_FILE).exists()


def leads_to_a_gate(env: Mapping[str, str]) -> bool:
    """Whether a shell has Reeve's variables, which hide the user's own proxy and certificates."""
    return is_reeves_bundle(Path(env.get(CA_VARIABLES[0], "")))


def users_shell() -> str:
    name = Path(os.environ.get("SHELL", "powershell" if os.name == "nt" else "bash")).stem
    return {"pwsh": "powershell"}.get(name, name)


def assignments(variables: dict[str, str], shell: str) -> str:
    if shell == "powershell":
        # Windows has one variable for both cases of a name.
        named = {k: v for k, v in variables.items() if k.isupper() or os.name != "nt"}
        return "; ".join(f"$env:{k}='{v.replace("'", "''")}'" for k, v in named.items())
    if shell == "fish":
        quoted = {k: v.replace("\\", "\\\\").replace("'", "\\'") for k, v in variables.items()}
        return "; ".join(f"set -gx {k} '{v}'" for k, v in quoted.items())
    return "export " + " ".join(f"{k}={shlex.quote(v)}" for k, v in variables.items())
