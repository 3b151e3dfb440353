"""Someone behind a company's proxy and its CA, who runs opencode with or without Reeve."""

import json
import subprocess
from contextlib import contextmanager

import httpx
import psutil

from . import catalog
from .mitmdump import REEVE, closed_port, wait_for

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
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return file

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
        env |= dict.fromkeys(("OPENCODE_PASSWORD", "OPENCODE_SERVER_PASSWORD"), "pw")
        program = [*REEVE, "run"] if with_reeve else [self.opencode.binary]
        options = {"auth": ("opencode", "pw"), "trust_env": False, "timeout": 60}
        with (
            self.start("serve", "--port", str(port), program=program, **env) as self.command,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", **options) as http,
        ):
            try:
                assert any("listening on" in line for line in self.command.stdout)
                yield Server(self, http)
            finally:
                self.command.terminate()
                self.said = self.command.communicate(timeout=60)[0]

    def rows(self):
        ledger = self.home / ".reeve" / "gate.jsonl"
        return list(map(json.loads, ledger.read_text().splitlines())) if ledger.exists() else []

    def routes(self):
        return [it["route"] for row in self.rows() for it in row["redirects"]]

    @property
    def log(self):
        file = self.home / ".reeve" / "mitmdump.log"
        return file.read_text() if file.is_file() else ""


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


class Server:
    """`opencode serve`, of either version."""

    def __init__(self, user, http):
        self._user, self._http = user, http
        self._is_v1 = user.opencode.version == "v1"

    def session(self, directory=None, asking=None):
        directory = str(directory or self._user.project)
        if self._is_v1:
            rules = [{"permission": asking, "pattern": "*", "action": "ask"}] * bool(asking)
            body = {"title": "t", "permission": rules}
            return directory, self._post("/session", body, directory)["id"]
        rules = [{"action": asking, "resource": "*", "effect": "ask"}] * bool(asking)
        body = {"title": "t", "location": {"directory": directory}, "permissions": rules}
        return directory, self._post("/api/session", body)["data"]["id"]

    def prompt(self, session):
        """Returns at once."""
        (directory, name), (provider, model) = session, MODEL.split("/")
        if self._is_v1:
            body = {"model": {"providerID": provider, "modelID": model}}
            body["parts"] = [{"type": "text", "text": "Go."}]
            self._post(f"/session/{name}/prompt_async", body, directory)
        else:
            self._post(
                f"/api/session/{name}/model", {"model": {"providerID": provider, "id": model}}
            )
            self._post(f"/api/session/{name}/prompt", {"text": "Go."})

    def asks_after(self, session):
        """What opencode asks the user's leave for, after a prompt."""
        path, place = ("/event", {"directory": session[0]}) if self._is_v1 else ("/api/event", {})
        with self._http.stream("GET", path, params=place) as events:
            self.prompt(session)
            line = next(it for it in events.iter_lines() if '"permission.asked"' in it)
        event = json.loads(line.removeprefix("data:"))
        if self._is_v1:
            return event["properties"]["permission"], event["properties"]["patterns"]
        return event["data"]["action"], event["data"]["resources"]

    def _post(self, path, body, directory=None):
        reply = self._http.post(
            path, json=body, params={"directory": directory} if directory else {}
        )
        return reply.raise_for_status().json() if reply.content else None
