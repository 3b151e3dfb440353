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

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
_WITHOUT_SCREEN = ("run", "serve", "web", "acp")
_NOTICE_SECONDS = 0.5
_NO_GATE = "the gate does not answer, so requests go straight to their providers."


def run(arguments: list[str]) -> int:
    """Returns opencode's exit status."""
    program, home = Program.find(), paths.home()
    has_plugin = environment.loads_plugins(program, arguments)
    has_screen = sys.stdout.isatty() and not any(word in _WITHOUT_SCREEN for word in arguments)
    with ExitStack() as stack:
        link, own = users_gate(home), None
        if link:
            _say(f"using your gate at {link.url}. Its keys pay for tiers and fallbacks.")
        else:
            own = CommandGate(home, "reeve run", as_proxy=not has_plugin)
            stack.callback(own.close)
            link = own.link if has_plugin else own.wait()
        name = secrets.token_hex(8) if has_plugin else ""
        if has_plugin:
            env = environment.with_plugin(program, link, name, toasts=has_screen)
        else:
            env = environment.with_proxy(link)
            _say("with no plugin there is no crew, and providers on localhost bypass Reeve.")
        process = subprocess.Popen(program.command(arguments), env=env)
        if own:
            own.if_refused(process.terminate)
        notices = _Notices(link, name)
        if not has_screen:  # there the plugin shows them
            threading.Thread(target=notices.follow, daemon=True).start()
        status = _wait_for(process)
        if own and own.is_refused:
            raise GateError(own.failure)
        notices.end(own)
    return status if status >= 0 else 128 - status


class _Notices:
    """What the gate has to say of this run, each thing once."""

    def __init__(self, link: GateClient, run: str) -> None:
        self._link = link
        self._run = {"run": run}
        self._told: set[str] = set()
        self._ended = threading.Event()

    def follow(self) -> None:
        while not self._ended.is_set():
            try:
                self._tell(self._link.ask("notices", self._run)["notices"])
            except GateError:
                self._tell([] if self._ended.is_set() else [_NO_GATE])
            self._ended.wait(_NOTICE_SECONDS)

    def end(self, own: CommandGate | None) -> None:
        self._ended.set()
        try:
            ended = (own.wait() if own else self._link).ask("run-end", self._run)
        except GateError as error:
            self._tell([_NO_GATE, *([str(error)] if own else [])])
            return
        self._tell(ended["notices"])
        if own and own.restarts:
            _say(f"the gate died, and was started again. Since then: {ended['totals']}")
        elif self._run["run"] and not ended["greeted"]:
            _say("opencode did not load the plugin, so no request of it went through Reeve.")
        elif self._run["run"] or own:
            _say(ended["totals"])

    def _tell(self, notices: list[str]) -> None:
        for notice in notices:
            if notice not in self._told:
                self._told.add(notice)
                _say(notice)


def _wait_for(process: subprocess.Popen[bytes]) -> int:
    def pass_on(number: int, frame: object) -> None:
        # A terminal sends its Ctrl-C to opencode itself, which takes a second one as "force".
        if number != signal.SIGINT or not _is_in_foreground():
            process.send_signal(number)

    for name in _PASSED_ON:
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), pass_on)
    return process.wait()


def _is_in_foreground() -> bool:
    with suppress(OSError):
        return os.name == "nt" or os.tcgetpgrp(2) == os.getpgrp()
    return False


def _say(text: str) -> None:
    click.echo(printable(text if text.startswith("Reeve") else f"Reeve: {text}"), err=True)
