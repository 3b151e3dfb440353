"""Starts the provider and mitmdump, with every file in a folder that is removed afterwards."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from ...config.address import Address
from ...jsonio import Json, dumps, loads
from ...launch.gate_client import GateClient
from . import provider

CONFIG = """\
{ "chains": { "backup": ["acme/spare"] },
  "chain_for_model": { "acme/large": "backup" }
}"""


@dataclass(frozen=True)
class Stage:
    link: GateClient
    provider_url: str
    folder: Path

    def rows(self, count: int) -> list[Json]:
        """The ledger, once its writer has caught up."""
        ledger, deadline = self.folder / "home" / "gate.jsonl", time.monotonic() + 5
        while True:
            lines = ledger.read_bytes().splitlines() if ledger.exists() else []
            if len(lines) >= count or time.monotonic() > deadline:
                return [loads(line) for line in lines]
            time.sleep(0.02)


@contextmanager
def staged(proxy_port: int, provider_port: int) -> Iterator[Stage]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="reeve-demo-"))).resolve()
        try:
            server = stack.enter_context(provider.start(provider_port))
        except OSError as error:
            raise click.ClickException(f"port {provider_port}: {error.strerror}") from error
        stack.callback(server.shutdown)
        url = f"http://127.0.0.1:{server.server_port}/v1"
        (folder / "fallback.jsonc").write_text(CONFIG, encoding="utf-8")
        (folder / "catalog.json").write_bytes(dumps(provider.catalog(url)))
        log = folder / "mitmdump.log"
        settings = {
            "confdir": folder / "mitmproxy",
            "reeve_home": folder / "home",
            "reeve_config": folder / "fallback.jsonc",
            "reeve_catalog": folder / "catalog.json",
        }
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
                said = log.read_text(encoding="utf-8", errors="replace")
                raise click.ClickException(f"mitmdump did not start:\n{said}")
            time.sleep(0.01)
        yield Stage(GateClient(address), url, folder)


def _environment(folder: Path) -> dict[str, str]:
    """None of the user's files or opencode settings."""
    own = {k: v for k, v in os.environ.items() if not k.startswith(("XDG_", "OPENCODE_"))}
    return (
        own
        | dict.fromkeys(("HOME", "USERPROFILE"), str(folder))
        | {
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path))  # packages under the real home
        }
    )
