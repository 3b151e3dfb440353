"""`reeve run`."""

import os
import signal
import subprocess
from contextlib import suppress

import click
import httpx

from ..config import paths
from ..opencode.program import Program
from ..proxy.wiring import Wired, wired

_PASSED_ON = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")


def run(arguments: list[str]) -> int:
    """Returns opencode's exit status."""
    program = Program.find()
    with wired(program, paths.home()) as wiring:
        status = _wait_for(subprocess.Popen(program.command(arguments), env=wiring.env))
        click.echo(f"Reeve: {_receipt(wiring)}", err=True)
    return status if status >= 0 else 128 - status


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


def _receipt(wiring: Wired) -> str:
    try:
        reply = wiring.link.http.get("/reeve/receipt", params={"launch": wiring.launch.id})
        return str(reply.raise_for_status().json()["text"])
    except httpx.HTTPError:
        return "the gate stopped during this run; `reeve stats` has what it recorded."
