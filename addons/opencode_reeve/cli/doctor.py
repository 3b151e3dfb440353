"""`reeve doctor`. It asks no provider anything."""

import os
import ssl
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.request import proxy_bypass

import click
import httpx

from ..config import paths
from ..config.address import Address
from ..config.jsonc import ConfigError
from ..dialects.jsonio import Json
from ..opencode.accounts import accounts_in
from ..opencode.config_files import project_documents
from ..opencode.launch import ALIASES, PROBE_HOST
from ..opencode.program import OpencodeError, Program
from ..providers.builtin import BUILTIN
from ..providers.registry import OWN_PROVIDER, host_of
from ..proxy import launcher
from .terminal import printable

_USE_RUN = "start opencode with `reeve run`"
_SET_AGAIN = f'run eval "$(reeve env)", or {_USE_RUN}'


class Finding(NamedTuple):
    level: Literal["ok", "note", "FAULT"]
    text: str
    fix: str = ""


def run() -> int:
    faults = 0
    for level, text, fix in _findings():
        faults += level == "FAULT"
        click.secho(f"{level:<6}", fg={"ok": "green", "note": "yellow"}.get(level, "red"), nl=False)
        click.echo(printable(text + (f"\n      fix: {fix}" if fix else "")))
    return min(faults, 1)


def _findings() -> Iterator[Finding]:
    proxy = os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY") or ""
    # With `reeve run` in use instead, whatever a plain opencode would meet is only worth a note.
    address, trusted = Address.read(paths.home()), os.environ.get("NODE_EXTRA_CA_CERTS", "")
    gates = (address.url if address else None, f"http://127.0.0.1:{launcher.USUAL_PORT}")
    is_wired = proxy.rstrip("/") in gates or trusted.endswith("ca-bundle.pem")
    yield from _of_opencode(is_wired)
    try:
        accounts = accounts_in(project_documents(Path.cwd()))
    except ConfigError as error:
        accounts = {}
        yield Finding("FAULT", f"opencode's config: {error}", "mend that file")
    urls = {name: it.base_url for name, it in accounts.items() if it.base_url}
    with ExitStack() as stack:
        was_running = stack.enter_context(launcher.running(paths.home()))
        try:
            link = was_running or stack.enter_context(launcher.gate(paths.home()))
        except launcher.GateError as error:
            yield Finding("FAULT", f"The gate does not start: {error}", "mend that, and ask again")
            return
        yield Finding("ok", f"The gate {'runs' if was_running else 'starts'} at {link.url}")
        yield _probe("With `reeve run`", link.address.url, link.address.ca_bundle)
        if is_wired:
            yield _probe(
                "With this shell's variables", proxy, os.environ.get("NODE_EXTRA_CA_CERTS")
            )
        # `reeve run` pays with this shell's keys, and plain opencode with the gate's.
        launch = "" if is_wired else stack.enter_context(launcher.paid_by_this_shell(link.http))
        asked = {"hosts": list(map(host_of, urls.values())), "launch": launch}
        health = link.http.post("/reeve/health", json=asked).json()
        if proxy and not is_wired and not health["has_upstream"]:
            yield Finding(
                "FAULT",
                "The gate does not go through this shell's proxy",
                "stop it, and use `reeve run`",
            )
        yield from _of_providers(urls, health["tunnelled"], link.url, is_wired)
        yield from _of_chains(health, link.http.get("/v1/models").json()["data"])


def _of_opencode(is_wired: bool) -> Iterator[Finding]:
    try:
        program = Program.find()
        yield Finding("ok", f"opencode {program.version} is at {program.path}")
        if program.has_service():
            text = "opencode's background service is running, and its sessions bypass Reeve"
            yield Finding("FAULT" if is_wired else "note", text, f"add --standalone, or {_USE_RUN}")
    except OpencodeError as error:
        yield Finding("FAULT", str(error), "see https://opencode.ai")


def _probe(how: str, proxy: str, ca_file: str | None) -> Finding:
    try:
        tls = ssl.create_default_context(cafile=ca_file)
        with httpx.Client(proxy=proxy, verify=tls, trust_env=False, timeout=10) as http:
            http.get(f"https://{PROBE_HOST}").raise_for_status()
    except (httpx.HTTPError, OSError, ValueError) as error:
        is_trust = isinstance(error, OSError) or "CERTIFICATE" in str(error)
        why = (
            "NODE_EXTRA_CA_CERTS lacks Reeve's CA"
            if is_trust
            else "the proxy variable does not lead to the gate"
        )
        return Finding("FAULT", f"{how}, HTTPS fails: {why}", _SET_AGAIN)
    return Finding("ok", f"{how}, HTTPS goes through the gate and its CA is trusted")


def _of_providers(
    urls: dict[str, str], tunnelled: list[str], gate_url: str, is_wired: bool
) -> Iterator[Finding]:
    level: Literal["FAULT", "note"] = "FAULT" if is_wired else "note"
    for name, url in ({name: it.base_url for name, it in BUILTIN.items()} | urls).items():
        host = host_of(url)
        if name == OWN_PROVIDER:
            if not url.replace("localhost", "127.0.0.1").startswith(f"{gate_url}/"):
                yield Finding(
                    level,
                    f"opencode looks for the tiers at {url}",
                    f"run `reeve setup`, or {_USE_RUN}",
                )
        elif host in ALIASES:
            yield Finding(
                level, f"{name} is on localhost, where plain opencode bypasses Reeve", _USE_RUN
            )
        elif host in tunnelled:
            yield Finding(
                level, f"{name} is tunnelled unread", f"add --set reeve_hosts={host}, or {_USE_RUN}"
            )
        elif (os.environ.get("no_proxy") or os.environ.get("NO_PROXY")) and proxy_bypass(host):
            yield Finding("FAULT", f"NO_PROXY lets {name} bypass Reeve", f"take {host} out of it")


def _of_chains(health: Json, tiers: list[Json]) -> Iterator[Finding]:
    for problem in health["problems"]:
        yield Finding("note" if "ignored" in problem else "FAULT", problem)
    if not health["has_catalog"]:
        yield Finding(
            "note",
            "The model catalog has not loaded, so costs are unknown",
            "let the gate reach models.dev",
        )
    if missing := [it["id"] for it in tiers if not it["targets"] and it["id"] != "reeve/free"]:
        yield Finding(
            "note",
            f"No chain serves {', '.join(missing)}, which the crew uses",
            "run `reeve setup`",
        )
    elif not health["problems"]:
        yield Finding("ok", "The tiers have chains, and their targets have keys")
    if not health["has_fallback"]:
        yield Finding(
            "note",
            "No model has a chain to fall back on",
            'run `reeve setup`, or set "chain_for_model"',
        )
