"""Keeps the proxy on loopback: whoever reaches it can spend the user's API keys."""

import asyncio

from mitmproxy import ctx
from mitmproxy.proxy.mode_specs import ProxyMode

from ..providers.registry import is_loopback

LOOPBACK = "127.0.0.1"
_ACCEPT_SECONDS = 0.002  # lets clients that wait on the old socket connect before it closes


def exposure() -> str | None:
    """Why the address that the user chose is unsafe, if it is."""
    hosts = [mode.listen_host(ctx.options.listen_host) for mode in _modes()]
    exposed = [host for host in hosts if host and not is_loopback(host)]
    if not exposed or ctx.options.proxyauth:
        return None
    return (
        f"on {exposed[0]}, others could spend your API keys through Reeve. "
        "Add --set proxyauth=USER:PASSWORD, or leave the address out."
    )


def admits(peer: str) -> bool:
    """Covers the moment between mitmproxy's start on every address and the move to loopback."""
    return bool(ctx.options.proxyauth) or is_loopback(peer.removeprefix("::ffff:"))


def addresses() -> list[tuple[str, int]]:
    return [address[:2] for address in ctx.master.addons.get("proxyserver").listen_addrs()]


async def move_to_loopback() -> str:
    """Rebind each server for which the user named no address. Returns the first one's URL.

    mitmproxy has chosen its addresses before it loads a script, and only a new mode changes them.
    """
    specs = []
    for mode in _modes():
        port = mode.listen_port(ctx.options.listen_port)
        if port is None or mode.listen_host(ctx.options.listen_host):
            specs.append(mode.full_spec)
        else:
            specs.append(f"{mode.full_spec.rpartition('@')[0] or mode.full_spec}@{LOOPBACK}:{port}")
    if specs != list(ctx.options.mode):
        await asyncio.sleep(_ACCEPT_SECONDS)
        before = addresses()
        ctx.options.update(mode=specs)
        while (now := addresses()) == before or not now:  # noqa: ASYNC110 - there is no hook
            await asyncio.sleep(0.005)
    host, port = addresses()[0]
    host = LOOPBACK if host in ("0.0.0.0", "::") else host
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _modes() -> list[ProxyMode]:
    return [ProxyMode.parse(spec) for spec in ctx.options.mode]
