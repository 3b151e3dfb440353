"""The variables that send a program through Reeve, and how each shell sets them."""

import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from ..opencode.launch import ALIASES

CA_VARIABLES = ("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


def client_variables(url: str, ca_bundle: Path) -> list[dict[str, str]]:
    """What a client's environment needs, in groups that read well on one line."""
    own = f"{os.environ.get('no_proxy', '')},{os.environ.get('NO_PROXY', '')}".split(",")
    direct = ",".join(dict.fromkeys(filter(None, map(str.strip, (*own, *ALIASES)))))
    # Programs disagree on which case they read, and on which wins.
    return [
        {"HTTPS_PROXY": url, "https_proxy": url},
        {"HTTP_PROXY": url, "http_proxy": url},
        {"NO_PROXY": direct, "no_proxy": direct},
        dict.fromkeys(CA_VARIABLES[:2], str(ca_bundle)),
        dict.fromkeys(CA_VARIABLES[2:], str(ca_bundle)),
    ]


def certificates_in(file: Path) -> list[str]:
    with suppress(OSError):
        return _CERTIFICATE.findall(file.read_text(encoding="ascii", errors="ignore"))
    return []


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
