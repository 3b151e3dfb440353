"""`reeve doctor`. It sends nothing to any provider."""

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
from .local import read_config
from .setup import proposals

_USE_RUN = "start opencode with `reeve run`"
_SET_AGAIN = f'run eval "$(reeve env)", or {_USE_RUN}'


class Diagnosis(NamedTuple):
    level: Literal["ok", "note", "FAULT"]
    text: str
    fix: str = ""


def run() -> int:
    """Returns the exit status."""
    faults = 0
    for level, text, fix in _check_all():
        faults += level == "FAULT"
        click.secho(f"{level:<6}", fg={"ok": "green", "note": "yellow"}.get(level, "red"), nl=False)
        click.echo(printable(text + (f"\n      fix: {fix}" if fix else "")))
    return min(faults, 1)


def _check_all() -> Iterator[Diagnosis]:
    home, documents = paths.home(), project_documents(Path.cwd())
    proxy = os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY") or ""
    gate = running = users_gate(home)
    gate_urls = (running and running.address.url, f"http://127.0.0.1:{USUAL_PORT}")
    proxy_is_gate = proxy.rstrip("/") in gate_urls or leads_to_a_gate(os.environ)
    program = yield from _check_opencode(proxy_is_gate)
    yield from _check_home()
    with ExitStack() as stack:
        if gate:
            yield Diagnosis("ok", f"Your gate is running at {gate.url}, and uses its own API keys")
        else:
            try:
                gate = stack.enter_context(closing(CommandGate(home, "reeve doctor"))).wait()
            except GateError as error:
                fix = "correct this error and run `reeve doctor` again"
                yield Diagnosis("FAULT", f"Reeve does not start: {error}", fix)
                return
            yield Diagnosis("ok", "Reeve starts, and uses this shell's API keys")
        if program and environment.loads_plugins(program, []):
            yield _check_plugin(program, gate)
        accounts = accounts_in(documents).items()
        urls = {name: account.base_url for name, account in accounts if account.base_url}
        named = [file["model"] for file in documents if isinstance(file.get("model"), str)]
        models = list(filter(None, named[-1:] or [last_used_model()]))
        health = gate.call("health", {"hosts": list(map(host_of, urls.values())), "models": models})
    if proxy_is_gate:
        yield _check_https(proxy)
    elif proxy and running and not running.address.upstream:
        text = "Your gate does not go through this shell's proxy"
        yield Diagnosis("FAULT", text, f"stop the gate, and {_USE_RUN}")
    if proxy_is_gate and not environment.has_plugin():
        text = "This shell does not load Reeve's plugin, so Reeve's agents and redirects are off"
        yield Diagnosis("note", text, _SET_AGAIN)
        yield from _check_bypasses(urls, health["tunnelled"])
    yield from _check_chains(health)


def _check_home() -> Iterator[Diagnosis]:
    ledger = paths.ledger_file()
    try:
        make_private_dir(ledger.parent)
        with TemporaryFile(dir=ledger.parent, buffering=0) as file:
            file.write(b"\n")
        open(ledger, "ab", opener=for_owner).close()
    except OSError as error:
        fix = "make that folder writable and free some space, or set REEVE_HOME to another"
        yield Diagnosis("FAULT", f"Reeve cannot write {ledger}: {error.strerror}", fix)


def _check_plugin(program: Program, gate: GateClient) -> Diagnosis:
    run_id = secrets.token_hex(8)
    env = environment.with_plugin(program, gate, run_id, toasts=False)
    with suppress(OSError, subprocess.TimeoutExpired):  # reported below, as a plugin not loaded
        command = program.command(["models"])
        subprocess.run(command, env=env, input=b"", capture_output=True, timeout=60, check=False)
    if gate.call("run-end", {"run": run_id})["greeted"]:
        return Diagnosis("ok", "With `reeve run`, opencode loads the plugin and reaches Reeve")
    fix = "check that `opencode models` works, and that no policy forbids plugins"
    return Diagnosis("FAULT", "With `reeve run`, opencode does not load the plugin", fix)


