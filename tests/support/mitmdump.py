"""Real mitmdump with the real addon, in a home folder of its own."""

import json
import os
import re
import shlex
import socket
import ssl
import subprocess
import sys
import time
from functools import cached_property
from pathlib import Path

import httpx

from opencode_reeve.config.address import token_of

ROOT = Path(__file__).parents[2]
SCRIPT = ROOT / "addons" / "reeve.py"
REEVE = [sys.executable, "-m", "opencode_reeve.cli"]
MITMDUMP = [sys.executable, "-c", "from mitmproxy.tools.main import mitmdump; mitmdump()"]


def wait_for(condition, what, seconds=30):
    deadline, pause = time.monotonic() + seconds, 0.001
    while not (found := condition()):
        assert time.monotonic() < deadline, (
            f"gave up waiting for {what() if callable(what) else what}"
        )
        time.sleep(pause)
        pause = min(pause * 2, 0.02)
    return found


def closed_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def bare_environment(home):
    """Nothing of the user's: no keys, no proxy, no config."""
    kept = {k: v for k, v in os.environ.items() if k in ("PATH", "SYSTEMROOT", "TEMP", "LANG")}
    return kept | {"HOME": str(home), "USERPROFILE": str(home)}


class GateFiles:
    """What a user can see of any gate. A subclass gives the text that it has logged as `output`."""

    def __init__(self, home):
        self.home = home
        self.config_file = home / ".config" / "opencode" / "reeve" / "fallback.jsonc"
        self.raven_file = home / ".config" / "opencode" / "raven-config.json"
        self.ledger = home / ".reeve" / "gate.jsonl"
        self.config_file.parent.mkdir(parents=True, exist_ok=True)
        self._rows_before = 0

    def configure(self, settings, file=None):
        """Write a settings file. Returns whether that has changed it."""
        file, text = file or self.config_file, json.dumps(settings)
        if file.exists() and file.read_text(encoding="utf-8") == text:
            return False
        draft = file.with_suffix(".draft")
        draft.write_text(text, encoding="utf-8")
        draft.replace(file)
        return True

    def wait_for_output(self, text):
        wait_for(lambda: text in self.output, lambda: f"{text!r} in:\n{self.output}")

    def rows(self, count=0):
        """The ledger's rows, once there are at least `count`."""

        def found():
            return self._all_rows()[self._rows_before :]

        wait_for(lambda: len(found()) >= count, lambda: f"{count} rows: {found()}\n{self.output}")
        return found()

    def tasks(self, is_ready=lambda tasks: True):
        """The subagents in ledger.json, oldest first, once there are some and they are ready."""
        wait_for(
            lambda: (tasks := self._all_tasks()) and is_ready(tasks),
            lambda: f"tasks: {self._all_tasks()}\n{self.output}",
        )
        return self._all_tasks()

    def _all_rows(self):
        text = self.ledger.read_bytes() if self.ledger.is_file() else b""
        return [json.loads(line) for line in text.split(b"\n")[:-1]]

    def _all_tasks(self):
        file = self.ledger.with_name("ledger.json")
        return json.loads(file.read_bytes())["tasks"][::-1] if file.exists() else []


class Gate(GateFiles):
    """A mitmdump process. Gates that run on one home at the same time need different `log`s."""

    def __init__(self, home, confdir, *arguments, env=None, script=SCRIPT, log="mitmdump.log"):
        super().__init__(home)
        options = ["-p", "0", "--set", f"confdir={confdir}", "--set", "reeve_catalog="]
        if any(str(argument).startswith("reeve_catalog=") for argument in arguments):
            del options[-2:]
        self._command = [*MITMDUMP, "-s", str(script), *options, *map(str, arguments)]
        self._env = bare_environment(home) | {k: str(v) for k, v in (env or {}).items()}
        self._log = home / log
        self._output_before = 0
        self.process = None

    def launch(self):
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                self._command, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        self._output_before = 0
        return self

    def start(self):
        self.launch()
        wait_for(lambda: "Ledger:" in self.output or self.process.poll() is not None, "the banner")
        self.banner = self.output
        assert "Ledger:" in self.banner, self.banner
        self.url = re.search(r"listening at (http://\S+:\d+)\.", self.banner)[1]
        exports = re.findall(r"^  export (.*)", self.banner, re.MULTILINE)
        self.variables = dict(word.split("=", 1) for line in exports for word in shlex.split(line))
        self.proxy_variables = self.variables | {"OPENCODE_CONFIG_CONTENT": ""}  # no plugin
        return self

    def stop(self):
        if self.is_running:
            self.process.terminate()
            self.process.wait(20)

    @property
    def is_running(self):
        return self.process is not None and self.process.poll() is None

    @property
    def output(self):
        return self._log.read_bytes()[self._output_before :].decode(errors="replace")

    @property
    def key(self):
        return token_of(self.ledger.parent)

    def settle(self):
        """A row is written a moment after its response has gone out."""
        secret = {"authorization": f"Bearer {self.key}"}

        def is_idle():
            health = http.post(f"{self.url}/reeve/health", headers=secret).json()
            return health["open_exchanges"] == health["unwritten_rows"] == 0

        with self.client(proxy=None) as http:
            wait_for(is_idle, "the open exchanges and their rows")
        return self

    def forget(self):
        """From here on, `rows` and `output` give only what is new."""
        self.settle()
        self._rows_before = len(self._all_rows())
        self._output_before = self._log.stat().st_size

    def configure(self, settings, file=None):
        """Write a settings file, and wait until a running gate has read it."""
        marker = "the new settings are in effect"
        before = self.output.count(marker) if self.is_running else 0
        if super().configure(settings, file) and self.is_running:
            wait_for(
                lambda: self.output.count(marker) > before, lambda: f"a reload:\n{self.output}"
            )

    @cached_property
    def tls(self):
        return ssl.create_default_context(cafile=self.home / ".reeve" / "ca-bundle.pem")

    def client_options(self, library):
        """For a client of `library`, which is httpx or httpx2."""
        return {"proxy": self.url, "verify": self.tls, "trust_env": False}

    def client(self, **options):
        return httpx.Client(**self.client_options(httpx) | {"timeout": 20} | options)
