"""The gate that a `reeve` command starts for itself, with the API keys of the command's shell."""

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
# Long enough for Reeve to be reinstalled, and shorter than the plugin's timeout.
_RESTART_SECONDS = 20
_RESTART_PAUSE_SECONDS = 0.5
_LONGEST_LOG_BYTES = 1 << 20


class CommandGate:
    """Runs the gate as a subprocess, and restarts it if it dies. Requests wait until it is up."""

    def __init__(self, home: Path, command: str, *, as_proxy: bool = False) -> None:
        """Raises GateError."""
        self.restarts = 0
        self.failure: str | None = None  # why it will not be started again
        self.is_refused = False  # the failure is an error in the user's settings
        self._log = home / LOG_FILE
        self._listener = listen()
        port, key = self._listener.getsockname()[1], secrets.token_urlsafe(24)
        self._folder = TemporaryDirectory(prefix="reeve-") if as_proxy else None
        self._arguments = StartArguments(command, str(home), key, port)
        address = Address(f"http://127.0.0.1:{port}", key, "")
        if self._folder:
            self._listener.close()  # mitmproxy binds its own
            self._arguments = self._arguments._replace(folder=self._folder.name)
            bundle = Path(self._folder.name, BUNDLE_FILE)
            address = Address(f"http://reeve:{key}@127.0.0.1:{port}", key, str(bundle))
        self.client = GateClient(address)
        self._up_or_failed, self._closing = threading.Event(), threading.Event()
        self._spawning = threading.Lock()
        self._process = self._spawn()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)
        self._supervisor.start()

    def close(self) -> None:
        """Blocks until the gate has written its rows and exited."""
        with self._spawning:
            self._closing.set()
        _close_input(self._process)
        self._supervisor.join(_EXIT_SECONDS)
        self._process.kill()
        self._listener.close()
        if self._folder:
            self._folder.cleanup()

    def wait(self) -> GateClient:
        """Blocks until the gate is up. Raises GateError."""
        if not self._up_or_failed.wait(_START_SECONDS) or self.failure:
            raise GateError(self.failure or f"the gate did not start; see {self._log}")
        return self.client

    def if_refused(self, then: Callable[[], object]) -> None:
        """Calls `then`, in another thread, if an error in the settings stops the gate's start."""

        def wait() -> None:
            self._up_or_failed.wait()
            if self.is_refused:
                then()

        threading.Thread(target=wait, daemon=True).start()

    def _spawn(self) -> subprocess.Popen[bytes]:
        is_proxy = self._folder is not None
        module = f"{_PACKAGE}.{'proxy' if is_proxy else 'control'}.process"
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            pass_fds=() if is_proxy or os.name == "nt" else (self._listener.fileno(),),
            # Keeps Ctrl-C, which is meant for opencode, from reaching the gate.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        with suppress(OSError):  # it has died already, and its output says why
            listener = "" if is_proxy else name_for(self._listener, process.pid)
            if process.stdin:
                process.stdin.write(self._arguments._replace(listener=listener).as_line())
        return process

    def _supervise(self) -> None:
        last_up: float | None = None
        while True:
            was_up, early_output = self._log_until_exit(self._process)
            last_up = time.monotonic() if was_up else last_up
            if last_up is None or time.monotonic() - last_up > _RESTART_SECONDS:
                self._give_up(early_output, was_ever_up=last_up is not None)
                return
            self._closing.wait(0 if was_up else _RESTART_PAUSE_SECONDS)
            # If Python is missing, as during a reinstall, the next round tries again.
            with self._spawning, suppress(OSError):
                if self._closing.is_set():
                    return
                self.restarts += was_up
                self._process = self._spawn()

    def _log_until_exit(self, process: subprocess.Popen[bytes]) -> tuple[bool, str]:
        """Returns whether the gate came up, and its output until then."""
        was_up, early_output = False, b""
        while process.stdout and (output := process.stdout.read(1 << 16)):
            early_output += b"" if was_up else output
            if not was_up and READY.encode() in early_output:
                was_up = True
                self._up_or_failed.set()
            _append(self._log, output)
        process.wait()
        _close_input(process)
        return was_up, early_output.decode(errors="replace")

    def _give_up(self, early_output: str, *, was_ever_up: bool) -> None:
        cause = early_output.partition(DOES_NOT_START)[2].partition("\nError logged")[0].strip()
        last_line = early_output.strip().rpartition("\n")[2]
        self.failure = cause or f"the gate does not start ({last_line}); see {self._log}"
        self.is_refused = bool(cause) and not was_ever_up
        if not self.is_refused:
            self._listener.close()  # the plugin then sends each request straight to its provider
        self._up_or_failed.set()


def listen() -> socket.socket:
    """On a free port of loopback, or on REEVE_PORT. Raises GateError."""
    port = os.environ.get("REEVE_PORT") or "0"
    try:
        return socket.create_server(("127.0.0.1", int(port)), backlog=_BACKLOG)
    except (OSError, ValueError, OverflowError) as error:
        raise GateError(f"port {port} is not free. Change or unset REEVE_PORT.") from error


def _close_input(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError):
        if process.stdin:
            process.stdin.close()


def _append(log: Path, output: bytes) -> None:
    """Gates with the same home share the file. A gate also runs if it cannot be written."""
    with suppress(OSError):
        make_private_dir(log.parent)
        with open(log, "ab", opener=for_owner) as file:
            if file.tell() > _LONGEST_LOG_BYTES:
                file.truncate(0)
            file.write(output)
