"""Certificates: whom Reeve trusts upstream, and the bundle that makes clients trust Reeve."""

import logging
import ssl
from collections.abc import Callable
from functools import cache
from pathlib import Path
from urllib.parse import quote

import certifi
from mitmproxy import options
from mitmproxy.certs import CertStore
from mitmproxy.proxy.mode_specs import ProxyMode, UpstreamMode

from ..config.files import write_private
from ..config.variables import BUNDLE_FILE, ROOTS_FILE
from ..providers.network import Network, certificates_in, tls_context, trusted_roots

logger = logging.getLogger(__name__)


def prepare(settings: options.Options, home: Path) -> Path:
    """Trust upstream what the user's programs trust. Returns the file that clients must trust."""
    proxy_ca = Path(settings.confdir).expanduser().absolute() / "mitmproxy-ca-cert.pem"
    try:
        if not proxy_ca.with_name("mitmproxy-ca.pem").exists():
            # On a first start, mitmproxy would make its CA only after this hook.
            CertStore.create_store(proxy_ca.parent, "mitmproxy", settings.key_size)
        roots, bundle = _write_bundles(home, proxy_ca)
    except OSError as error:
        logger.warning("Reeve cannot write to %s: %s", home, error.strerror)
        return proxy_ca
    if not any(_named_roots(settings)):
        settings.update(ssl_verify_upstream_trusted_ca=str(roots))
    return bundle


def _named_roots(settings: options.Options) -> tuple[str | None, str | None]:
    return settings.ssl_verify_upstream_trusted_ca, settings.ssl_verify_upstream_trusted_confdir


def _write_bundles(home: Path, proxy_ca: Path) -> tuple[Path, Path]:
    """Write the user's own roots, and the same with the proxy's CA. Returns the two files."""
    # A CA that the user supplied comes as one file with its key. Only certificates are copied.
    ours = certificates_in(proxy_ca) or certificates_in(proxy_ca.with_name("mitmproxy-ca.pem"))
    roots_file, bundle_file = home / ROOTS_FILE, home / BUNDLE_FILE
    roots = [root for root in trusted_roots() if root not in ours]
    write_private(roots_file, "\n".join([*roots, ""]).encode())
    write_private(bundle_file, "\n".join([*roots, *ours, ""]).encode())
    return roots_file, bundle_file


def network_of(settings: options.Options) -> Network:
    """The relay reaches providers as mitmproxy itself would."""
    proxy = _upstream_proxy(settings)
    return Network(_tls_chooser(settings), {"http": proxy, "https": proxy} if proxy else {})


def _tls_chooser(settings: options.Options) -> Callable[[str], ssl.SSLContext]:
    verification = (settings.ssl_insecure, *_named_roots(settings))

    @cache
    def for_host(host: str) -> ssl.SSLContext:
        given = Path(settings.client_certs).expanduser() if settings.client_certs else None
        file = given / f"{host}.pem" if given and given.is_dir() else given
        return _context(*verification, file if file and file.is_file() else None)

    _context(*verification, None)  # slow, so cache it now and not during a request
    return for_host


@cache
def _context(
    insecure: bool, roots_file: str | None, roots_folder: str | None, client_cert: Path | None
) -> ssl.SSLContext:
    tls = tls_context(verify=not insecure)
    if not insecure:
        default = None if roots_folder else certifi.where()
        tls.load_verify_locations(roots_file or default, roots_folder)
    if client_cert:
        tls.load_cert_chain(client_cert)
    return tls


def _upstream_proxy(settings: options.Options) -> str | None:
    for mode in map(ProxyMode.parse, settings.mode):
        if isinstance(mode, UpstreamMode):
            host, port = mode.address
            login = f"{quote(settings.upstream_auth, safe=':')}@" if settings.upstream_auth else ""
            return f"{mode.scheme}://{login}{f'[{host}]' if ':' in host else host}:{port}"
    return None
