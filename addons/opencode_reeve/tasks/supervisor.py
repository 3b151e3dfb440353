"""Runs a command until it ends or this process's input closes, then ends all that it started.

A process of its own, so that nothing is left behind even if `reeve mcp` is killed outright.
"""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

_LOOK_SECONDS = 0.5
_GRACE_SECONDS = 1


def keep(command: list[str]) -> None:
    top = psutil.Popen(command, stdin=subprocess.DEVNULL)
    tree: set[psutil.Process] = {top}
    ended = threading.Event()

    def await_end_of_input() -> None:
        os.read(sys.stdin.fileno(), 1)
        ended.set()

    threading.Thread(target=await_end_of_input, daemon=True).start()
    # Once the command has died, its children can no longer be found.
    while top.poll() is None:
        is_last_look = ended.wait(_LOOK_SECONDS)
        with suppress(psutil.Error):
            tree = {process for process in tree if process.is_running()} | set(
                top.children(recursive=True)
            )
        if is_last_look:
            break
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in tree:
            with suppress(psutil.Error):
                end(process)
        tree = set(psutil.wait_procs(tree, _GRACE_SECONDS)[1])


if __name__ == "__main__":
    keep(sys.argv[1:])
