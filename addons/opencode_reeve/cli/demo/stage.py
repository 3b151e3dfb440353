"""Starts the provider and mitmdump, with every file in a folder that is removed afterwards."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from ...dialects.jsonio import Json, dumps, loads
from . import provider

CONFIG = """\
{ "chains": { "backup": ["acme/spare"] },
  "chain_for_model": { "acme/large": "backup" }
}"""

_MITMDUMP = "from mitmproxy.tools.main import mitmdump; mitmdump()"
_WAIT_SECONDS = 60


@dataclass(frozen=True)
class Stage:
    proxy_url: str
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
        process = stack.enter_context(
            subprocess.Popen(
                _command(folder, proxy_port),
                env=_environment(folder),
                stdin=subprocess.DEVNULL,
                stdout=stack.enter_context(log.open("wb")),
                stderr=subprocess.STDOUT,
            )
        )
        stack.callback(process.terminate)
        yield Stage(_proxy_url(process, log), url, folder)


def _command(folder: Path, port: int) -> list[str]:
    package = Path(__file__).parents[2]
    installed = package / "addon" / "reeve.py"
    script = installed if installed.exists() else package.parent / "reeve.py"
    settings = {
        "confdir": folder / "mitmproxy",
        "reeve_home": folder / "home",
        "reeve_config": folder / "fallback.jsonc",
        "reeve_catalog": folder / "catalog.json",
    }
    options = [f"--set={name}={value}" for name, value in settings.items()]
    return [sys.executable, "-c", _MITMDUMP, "-s", str(script), "-p", str(port), *options]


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


def _proxy_url(process: subprocess.Popen[bytes], log: Path) -> str:
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        ended = process.poll() is not None or time.monotonic() > deadline
        output = log.read_text(encoding="utf-8", errors="replace")
        if found := re.search(r"Reeve is listening at (http://\S+:\d+)\.", output):
            return found[1]
        if ended:
            raise click.ClickException(f"mitmdump did not start:\n{output}")
        time.sleep(0.02)