def _check_opencode(proxy_is_gate: bool) -> Generator[Diagnosis, None, Program | None]:
    try:
        program = Program.find()
        yield Diagnosis("ok", f"opencode {program.version} is at {program.path}")
        if program.has_service():
            text = "opencode's background service is running, and its sessions bypass Reeve"
            fix = f"give opencode --standalone, or {_USE_RUN}"
            yield Diagnosis("FAULT" if proxy_is_gate else "note", text, fix)
    except OpencodeError as error:
        yield Diagnosis("FAULT", str(error), "see https://opencode.ai")
        return None
    return program


def _check_https(proxy: str) -> Diagnosis:
    how = "With this shell's variables"
    try:
        tls = ssl.create_default_context(cafile=os.environ.get("NODE_EXTRA_CA_CERTS"))
        with httpx.Client(proxy=proxy, verify=tls, trust_env=False, timeout=10) as http:
            http.get(f"https://{PROBE_HOST}").raise_for_status()
    except (httpx.HTTPError, OSError, ValueError) as error:
        why = "HTTPS_PROXY does not point to a running gate"
        if isinstance(error, OSError) or "CERTIFICATE" in str(error):
            why = "NODE_EXTRA_CA_CERTS lacks Reeve's CA certificate"
        return Diagnosis("FAULT", f"{how}, HTTPS fails: {why}", _SET_AGAIN)
    return Diagnosis("ok", f"{how}, HTTPS goes through the gate and its CA is trusted")


def _check_bypasses(urls: dict[str, str], tunnelled: list[str]) -> Iterator[Diagnosis]:
    """Finds the providers that Reeve cannot see when it is only the shell's proxy."""
    for name, url in ({name: builtin.base_url for name, builtin in BUILTIN.items()} | urls).items():
        host = host_of(url)
        if name == OWN_PROVIDER:
            continue
        if host in LOOPBACK_NAMES:
            yield Diagnosis("FAULT", f"{name} is on localhost, and bypasses Reeve", _SET_AGAIN)
        elif host in tunnelled:
            fix = f"start the gate with --set reeve_hosts={host}, or {_SET_AGAIN}"
            yield Diagnosis("FAULT", f"Reeve does not decrypt requests to {name}", fix)
        elif (os.environ.get("no_proxy") or os.environ.get("NO_PROXY")) and proxy_bypass(host):
            yield Diagnosis("FAULT", f"NO_PROXY lets {name} bypass Reeve", f"remove {host} from it")


def _check_chains(health: Json) -> Iterator[Diagnosis]:
    yield from (Diagnosis("FAULT", fault) for fault in health["faults"])
    yield from (Diagnosis("note", note) for note in health["notes"])
    if not health["has_catalog"]:
        text = "The model catalog has not loaded, so prices are unknown"
        yield Diagnosis("note", text, "let Reeve reach models.dev, or set REEVE_CATALOG to a copy")
    proposal = proposals.Proposal({}, {})
    with suppress(click.ClickException):  # broken settings are among the faults above
        proposal = proposals.propose(read_config().chains)
    file, setup = paths.fallback_file(), "run `reeve setup`"
    empty = [tier["id"] for tier in health["tiers"] if not tier["targets"]]
    if tiers := ", ".join(tier for tier in empty if tier != "reeve/free"):
        text = f"These tiers, which Reeve's subagents use, have no models: {tiers}"
        setup_helps = any(proposals.TIER_OF_CHAIN[name] in empty for name in proposal.chains)
        fix = f'add an API key, or set "chains" and "default_chain" in {file}'
        yield Diagnosis("note", text, setup if setup_helps else fix)
    elif not health["faults"]:
        yield Diagnosis("ok", "The tiers (reeve/pro and the others) have models with API keys")
    if not health["has_fallback"]:
        fix = setup if proposal.mapping else f'set "chains" and "chain_for_model" in {file}'
        yield Diagnosis("note", "No model has another to fall back on", fix)
