"""How Reeve reaches other hosts: through which proxy, and trusting which certificates."""

import os
import re
import ssl
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from urllib.request import getproxies_environment, proxy_bypass

import certifi

from ..config import paths
from ..config.address import Address
from ..config.variables import CA_VARIABLES, ROOTS_FILE, is_reeves_bundle, leads_to_a_gate
from .registry import is_loopback

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----.+?-----END CERTIFICATE-----", re.DOTALL)


@dataclass(frozen=True)
class Network:
    """The certificates to trust and the proxies to use."""

    tls_for: Callable[[str], ssl.SSLContext]
    proxies: dict[str, str] = field(default_factory=dict, repr=False)  # by the scheme of a URL

    def proxy_for(self, host: str, scheme: str = "https") -> str | None:
        """None for loopback, which a remote proxy cannot reach, and for hosts in NO_PROXY."""
        proxy = self.proxies.get(scheme)
        return None if proxy is None or _goes_direct(host) else proxy


def shell_network() -> Network:
    """The proxy and the certificates that opencode would use in this shell."""
    return Network(lambda host: _shell_tls(), shell_proxies())


def shell_proxies() -> dict[str, str]:
    if leads_to_a_gate(os.environ):  # the user's own proxy is then in the gate's address file
        address = Address.read(paths.home())
        return address.upstream if address else {}
    given = getproxies_environment()
    for_all = given["all"] if given.get("all", "").startswith("http") else None
    chosen = {scheme: given.get(scheme) or for_all for scheme in ("http", "https")}
    return {name: url if "://" in url else f"http://{url}" for name, url in chosen.items() if url}


def trusted_roots() -> list[str]:
    """The CA certificates that this shell's variables name, the system's, and certifi's."""
    named = [Path(file) for file in map(os.environ.get, CA_VARIABLES) if file]
    files = [file.with_name(ROOTS_FILE) if is_reeves_bundle(file) else file for file in named]
    files += [Path(ssl.get_default_verify_paths().openssl_cafile), Path(certifi.where())]
    found = [root for file in dict.fromkeys(files) for root in certificates_in(file)]
    if os.name == "nt":  # Windows keeps its roots in a store, not a file
        stored = ssl.create_default_context().get_ca_certs(binary_form=True)
        found += [ssl.DER_cert_to_PEM_cert(root).strip() for root in stored]
    return list(dict.fromkeys(found))


def certificates_in(file: Path) -> list[str]:
    with suppress(OSError):
        return _CERTIFICATE.findall(file.read_text(encoding="ascii", errors="ignore"))
    return []


def tls_context(*, verify: bool) -> ssl.SSLContext:
    """Not `create_default_context`, whose strict checks refuse many companies' CAs."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.set_alpn_protocols(["http/1.1"])
    if not verify:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    return tls


@cache
def _shell_tls() -> ssl.SSLContext:
    tls = tls_context(verify=os.environ.get("NODE_TLS_REJECT_UNAUTHORIZED") != "0")
    for root in trusted_roots():
        with suppress(ssl.SSLError):  # skip a broken certificate
            tls.load_verify_locations(cadata=root)
    return tls


@cache
def _goes_direct(host: str) -> bool:
    return is_loopback(host) or bool(proxy_bypass(host))
