"""The ways from a client to the provider that the benchmarks compare, each in its own process."""

import json
import ssl
import subprocess
import sys
import time
from dataclasses import dataclass

import psutil
from mitmproxy.certs import CertStore

from opencode_reeve.launch.command_gate import listen
from opencode_reeve.launch.start_arguments import READY, StartArguments
from tests.support import certificates
from tests.support.mitmdump import MITMDUMP, ROOT, Gate, bare_environment, closed_port, wait_for
from tests.support.plugin import ALLOW_ALL, report
from tests.support.wire import APIS

LITELLM = "litellm[proxy]==1.108.22"
_LITELLM_MODELS = {
    "chat": "openai",
    "responses": "openai",
    "anthropic": "anthropic",
    "gemini": "gemini",
}


@dataclass
class Way:
    name: str
    url: str
    proxy: str | None = None
    process: psutil.Process | None = None
    start_seconds: float | None = None
    plugin: "Plugin | None" = None

    @property
    def names_apis(self):
        """Whether it is no proxy, but a server with a model for each API."""
        return self.process is not None and self.proxy is None and self.plugin is None

    async def url_for(self, http, path):
        url = self.url + path
        return await self.plugin.route(http, url) if self.plugin else url

    def cpu_seconds(self):
        return sum(self.process.cpu_times()[:2]) if self.process else 0

    def megabytes(self):
        return self.process and self.process.memory_info().rss / 1e6


@dataclass
class Plugin:
    """Before each request it asks the gate for a path, as opencode's plugin does."""

    arguments: StartArguments
    report: dict

    async def route(self, http, url, **more):
        gate = f"http://127.0.0.1:{self.arguments.port}"
        asked = {"run": "bench", "gate": gate, "revision": "1", "url": url, "model": "model"}
        asked["sessions"] = [{"agent": "build", "provider": "main"}]
        key = {"authorization": f"Bearer {self.arguments.key}"}
        async with http.post(f"{gate}/reeve/route", json=asked | more, headers=key) as reply:
            path = (await reply.json()).get("path")
        return gate + path if path else await self.route(http, url, report=self.report)


