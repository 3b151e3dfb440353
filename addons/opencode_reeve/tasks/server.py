"""The tools, on the official SDK. Their names and parameters are Better-OpenCodeMCP's."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from .. import VERSION
from ..config.task_server import AgentName, checked_model
from ..opencode.program import OpencodeError, Program, locate
from ..opencode.recent_models import last_used_model
from ..opencode.server import ServerError
from .asks import ResponseError
from .pool import TaskError, TaskPool
from .records import Result, Shape, Started, TaskRecord, TaskStatus, TaskSummary, new_id

# Clients give up on a call after 60 s, unless they hear of progress.
_LONGEST_WAIT_SECONDS = 50
_PROGRESS_SECONDS = 2
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ACTS = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)

TaskId = Annotated[str, Field(description="As the opencode tool returned it.")]
Directory = Annotated[
    str | None, Field(description="The project's absolute path. By default the server's own.")
]


class Sessions(Shape):
    sessions: list[TaskSummary]
    total: int


class Acknowledged(Shape):
    task_id: str
    status: TaskStatus
    message: str


class Health(Shape):
    cli: dict[str, str | bool | None]
    config: dict[str, str | None]
    pool: dict[str, int]
    tasks: dict[str, int]


class Tools:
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
        with _as_tool_error():
            record = self._record(title, agent or self._settings.defaults.agent, model, directory)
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
        with _as_tool_error():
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
        with _as_tool_error():
            record = self._record("raven_seek", "raven", None, directory)
            record.read_only = True
            self._pool.start(record, query)
            try:
                result = await self._wait(record.task_id, float("inf"), context)
            except asyncio.CancelledError:
                self._pool.abandon(record.task_id)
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
        records, total = self._pool.active[:limit], len(self._pool.active)
        if status == "all":
            ids = await self._pool.ids()
            records, total = await self._pool.readable(ids[:limit]), len(ids)
        return Sessions(
            sessions=[TaskSummary.model_validate(record.model_dump()) for record in records],
            total=total,
        )

    async def opencode_respond(
        self, taskId: TaskId, response: Annotated[str, Field(min_length=1, max_length=50_000)]
    ) -> Acknowledged:
        """Answer a task, or give a finished one more to do. Only the user may grant permissions."""
        with _as_tool_error():
            message = await self._pool.respond(taskId, response)
        return Acknowledged(task_id=taskId, status="working", message=message)

    async def opencode_cancel(self, taskId: TaskId) -> Acknowledged:
        """Stop a task. What it has already changed stays changed."""
        with _as_tool_error():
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
        with _as_tool_error():
            return await asyncio.to_thread(lambda: Program.find().help())

    def _record(
        self, title: str, agent: str | None, model: str | None, directory: str | None
    ) -> TaskRecord:
        locate()
        if self._settings_error:
            raise TaskError(f"{self._settings_error}\nMend that file, and start the server again.")
        model = model or self._settings.model or last_used_model()
        if model is None:
            raise TaskError(
                'No model is chosen. Pass "model", or set one with `reeve mcp --setup`.'
            )
        folder = Path(directory).expanduser() if directory else Path.cwd()
        if not (folder.is_absolute() and folder.is_dir()):
            raise TaskError(
                f"directory must be the absolute path of a folder, and {folder} is not."
            )
        try:
            checked_model(model)
        except ValueError as error:
            raise TaskError(f"model {error}.") from error
        return TaskRecord(
            task_id=new_id(), title=title, model=model, agent=agent, directory=str(folder.resolve())
        )

    async def _wait(self, task_id: str, seconds: float, context: Context[Any, Any]) -> Result:
        hears_progress = "progress_token" in (context.request_context.meta or {})
        seconds, start = (
            seconds if hears_progress else min(seconds, _LONGEST_WAIT_SECONDS),
            time.monotonic(),
        )
        record = await self._pool.get(task_id)
        while record.status == "working" and (left := start + seconds - time.monotonic()) > 0:
            doing = "queued" if record.queued else f"{record.agent or 'opencode'} is working"
            await context.report_progress(time.monotonic() - start, message=f"{task_id}: {doing}")
            record = await self._pool.wait(task_id, min(left, _PROGRESS_SECONDS))
        return Result.model_validate(record.model_dump())


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except (TaskError, ResponseError, ServerError, OpencodeError) as error:
        raise ToolError(str(error)) from error


def server(pool: TaskPool, settings_error: str | None) -> MCPServer[None]:
    @asynccontextmanager
    async def lifespan(_: MCPServer[None]) -> AsyncIterator[None]:
        try:
            yield
        finally:
            await pool.close()

    made, tools = (
        MCPServer("opencode-mcp", version=VERSION, lifespan=lifespan, log_level=None),
        Tools(pool, settings_error),
    )
    for acting in (tools.opencode, tools.opencode_respond):
        made.add_tool(acting, annotations=_ACTS)
    for reading in (
        tools.opencode_result,
        tools.opencode_sessions,
        tools.opencode_health,
        tools.ping,
    ):
        made.add_tool(reading, annotations=_READS)
    made.add_tool(tools.help, name="Help", annotations=_READS)
    made.add_tool(
        tools.raven_seek, annotations=ToolAnnotations(read_only_hint=True, open_world_hint=True)
    )
    made.add_tool(
        tools.opencode_cancel,
        annotations=ToolAnnotations(
            read_only_hint=False, destructive_hint=True, open_world_hint=False
        ),
    )
    return made
