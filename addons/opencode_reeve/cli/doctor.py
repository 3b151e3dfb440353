"""`reeve doctor`. It asks no provider anything."""

import os
import secrets
import ssl
import subprocess
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal, NamedTuple
from urllib.request import proxy_bypass

import click
import httpx

from ..config import paths
from ..config.files import for_owner, make_private_dir
from ..config.terminal import printable
from ..config.variables import LOOPBACK_NAMES, PROBE_HOST, USUAL_PORT, leads_to_a_gate
from ..jsonio import Json
from ..launch import environment
from ..launch.command_gate import CommandGate
from ..launch.gate_client import GateClient, GateError, users_gate
from ..opencode.accounts import accounts_in
from ..opencode.config_files import project_documents
from ..opencode.program import OpencodeError, Program
from ..opencode.recent_models import last_used_model
from ..providers.builtin import BUILTIN
from ..providers.registry import OWN_PROVIDER, host_of

_USE_RUN = "start opencode with `reeve run`"
_SET_AGAIN = f'run eval "$(reeve env)", or {_USE_RUN}'


class Diagnosis(NamedTuple):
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


def _findings() -> Iterator[Diagnosis]:
    home, documents = paths.home(), project_documents(Path.cwd())
    proxy = os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY") or ""
    link = users = users_gate(home)
    gates = (link.address.url if link else None, f"http://127.0.0.1:{USUAL_PORT}")
    is_wired = proxy.rstrip("/") in gates or leads_to_a_gate(os.environ)
    program = yield from _of_opencode(is_wired)
    yield from _of_home()
    with ExitStack() as stack:
        if link:
            yield Diagnosis("ok", f"Your gate runs at {link.url}, and its keys pay")
        else:
            try:
                link = stack.enter_context(closing(CommandGate(home, "reeve doctor"))).wait()
            except GateError as error:
                fix = "fix this error and run `reeve doctor` again"
                yield Diagnosis("FAULT", f"The gate does not start: {error}", fix)
                return
            yield Diagnosis("ok", "A gate starts, with this shell's keys")
        if program and environment.loads_plugins(program, []):
            yield _of_plugin(program, link)
        urls = {
            name: account.base_url
            for name, account in accounts_in(documents).items()
            if account.base_url
        }
        named = [
            document["model"] for document in documents if isinstance(document.get("model"), str)
        ]
        models = list(filter(None, named[-1:] or [last_used_model()]))
        health = link.ask("health", {"hosts": list(map(host_of, urls.values())), "models": models})
    if is_wired:
        yield _probe(proxy, os.environ.get("NODE_EXTRA_CA_CERTS"))
    elif proxy and users and not users.address.upstream:
        text = "Your gate does not go through this shell's proxy"
        yield Diagnosis("FAULT", text, "stop it, and use `reeve run`")
    if is_wired and not environment.has_plugin():
        text = "This shell's variables do not load the plugin, so there is no crew and no redirect"
        yield Diagnosis("note", text, _SET_AGAIN)
        yield from _of_providers(urls, health["tunnelled"])
    yield from _of_chains(health)


def _of_home() -> Iterator[Diagnosis]:
    ledger = paths.ledger_file()
    try:
        make_private_dir(ledger.parent)
        with (
            TemporaryFile(dir=ledger.parent, buffering=0) as file,
            open(ledger, "ab", opener=for_owner),
        ):
            file.write(b"\n")
    except OSError as error:
        fix = "make room there, or set REEVE_HOME to another folder"
        yield Diagnosis("FAULT", f"Reeve cannot write {ledger}: {error.strerror}", fix)


def _of_plugin(program: Program, link: GateClient) -> Diagnosis:
    run = secrets.token_hex(8)
    env = environment.with_plugin(program, link, run, toasts=False)
    with suppress(OSError, subprocess.TimeoutExpired):  # then there is no greeting either
        command = program.command(["models"])
        subprocess.run(command, env=env, input=b"", capture_output=True, timeout=60, check=False)
    if link.ask("run-end", {"run": run})["greeted"]:
        return Diagnosis("ok", "With `reeve run`, opencode loads the plugin and reaches the gate")
    fix = "see whether `opencode models` works, and whether a policy forbids plugins"
    return Diagnosis("FAULT", "With `reeve run`, opencode does not load the plugin", fix)


def _of_opencode(is_wired: bool) -> Generator[Diagnosis, None, Program | None]:
    try:
        program = Program.find()
        yield Diagnosis("ok", f"opencode {program.version} is at {program.path}")
        if program.has_service():
            text = "opencode's background service is running, and its sessions bypass Reeve"
            yield Diagnosis(
                "FAULT" if is_wired else "note", text, f"add --standalone, or {_USE_RUN}"
            )
    except OpencodeError as error:
        yield Diagnosis("FAULT", str(error), "see https://opencode.ai")
        return None
    return program


def _probe(proxy: str, ca_file: str | None) -> Diagnosis:
    how = "With this shell's variables"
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
        return Diagnosis("FAULT", f"{how}, HTTPS fails: {why}", _SET_AGAIN)
    return Diagnosis("ok", f"{how}, HTTPS goes through the gate and its CA is trusted")


def _of_providers(urls: dict[str, str], tunnelled: list[str]) -> Iterator[Diagnosis]:
    """Those that the proxy variables alone do not lead to the gate."""
    for name, url in ({name: builtin.base_url for name, builtin in BUILTIN.items()} | urls).items():
        host = host_of(url)
        if name == OWN_PROVIDER:
            continue
        if host in LOOPBACK_NAMES:
            yield Diagnosis("FAULT", f"{name} is on localhost, and bypasses Reeve", _SET_AGAIN)
        elif host in tunnelled:
            fix = f"add --set reeve_hosts={host}, or {_SET_AGAIN}"
            yield Diagnosis("FAULT", f"{name} is tunnelled unread", fix)
        elif (os.environ.get("no_proxy") or os.environ.get("NO_PROXY")) and proxy_bypass(host):
            yield Diagnosis("FAULT", f"NO_PROXY lets {name} bypass Reeve", f"take {host} out of it")


def _of_chains(health: Json) -> Iterator[Diagnosis]:
    yield from (Diagnosis("FAULT", fault) for fault in health["faults"])
    yield from (Diagnosis("note", note) for note in health["notes"])
    tiers = health["tiers"]
    if not health["has_catalog"]:
        yield Diagnosis(
            "note",
            "The model catalog has not loaded, so costs are unknown",
            "let the gate reach models.dev",
        )
    if missing := [
        tier["id"] for tier in tiers if not tier["targets"] and tier["id"] != "reeve/free"
    ]:
        yield Diagnosis(
            "note",
            f"No chain serves {', '.join(missing)}, which the crew uses",
            "run `reeve setup`",
        )
    elif not health["faults"]:
        yield Diagnosis("ok", "The tiers have chains, and their targets have keys")
    if not health["has_fallback"]:
        yield Diagnosis(
            "note",
            "No model has a chain to fall back on",
            'run `reeve setup`, or set "chain_for_model"',
        )
