"""Starts the demo's provider and mitmdump, with every file in a temporary folder."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import click

from ...config.address import Address
from ...jsonio import Json, dumps, loads
from ...launch.gate_client import GateClient
from . import provider

CONFIG = """\
{ "chains": { "backup": ["acme/spare"] },
  "chain_for_model": { "acme/large": "backup" }
}"""


class DemoGate(NamedTuple):
    client: GateClient
    provider_url: str
    folder: Path

    def rows(self, count: int) -> list[Json]:
        """The ledger, once it has this many rows. Each is written just after its response."""
        ledger, deadline = self.folder / "home" / "gate.jsonl", time.monotonic() + 5
        while True:
            lines = ledger.read_bytes().splitlines() if ledger.exists() else []
            if len(lines) >= count or time.monotonic() > deadline:
                return [loads(line) for line in lines]
            time.sleep(0.02)


@contextmanager
def started(proxy_port: int, provider_port: int) -> Iterator[DemoGate]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="reeve-demo-"))).resolve()
        try:
            server = stack.enter_context(provider.start(provider_port))
        except OSError as error:
            raise click.ClickException(f"port {provider_port}: {error.strerror}") from error
        stack.callback(server.shutdown)
        url, log = f"http://127.0.0.1:{server.server_port}/v1", folder / "mitmdump.log"
        settings = {
            "confdir": folder / "mitmproxy",
            "reeve_home": folder / "home",
            "reeve_config": folder / "fallback.jsonc",
            "reeve_catalog": folder / "catalog.json",
        }
        settings["reeve_config"].write_text(CONFIG, encoding="utf-8")
        settings["reeve_catalog"].write_bytes(dumps(provider.catalog(url)))
        options = ["-p", str(proxy_port), *(f"--set={k}={v}" for k, v in settings.items())]
        process = subprocess.Popen(
            [sys.executable, "-m", "opencode_reeve.cli", "serve", *options],
            env=_environment(folder),
            stdin=subprocess.DEVNULL,
            stdout=stack.enter_context(log.open("wb")),
            stderr=subprocess.STDOUT,
        )
        stack.enter_context(process)
        stack.callback(process.terminate)
        while (address := Address.read(folder / "home")) is None:
            if process.poll() is not None:
                output = log.read_text(encoding="utf-8", errors="replace")
                raise click.ClickException(f"mitmdump did not start:\n{output}")
            time.sleep(0.01)
        yield DemoGate(GateClient(address), url, folder)


def _environment(folder: Path) -> dict[str, str]:
    """Hides the user's files and opencode settings, but not packages under the real home."""
    env = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "OPENCODE_"))}
    packages = os.pathsep.join(filter(None, sys.path))
    return env | {"HOME": str(folder), "USERPROFILE": str(folder), "PYTHONPATH": packages}
