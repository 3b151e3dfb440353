"""The MCP tools. Their names and parameters match those of Better-OpenCodeMCP."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from .. import VERSION
from ..config.problem import ReeveError
from ..config.task_server import AgentName, checked_model
from ..opencode.program import OpencodeError, Program, locate
from ..opencode.recent_models import last_used_model
from .pool import TaskPool
from .records import CamelCaseModel, Result, Started, TaskError, TaskRecord, TaskStatus, TaskSummary

# Clients give up on a call after 60 s, unless they get progress notifications.
_LONGEST_WAIT_SECONDS = 50
_PROGRESS_SECONDS = 2

TaskId = Annotated[str, Field(description="As the opencode tool returned it.")]
Directory = Annotated[
    str | None, Field(description="The project's absolute path. By default the server's own.")
]


class Sessions(CamelCaseModel):
    sessions: list[TaskSummary]
    total: int


class Acknowledged(CamelCaseModel):
    task_id: str
    status: TaskStatus
    message: str


class Health(CamelCaseModel):
    cli: dict[str, str | bool | None]
    config: dict[str, str | None]
    pool: dict[str, int]
    tasks: dict[str, int]


class Tools:
    """Each public method is a tool. Its docstring is the description that the client gets."""

    def __init__(self, pool: TaskPool, settings_error: str | None) -> None:
        self._pool = pool
        self._settings = pool.settings
        self._settings_error = settings_error

    async def opencode(
        self,
        task: Annotated[
            str, Field(min_length=1, max_length=100_000, description="What to do, self-contained.")
        ],
        agent: Annotated[
            AgentName | None,
            Field(description="explore searches, plan designs, build changes files."),
        ] = None,
        model: Annotated[
            str | None,
            Field(max_length=128, description="A provider/model, or a tier such as reeve/pro."),
        ] = None,
        outputGuidance: Annotated[
            str | None,
            Field(max_length=10_000, description="The form that the answer should have."),
        ] = None,
        sessionTitle: Annotated[str | None, Field(max_length=256)] = None,
        directory: Directory = None,
    ) -> Started:
        """Hand a task to the opencode coding agent. Returns at once: see opencode_result."""
        text = f"{task}\n\nForm of the answer: {outputGuidance}" if outputGuidance else task
        title = sessionTitle or " ".join(task[:200].split())[:60] or "Task"
        record = self._new_task(title, agent or self._settings.defaults.agent, model, directory)
        self._pool.start(record, text)
        return Started(task_id=record.task_id)

    async def opencode_result(
        self,
        taskId: TaskId,
        context: Context[Any, Any],
        wait: Annotated[
            bool | float, Field(description="Seconds to wait for the task to end or ask, or true.")
        ] = False,
    ) -> Result:
        """A task's answer or error, files changed, models and cost; or what it asks."""
        return await self._wait(taskId, float("inf") if wait is True else wait, context)

    async def raven_seek(
        self,
        query: Annotated[
            str, Field(min_length=1, max_length=10_000, description="The question, self-contained.")
        ],
        context: Context[Any, Any],
        directory: Directory = None,
    ) -> Result:
        """Have a cheap, read-only agent search the project, docs or web, and report with sources.

        If it is still working when this returns, call opencode_result.
        """
        record = self._new_task("raven_seek", "raven", None, directory)
        record.read_only = True
        self._pool.start(record, query)
        try:
            result = await self._wait(record.task_id, float("inf"), context)
        except asyncio.CancelledError:
            self._pool.cancel_without_waiting(record.task_id)
            raise
        if result.status == "failed":
            raise ToolError(f"{record.task_id} failed: {result.error}")
        return result

    async def opencode_sessions(
        self,
        status: Literal["active", "all"] = "active",
        limit: Annotated[int, Field(ge=1, le=1000)] = 10,
    ) -> Sessions:
        """List tasks, the latest first."""
        latest, total = self._pool.active[:limit], len(self._pool.active)
        if status == "all":
            ids = await self._pool.ids()
            latest, total = await self._pool.get_readable(ids[:limit]), len(ids)
        summaries = [TaskSummary.model_validate(record.model_dump()) for record in latest]
        return Sessions(sessions=summaries, total=total)

    async def opencode_respond(
        self, taskId: TaskId, response: Annotated[str, Field(min_length=1, max_length=50_000)]
    ) -> Acknowledged:
        """Answer a task, or give a finished one more to do. Only the user may grant permissions."""
        message = await self._pool.respond(taskId, response)
        return Acknowledged(task_id=taskId, status="working", message=message)

    async def opencode_cancel(self, taskId: TaskId) -> Acknowledged:
        """Stop a task. What it has already changed stays changed."""
        await self._pool.cancel(taskId)
        status = (await self._pool.get(taskId)).status
        return Acknowledged(task_id=taskId, status=status, message=f"The task is {status}.")

    async def opencode_health(self) -> Health:
        """Whether opencode is there, the settings in effect, and how busy the pool is."""
        settings, active = self._settings, self._pool.active
        cli: dict[str, str | bool | None]
        try:
            cli = {"available": True, "version": (await asyncio.to_thread(Program.find)).version}
        except OpencodeError as error:
            cli = {"available": False, "error": str(error)}
        queued = sum(record.queued for record in active)
        return Health(
            cli=cli,
            config={
                "primaryModel": settings.model or last_used_model(),
                "fallbackModel": settings.fallback_model,
                "defaultAgent": settings.defaults.agent,
                "error": self._settings_error,
            },
            pool={
                "running": len(active) - queued,
                "queued": queued,
                "maxConcurrent": settings.pool.max_concurrent,
            },
            tasks={"active": len(active), "total": len(await self._pool.ids())},
        )

    async def ping(self, prompt: str = "") -> str:
        """Echo a text, to test the connection."""
        return prompt or "Pong!"

    async def help(self) -> str:
        """opencode's own command-line help."""
        return await asyncio.to_thread(lambda: Program.find().help())

    def _new_task(
        self, title: str, agent: str | None, model: str | None, directory: str | None
    ) -> TaskRecord:
        locate()  # a missing opencode fails this call, rather than the task
        if self._settings_error:
            raise TaskError(f"{self._settings_error}\nFix that file and restart `reeve mcp`.")
        model = model or self._settings.model or last_used_model()
        if model is None:
            raise TaskError('No model is set. Pass "model", or run `reeve mcp --setup`.')
        folder = Path(directory).expanduser() if directory else Path.cwd()
        if not (folder.is_absolute() and folder.is_dir()):
            raise TaskError(f"directory must be the absolute path of a folder, not {folder}.")
        try:
            checked_model(model)
        except ValueError as error:
            raise TaskError(f"model {error}.") from None
        return TaskRecord.new(title, model, agent, str(folder.resolve()))

    async def _wait(self, task_id: str, seconds: float, context: Context[Any, Any]) -> Result:
        if "progress_token" not in (context.request_context.meta or {}):
            seconds = min(seconds, _LONGEST_WAIT_SECONDS)
        start = time.monotonic()
        record = await self._pool.get(task_id)
        while record.status == "working" and (left := start + seconds - time.monotonic()) > 0:
            doing = "queued" if record.queued else f"{record.agent or 'opencode'} is working"
            await context.report_progress(time.monotonic() - start, message=f"{task_id}: {doing}")
            record = await self._pool.wait(task_id, min(left, _PROGRESS_SECONDS))
        return Result.model_validate(record.model_dump())


@asynccontextmanager
async def _errors_for_client() -> AsyncIterator[None]:
    try:
        yield
    except ReeveError as error:
        raise ToolError(str(error)) from error


def server(pool: TaskPool, settings_error: str | None) -> MCPServer[None]:
    @asynccontextmanager
    async def lifespan(_: MCPServer[None]) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await pool.close()

    def add(tool: Callable[..., Awaitable[object]], name: str | None = None, **hints: Any) -> None:
        hints = {"read_only_hint": True, "open_world_hint": False} | hints
        mcp.add_tool(_errors_for_client()(tool), name, annotations=ToolAnnotations(**hints))

    mcp = MCPServer("opencode-mcp", version=VERSION, lifespan=lifespan, log_level=None)
    tools = Tools(pool, settings_error)
    for tool in (tools.opencode, tools.opencode_respond):
        add(tool, read_only_hint=False, destructive_hint=True, open_world_hint=True)
    add(tools.opencode_result)
    add(tools.opencode_sessions)
    add(tools.opencode_health)
    add(tools.ping)
    add(tools.help, name="Help")
    add(tools.raven_seek, open_world_hint=True)
    add(tools.opencode_cancel, read_only_hint=False, destructive_hint=True)
    return mcp
