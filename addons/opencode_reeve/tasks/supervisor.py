"""Runs a command until it exits or standard input closes, then stops all of its descendants.

This is a separate process, so that nothing is left running even if `reeve mcp` is killed.
"""

import subprocess
import sys
import threading
from contextlib import suppress

import psutil

from ..launch.start_arguments import when_command_ends

_POLL_SECONDS = 0.5
_GRACE_SECONDS = 1


def supervise(command: list[str]) -> None:
    root = psutil.Popen(command, stdin=subprocess.DEVNULL)
    tree: set[psutil.Process] = {root}
    input_closed, is_ending = threading.Event(), False
    when_command_ends(input_closed.set)
    # Descendants cannot be found once the command has died, so they are listed while it runs.
    while root.poll() is None and not is_ending:
        is_ending = input_closed.wait(_POLL_SECONDS)
        with suppress(psutil.Error):
            tree = {*filter(psutil.Process.is_running, tree), *root.children(recursive=True)}
    for stop in (psutil.Process.terminate, psutil.Process.kill):
        for process in tree:
            with suppress(psutil.Error):
                stop(process)
        tree = set(psutil.wait_procs(tree, _GRACE_SECONDS)[1])


if __name__ == "__main__":
    supervise(sys.argv[1:])
