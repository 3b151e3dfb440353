"""The one `opencode serve` that tasks run in, and the gate that it goes through."""

import asyncio
import logging
import secrets
import socket
import sys
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx

from ..config.jsonc import ConfigError
from ..jsonio import Json
from ..launch import environment
from ..launch.command_gate import CommandGate
from ..launch.gate_client import GateClient, GateError
from ..opencode.program import OpencodeError, Program
from ..opencode.server import V1, V2, Server, ServerError
from . import supervisor

logger = logging.getLogger(__name__)

_START_SECONDS = 60


@dataclass(frozen=True)
class Running:
    server: Server
    link: GateClient

    async def tell_gate(self, name: str, body: Json) -> Json:
        try:
            answer: Json = await asyncio.to_thread(self.link.ask, name, body)
        except GateError as error:
            raise ServerError("Reeve's gate has stopped") from error
        return answer

    async def is_up(self) -> bool:
        try:
            await self.tell_gate("ping", {})
            await self.server.ping()
        except ServerError:
            return False
        return True


class Backend:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._running: Running | None = None
        self._resources = AsyncExitStack()
        self._checking: asyncio.Task[Running] | None = None

    async def running(self) -> Running:
        """Started on first use, and again after a crash. Raises ServerError."""
        if self._checking is None or self._checking.done():
            self._checking = asyncio.create_task(self._check())
        return await asyncio.shield(self._checking)  # other tasks wait on it too

    async def close(self) -> None:
        if self._checking:
            await asyncio.gather(self._checking, return_exceptions=True)
        await self._resources.aclose()

    async def _check(self) -> Running:
        if self._running is None or not await self._running.is_up():
            self._running = None
            await self._resources.aclose()
            try:
                self._running = await self._start()
            except (OpencodeError, GateError, ConfigError, OSError) as error:
                raise ServerError(str(error)) from error
        return self._running

    async def _start(self) -> Running:
        resources, password = self._resources, secrets.token_urlsafe(24)
        program = await asyncio.to_thread(Program.find)
        has_plugin = environment.loads_plugins(program, [])
        gate = await asyncio.to_thread(
            CommandGate, self._home, "reeve mcp", as_proxy=not has_plugin
        )
        resources.push_async_callback(asyncio.to_thread, gate.close)
        env = await asyncio.to_thread(_environment, program, gate, has_plugin)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]  # v1 would take its usual one from the user
        names = {"OPENCODE_SERVER_USERNAME": "opencode"}
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", supervisor.__file__, program.path),
            *("serve", "--hostname", "127.0.0.1", "--port", str(port)),
            env=env
            | names
            | dict.fromkeys(("OPENCODE_PASSWORD", "OPENCODE_SERVER_PASSWORD"), password),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
        resources.push_async_callback(_stop, process)
        await _until_listening(process)
        resources.callback(asyncio.create_task(_log_output(process)).cancel)
        http = httpx.AsyncClient(
            base_url=f"http://127.0.0.1:{port}",
            auth=("opencode", password),
            trust_env=False,
            verify=False,  # there is no TLS, and loading the roots is slow
            limits=httpx.Limits(max_connections=None),
        )
        await resources.enter_async_context(http)
        return Running((V2 if program.is_v2 else V1)(http), await asyncio.to_thread(gate.wait))


def _environment(program: Program, gate: CommandGate, has_plugin: bool) -> dict[str, str]:
    if not has_plugin:
        return environment.with_proxy(gate.wait())
    env = environment.with_plugin(program, gate.link, "mcp", crew=False, toasts=False)
    # Each task's folder has v1 wait for npm anew. Offline, the retries would take over a minute.
    return env if program.is_v2 else {"npm_config_fetch_retries": "0"} | env


async def _until_listening(process: asyncio.subprocess.Process) -> None:
    said = b""
    try:
        async with asyncio.timeout(_START_SECONDS):
            while b"listening on" not in said and process.stdout and not process.stdout.at_eof():
                said += await process.stdout.read(4096)
    except TimeoutError:
        pass
    if b"listening on" not in said:
        raise ServerError(f"opencode did not start: {said.decode(errors='replace').strip()[-500:]}")


async def _log_output(process: asyncio.subprocess.Process) -> None:
    while process.stdout and (output := await process.stdout.read(4096)):
        logger.debug("opencode: %s", output.decode(errors="replace").rstrip())


async def _stop(process: asyncio.subprocess.Process) -> None:
    if process.stdin:
        process.stdin.close()
    await process.wait()
