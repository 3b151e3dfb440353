"""The one `opencode serve` that tasks run in, and the gate that its requests go through."""

import asyncio
import logging
import secrets
import socket
import sys
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import httpx

from ..config.problem import ReeveError
from ..jsonio import Json
from ..launch import environment
from ..launch.command_gate import CommandGate
from ..launch.gate_client import GateClient, GateError
from ..opencode.program import Program
from ..opencode.server import ServerApi, ServerError, V1Api, V2Api
from . import supervisor

logger = logging.getLogger(__name__)

_START_SECONDS = 60


@dataclass(frozen=True)
class Connection:
    """Clients for a running opencode server and its gate."""

    opencode: ServerApi
    gate: GateClient

    async def call_gate(self, name: str, body: Json) -> Json:
        try:
            return dict(await asyncio.to_thread(self.gate.call, name, body))
        except GateError as error:
            raise ServerError("Reeve's gate has stopped. The next task restarts it.") from error

    async def is_up(self) -> bool:
        with suppress(ServerError):
            await self.call_gate("ping", {})
            await self.opencode.ping()
            return True
        return False


class OpencodeBackend:
    """Starts opencode's server and the gate on first use, and again after a crash."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._connection: Connection | None = None
        self._resources = AsyncExitStack()
        self._starting: asyncio.Task[Connection] | None = None

    async def connect(self, directory: str) -> Connection:
        """Raises ServerError."""
        if self._starting is None or self._starting.done():
            self._starting = asyncio.create_task(self._start_unless_up())
        shared = await asyncio.shield(self._starting)  # other tasks wait for it too
        return Connection(replace(shared.opencode, directory=directory), shared.gate)

    async def close(self) -> None:
        if self._starting:
            await asyncio.gather(self._starting, return_exceptions=True)
        await self._resources.aclose()

    async def _start_unless_up(self) -> Connection:
        if self._connection is None or not await self._connection.is_up():
            self._connection = None
            await self._resources.aclose()
            try:
                self._connection = await self._start()
            except (ReeveError, OSError) as error:
                raise ServerError(str(error)) from error
        return self._connection

    async def _start(self) -> Connection:
        resources, password = self._resources, secrets.token_urlsafe(24)
        program = await asyncio.to_thread(Program.find)
        as_proxy = not environment.loads_plugins(program, [])
        gate = await asyncio.to_thread(CommandGate, self._home, "reeve mcp", as_proxy=as_proxy)
        resources.push_async_callback(asyncio.to_thread, gate.close)
        env = await asyncio.to_thread(_environment, program, gate, as_proxy)
        env["OPENCODE_SERVER_USERNAME"] = "opencode"
        env["OPENCODE_PASSWORD"] = env["OPENCODE_SERVER_PASSWORD"] = password
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]  # v1 would take its default port, which the user may need
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", supervisor.__name__, program.path),
            *("serve", "--hostname", "127.0.0.1", "--port", str(port)),
            env=env,
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
        assert process.stdin and process.stdout  # noqa: PT018 - both are pipes
        resources.push_async_callback(process.wait)
        resources.callback(process.stdin.close)  # makes the supervisor stop opencode
        await _until_listening(process.stdout)
        resources.callback(asyncio.create_task(_log_output(process.stdout)).cancel)
        http = httpx.AsyncClient(
            base_url=f"http://127.0.0.1:{port}",
            auth=("opencode", password),
            trust_env=False,
            verify=False,  # there is no TLS, and loading root certificates is slow
            limits=httpx.Limits(max_connections=None),
        )
        await resources.enter_async_context(http)
        opencode = V2Api(http) if program.is_v2 else V1Api(http)
        return Connection(opencode, await asyncio.to_thread(gate.wait))


def _environment(program: Program, gate: CommandGate, as_proxy: bool) -> dict[str, str]:
    if as_proxy:
        return environment.with_proxy(gate.wait())
    env = environment.with_plugin(program, gate.client, "mcp", crew=False, toasts=False)
    # v1 waits for npm in each task's directory. Offline, npm's retries would take over a minute.
    return env if program.is_v2 else {"npm_config_fetch_retries": "0"} | env


async def _until_listening(stdout: asyncio.StreamReader) -> None:
    output = ""
    with suppress(TimeoutError):
        async with asyncio.timeout(_START_SECONDS):
            while chunk := await stdout.read(4096):
                output += chunk.decode(errors="replace")
                if "listening on" in output:
                    return
    raise ServerError(f"opencode did not start: {output.strip()[-500:]}")


async def _log_output(stdout: asyncio.StreamReader) -> None:
    while output := await stdout.read(4096):
        logger.debug("opencode: %s", output.decode(errors="replace").rstrip())
