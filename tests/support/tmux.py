"""A terminal for programs that draw a screen."""

import subprocess

from .mitmdump import wait_for


class Tmux:
    def __init__(self, home, env, cwd=None):
        self._socket, self._env, self._cwd = home / "tmux", env, cwd

    def __call__(self, *words):
        return subprocess.check_output(
            ["tmux", "-S", self._socket, *words], env=self._env, cwd=self._cwd, encoding="utf-8"
        )

    def shows(self, text):
        wait_for(lambda: text in self("capture-pane", "-p"), lambda: self("capture-pane", "-p"))
