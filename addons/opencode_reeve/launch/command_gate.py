"""The gate of one command: a process with this shell's keys, started again if it dies."""

import os
import secrets
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ..config.address import Address
from ..config.files import for_owner, make_private_dir
from ..config.variables import BUNDLE_FILE
from .gate_client import GateClient, GateError
from .start_arguments import DOES_NOT_START, READY, StartArguments, name_for

LOG_FILE = "mitmdump.log"

_PACKAGE = __name__.partition(".")[0]
_BACKLOG = 1024
_START_SECONDS = 60
_EXIT_SECONDS = 10
# Long enough for Reeve to be installed again, and shorter than the plugin's patience.
_RESTART_SECONDS = 20
_RESTART_PAUSE_SECONDS = 0.5
_LONGEST_LOG_BYTES = 1 << 20


class CommandGate:
    """It starts in the background. Until it is up, and while it starts again, requests wait."""

    def __init__(self, home: Path, command: str, *, as_proxy: bool = False) -> None:
        """Raises GateError."""
        self.restarts = 0
        self.failure: str | None = None  # why it has been given up
        self.is_refused = False  # it was given up as the user's settings are broken
        self._log = home / LOG_FILE
        self._listener = listen()
        port, key = self._listener.getsockname()[1], secrets.token_urlsafe(24)
        self._folder = TemporaryDirectory(prefix="reeve-") if as_proxy else None
        self._orders = StartArguments(command, str(home), key, port)
        address = Address(f"http://127.0.0.1:{port}", key, "")
        if self._folder:
            self._listener.close()  # mitmproxy binds its own
            self._orders = self._orders._replace(folder=self._folder.name)
            bundle = Path(self._folder.name, BUNDLE_FILE)
            address = Address(f"http://reeve:{key}@127.0.0.1:{port}", key, str(bundle))
        self.link = GateClient(address)
        self._settled, self._ending = threading.Event(), threading.Event()
        self._spawning = threading.Lock()
        self._process = self._spawn()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)
        self._supervisor.start()

    def close(self) -> None:
        """Blocks until the gate has written its rows and gone."""
        with self._spawning:
            self._ending.set()
        _close_input(self._process)
        self._supervisor.join(_EXIT_SECONDS)
        self._process.kill()
        self._listener.close()
        if self._folder:
            self._folder.cleanup()

    def wait(self) -> GateClient:
        """Until it is up. Raises GateError."""
        if not self._settled.wait(_START_SECONDS) or self.failure:
            raise GateError(self.failure or f"the gate did not start; see {self._log}")
        return self.link

    def if_refused(self, then: Callable[[], object]) -> None:
        """Has `then` called, in another thread, if broken settings keep the gate from starting."""

        def wait() -> None:
            self._settled.wait()
            if self.is_refused:
                then()

        threading.Thread(target=wait, daemon=True).start()

    def _spawn(self) -> subprocess.Popen[bytes]:
        is_proxy = self._folder is not None
        process = subprocess.Popen(
            [
                sys.executable,
                "-P",
                "-m",
                f"{_PACKAGE}.{'proxy' if is_proxy else 'control'}.process",
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            pass_fds=() if is_proxy or os.name == "nt" else (self._listener.fileno(),),
            # Ctrl-C is for opencode.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        with suppress(OSError):  # it has died already, and its output says why
            listener = "" if is_proxy else name_for(self._listener, process.pid)
            if process.stdin:
                process.stdin.write(self._orders._replace(listener=listener).as_line())
        return process

    def _supervise(self) -> None:
        last_up: float | None = None
        while True:
            was_up, said = self._follow(self._process)
            last_up = time.monotonic() if was_up else last_up
            if last_up is None or time.monotonic() - last_up > _RESTART_SECONDS:
                self._give_up(said, was_ever_up=last_up is not None)
                return
            self._ending.wait(0 if was_up else _RESTART_PAUSE_SECONDS)
            # With no Python to start, as in the midst of an install, the dead one is read again.
            with self._spawning, suppress(OSError):
                if self._ending.is_set():
                    return
                self.restarts += was_up
                self._process = self._spawn()

    def _follow(self, process: subprocess.Popen[bytes]) -> tuple[bool, str]:
        """Log its output until it ends. Returns whether it came up, and what it said before."""
        was_up, said = False, b""
        while process.stdout and (output := process.stdout.read(1 << 16)):
            said += b"" if was_up else output
            if not was_up and READY.encode() in said:
                was_up = True
                self._settled.set()
            _append(self._log, output)
        process.wait()
        _close_input(process)
        return was_up, said.decode(errors="replace")

    def _give_up(self, said: str, *, was_ever_up: bool) -> None:
        cause = said.partition(DOES_NOT_START)[2].partition("\nError logged")[0].strip()
        last_line = said.strip().rpartition("\n")[2]
        self.failure = cause or f"the gate does not start ({last_line}); see {self._log}"
        self.is_refused = bool(cause) and not was_ever_up
        if not self.is_refused:
            self._listener.close()  # the plugin then sends each request straight to its provider
        self._settled.set()


def listen() -> socket.socket:
    """On a free port of loopback, or on REEVE_PORT. Raises GateError."""
    port = os.environ.get("REEVE_PORT") or "0"
    try:
        return socket.create_server(("127.0.0.1", int(port)), backlog=_BACKLOG)
    except (OSError, ValueError, OverflowError) as error:
        raise GateError(
            f"port {port} is not free. Unset REEVE_PORT, or give it another."
        ) from error


def _close_input(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if process.stdin:
            process.stdin.close()


def _append(log: Path, output: bytes) -> None:
    """All of a home's gates share the file. A home that cannot be written stops nothing."""
    with suppress(OSError):
        make_private_dir(log.parent)
        with open(log, "ab", opener=for_owner) as file:
            if file.tell() > _LONGEST_LOG_BYTES:
                file.truncate(0)
            file.write(output)
