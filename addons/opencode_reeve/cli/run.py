"""`reeve run`."""

import os
import secrets
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress

import click

from ..config import paths
from ..config.terminal import printable
from ..launch import environment
from ..launch.command_gate import CommandGate
from ..launch.gate_client import GateClient, GateError, users_gate
from ..opencode.program import Program
from .prompt import with_run_command

_FORWARDED_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
_HEADLESS_COMMANDS = ("run", "serve", "web", "acp")
_NOTICE_SECONDS = 0.5
_NO_GATE = "the gate is not responding, so requests go straight to their providers."


def run(arguments: list[str]) -> int:
    """Returns opencode's exit status."""
    arguments = with_run_command(arguments)
    program, home = Program.find(), paths.home()
    has_plugin = environment.loads_plugins(program, arguments)
    has_tui = sys.stdout.isatty() and not any(word in _HEADLESS_COMMANDS for word in arguments)
    with ExitStack() as stack:
        client, own_gate = users_gate(home), None
        if client:
            _say(f"using your gate at {client.url}. Tiers and fallbacks use its API keys.")
        else:
            own_gate = CommandGate(home, "reeve run", as_proxy=not has_plugin)
            stack.callback(own_gate.close)
            client = own_gate.client if has_plugin else own_gate.wait()
        run_id = secrets.token_hex(8) if has_plugin else ""
        if has_plugin:
            env = environment.with_plugin(program, client, run_id, toasts=has_tui)
        else:
            env = environment.with_proxy(client)
            _say("plugins are off, so there is no crew, and providers on localhost bypass Reeve.")
        process = subprocess.Popen(program.command(arguments), env=env)
        if own_gate:
            own_gate.if_refused(process.terminate)
        notices = _Notices(client, run_id)
        if not has_tui:  # in the TUI, the plugin shows them as toasts
            threading.Thread(target=notices.follow, daemon=True).start()
        status = _wait_for(process)
        notices.stop()
        if own_gate and own_gate.is_refused:
            raise GateError(own_gate.failure)
        notices.end(own_gate)
    return status if status >= 0 else 128 - status


class _Notices:
    """Prints each of the gate's notices about this run once, and the summary at the end."""

    def __init__(self, client: GateClient, run_id: str) -> None:
        self._client = client
        self._run = {"run": run_id}
        self._shown: set[str] = set()
        self._ended, self._printing = threading.Event(), threading.Lock()

    def follow(self) -> None:
        while not self._ended.is_set():
            try:
                notices = self._client.call("notices", self._run)["notices"]
            except GateError:
                notices = [_NO_GATE]
            with self._printing:
                self._show([] if self._ended.is_set() else notices)
            self._ended.wait(_NOTICE_SECONDS)

    def stop(self) -> None:
        """Python aborts if it exits while a daemon thread is printing."""
        with self._printing:
            self._ended.set()

    def end(self, own_gate: CommandGate | None) -> None:
        try:
            ended = (own_gate.wait() if own_gate else self._client).call("run-end", self._run)
        except GateError as error:
            self._show([_NO_GATE, *([str(error)] if own_gate else [])])
            return
        self._show(ended["notices"])
        if own_gate and own_gate.restarts:
            _say(f"the gate died, and was started again. Since then: {ended['totals']}")
        elif self._run["run"] and not ended["greeted"]:
            _say("opencode did not load the plugin, so its requests did not go through Reeve.")
        elif self._run["run"] or own_gate:
            _say(ended["totals"])

    def _show(self, notices: list[str]) -> None:
        for notice in notices:
            if notice not in self._shown:
                self._shown.add(notice)
                _say(notice)


def _wait_for(process: subprocess.Popen[bytes]) -> int:
    def forward(number: int, frame: object) -> None:
        # A terminal already sends Ctrl-C to opencode, which takes a second one as "force".
        if number != signal.SIGINT or not _is_in_foreground():
            process.send_signal(number)

    for name in _FORWARDED_SIGNALS:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), forward)
    return process.wait()


def _is_in_foreground() -> bool:
    with suppress(OSError):
        return os.name == "nt" or os.tcgetpgrp(2) == os.getpgrp()
    return False


def _say(text: str) -> None:
    click.echo(printable(text if text.startswith("Reeve") else f"Reeve: {text}"), err=True)