class Bench:
    def __init__(self, stack, folder):
        self.folder, self._stack = folder, stack
        self._ca, server = certificates.make(folder)
        CertStore.from_store(folder / "mitmproxy", "mitmproxy", 2048)
        provider = self._start(
            [sys.executable, "-m", "tests.bench.provider", server], cwd=ROOT, stdout=subprocess.PIPE
        )
        self.url = f"https://localhost:{int(provider.stdout.readline())}"
        self.tls = ssl.create_default_context(cafile=self._ca)
        self.tls.load_verify_locations(folder / "mitmproxy" / "mitmproxy-ca-cert.pem")
        self._options = [
            "--set",
            f"ssl_verify_upstream_trusted_ca={self._ca}",
            "--set",
            "flow_detail=0",
        ]

    def bare(self):
        port = closed_port()
        command = [*MITMDUMP, "-q", "-s", ROOT / "tests" / "bench" / "bare.py", *self._options]
        command += [
            "--mode",
            f"regular@127.0.0.1:{port}",
            "--set",
            f"confdir={self.folder / 'mitmproxy'}",
        ]
        return Way(
            "bare mitmdump", self.url, f"http://127.0.0.1:{port}", *self._listening(command, port)
        )

    def reeve(self):
        """With every feature on."""
        options = [*self._options, "--set", f"reeve_catalog={self.url}/api.json"]
        self.gate = gate = Gate(self.folder, self.folder / "mitmproxy", *options)
        gate.configure(self._settings())
        self._stack.callback(gate.stop)
        gate.start()
        wait_for(lambda: list(self.folder.rglob("models-*.json")), "the catalog")
        gate.stop()  # to time a usual start, which finds the catalog on disk
        start = time.perf_counter()
        return Way(
            "Reeve",
            self.url,
            gate.start().url,
            psutil.Process(gate.process.pid),
            time.perf_counter() - start,
        )

    def command_gate(self):
        """That of `reeve run`, with the settings and the catalog that `reeve` has left."""
        env = bare_environment(self.folder) | {"SSL_CERT_FILE": str(self._ca)}
        env["REEVE_CATALOG"] = f"{self.url}/api.json"
        with listen() as listener:
            port, number, start = listener.getsockname()[1], listener.fileno(), time.perf_counter()
            arguments = StartArguments(
                "reeve run", str(self.folder / "run"), "key", port, str(number)
            )
            process = self._start(
                [sys.executable, "-m", "opencode_reeve.control.process"],
                env=env,
                stdin=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[number],
                bufsize=0,
            )
        process.stdin.write(arguments.as_line())
        assert any(READY.encode() in line for line in process.stderr)
        seconds = time.perf_counter() - start
        agents = dict.fromkeys(("build", "explore"), (ALLOW_ALL,))
        plugin = Plugin(arguments, report(self.folder, agents))
        return Way("`reeve run`", self.url, None, psutil.Process(process.pid), seconds, plugin)

    def litellm(self):
        """In an environment of its own, made on first use."""
        venv, uv = ROOT / ".tools" / "litellm", ROOT / ".tools" / "bin" / "uv"
        if not (venv / "bin" / "litellm").exists():
            subprocess.run([uv, "venv", "-q", venv], check=True)
            subprocess.run(
                [uv, "pip", "install", "-q", "-p", venv, "--compile-bytecode", LITELLM], check=True
            )
        ends = {"anthropic": "", "gemini": "/v1beta"}
        models = [
            {
                "model_name": name,
                "litellm_params": {
                    "model": f"{kind}/model",
                    "api_key": "k",
                    "api_base": self.url + ends.get(name, "/v1"),
                },
            }
            for name, kind in _LITELLM_MODELS.items()
        ]
        config, port = self.folder / "litellm.yaml", closed_port()
        config.write_text(
            json.dumps({"model_list": models, "general_settings": {"master_key": "sk-bench"}})
        )
        env = {
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "LITELLM_LOG": "ERROR",
            "SSL_CERT_FILE": str(self._ca),
        }
        command = [
            venv / "bin" / "litellm",
            "--config",
            config,
            "--host",
            "127.0.0.1",
            "--port",
            port,
        ]
        return Way(
            "LiteLLM", f"http://127.0.0.1:{port}", None, *self._listening(command, port, env)
        )

    def _settings(self):
        """`to-API/model` answers 429, and falls back on the chain `API`, which is a tier too."""
        providers = {"main": {"base_url": self.url}}
        for api in APIS:
            providers[f"to-{api.name}"] = {"base_url": f"{self.url}/down/{api.name}"}
            providers[f"up-{api.name}"] = {"base_url": f"{self.url}/up", "path": api.config_path}
        return {
            "providers": providers,
            "chains": {"c": ["main/spare"]} | {api.name: [f"up-{api.name}/model"] for api in APIS},
            "chain_for_model": {"main/*": "c"} | {f"to-{api.name}/*": api.name for api in APIS},
            "policy": {"cooldown_seconds": 0},  # so that every request meets the 429
            "limits": {
                "default": 500,
                "wall_clock_seconds": 1800,
                "session_usd": 1e6,
                "daily_usd": 1e6,
            },
        }

    def _listening(self, command, port, env=None):
        start, log = (
            time.perf_counter(),
            self._stack.enter_context((self.folder / f"{port}.log").open("wb")),
        )
        started = self._start(
            command, env=bare_environment(self.folder) | (env or {}), stdout=log, stderr=log
        )
        process = psutil.Process(started.pid)
        wait_for(
            lambda: any(it.laddr.port == port for it in process.net_connections()), command[0], 120
        )
        return process, time.perf_counter() - start

    def _start(self, command, **options):
        process = self._stack.enter_context(subprocess.Popen(list(map(str, command)), **options))
        self._stack.callback(process.terminate)
        return process
