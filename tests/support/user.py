"""Someone behind a company's proxy and its CA, who runs opencode with or without Reeve."""

import json
import subprocess
from contextlib import contextmanager

import httpx
import psutil

from . import catalog
from .mitmdump import REEVE, closed_port, wait_for
from .opencode_server import PASSWORD, Server

MODEL = "deepseek/deepseek-v4-pro"


class User:
    def __init__(self, opencode, home, project, provider, ca):
        self.opencode, self.home, self.project = opencode, home, project
        proxy = f"http://me:p%40ss@127.0.0.1:{provider.proxy_port}"
        self.env = opencode.environment(home, project) | {"HTTPS_PROXY": proxy}
        self.env |= {"NODE_EXTRA_CA_CERTS": str(ca), "REEVE_CATALOG": str(catalog.write(home))}

    def write(self, path, content):
        """`path` is under the project, unless it starts with ~/."""
        file = self.home / path[2:] if path.startswith("~/") else self.project / path
        return write_file(file, content)

    def set_chains(self, **settings):
        return self.write("~/.config/opencode/reeve/fallback.jsonc", settings)

    def start(self, *words, program=REEVE, **env):
        return subprocess.Popen(
            [*program, *words],
            env={name: value for name, value in (self.env | env).items() if value is not None},
            cwd=self.project,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def reeve(self, *words, status=0, typed="", **options):
        """A `status` of None takes any."""
        with self.start(*words, **options) as process:
            try:
                output = process.communicate(typed, timeout=120)[0]
            finally:
                process.terminate()
        assert status in (None, process.returncode), output + self.log
        return output

    def ask(self, *words, model=MODEL, **options):
        return self.reeve("run", *self.asking(*words, model=model), typed="Go.", **options)

    def ask_plainly(self, *words, model=MODEL, **options):
        """The same, with no Reeve."""
        words += ("--standalone",) * (self.opencode.version == "v2")
        plain = [self.opencode.binary]
        return self.reeve(*self.asking(*words, model=model), typed="Go.", program=plain, **options)

    def asking(self, *words, model=MODEL):
        return ["run", "--title", "t", *(["--model", model] if model else []), *words]

    @contextmanager
    def serving(self, *, with_reeve=True, **env):
        port = closed_port()
        env |= dict.fromkeys(("OPENCODE_PASSWORD", "OPENCODE_SERVER_PASSWORD"), PASSWORD)
        program = [*REEVE, "run"] if with_reeve else [self.opencode.binary]
        options = {"auth": ("opencode", PASSWORD), "trust_env": False, "timeout": 60}
        with (
            self.start("serve", "--port", str(port), program=program, **env) as command,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", **options) as http,
        ):
            try:
                assert any("listening on" in line for line in command.stdout)
                yield Server(self.opencode, http, self.env)
            finally:
                command.terminate()
                self.said = command.communicate(timeout=60)[0]

    def rows(self):
        ledger = self.home / ".reeve" / "gate.jsonl"
        text = ledger.read_bytes() if ledger.exists() else b""
        return [json.loads(line) for line in text.split(b"\n")[:-1]]

    @property
    def log(self):
        file = self.home / ".reeve" / "mitmdump.log"
        return file.read_text() if file.is_file() else ""


def write_file(file, content):
    """`content` is text, or a value to write as JSON."""
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return file


def gate_of(command):
    """The process of the gate that a running `reeve` command has started."""

    def find():
        for child in psutil.Process(command.pid).children():
            try:
                if child.cmdline()[-1:] and child.cmdline()[-1].endswith(".process"):
                    return child
            except psutil.Error:
                continue
        return None

    return wait_for(find, "the command's gate")
