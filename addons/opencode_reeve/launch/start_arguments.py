"""What a command tells the gate that it starts, on that process's standard input.

The gate exits when its input closes, so it ends with the command even if that is killed.
"""

import base64
import json
import os
import socket
import sys
import threading
from collections.abc import Callable
from typing import NamedTuple

READY = "Reeve: the gate is up"
DOES_NOT_START = "Reeve does not start: "


class StartArguments(NamedTuple):
    command: str
    home: str
    key: str
    port: int
    listener: str = ""  # the command's socket. Without one, the gate is a proxy and binds the port
    folder: str = ""  # for such a proxy's CA

    def as_line(self) -> bytes:
        return json.dumps(self).encode() + b"\n"

    @classmethod
    def receive(cls) -> "StartArguments":
        with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as given:
            return cls(*json.loads(given.readline()))


def name_for(listener: socket.socket, process_id: int) -> str:
    """A name with which another process can take over the socket."""
    if sys.platform == "win32":
        return base64.b64encode(listener.share(process_id)).decode()
    return str(listener.fileno())


def socket_named(name: str) -> socket.socket:
    if sys.platform == "win32":
        return socket.fromshare(base64.b64decode(name))
    return socket.socket(fileno=int(name))


def when_command_ends(then: Callable[[], object]) -> None:
    """Calls `then`, in another thread, when standard input closes."""

    def wait() -> None:
        os.read(sys.stdin.fileno(), 1)
        then()

    threading.Thread(target=wait, daemon=True).start()
