"""Queues tasks, runs a limited number at a time, and collects their results."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..config.model_ref import ModelRef
from ..config.problem import ReeveError
from ..config.task_server import TaskServerSettings
from ..jsonio import Json
from ..ledger.row import now
from ..opencode.server import InputRequest, ServerApi, ServerError
from .backend import Connection, OpencodeBackend
from .input_requests import describe, send_response
from .records import ACTIVE, INTERRUPTED, TaskError, TaskFiles, TaskRecord, TaskStatus, this_process

logger = logging.getLogger(__name__)

MAX_QUEUED = 500
_INPUT_POLL_SECONDS = 0.3
_ABORT_SECONDS = 5
_LEDGER_STATES = {"completed": "completed", "cancelled": "cancelled", "failed": "error"}


@dataclass
class _OpenTask:
    """A task that is queued or running in this server."""

    record: TaskRecord
    worker: asyncio.Task[None] = field(init=False)
    connection: Connection | None = None
    timeout: asyncio.Timeout | None = None
    request: InputRequest | None = None  # the one that the client has yet to answer
    answered: set[str] = field(default_factory=set)
    needs_client: asyncio.Event = field(default_factory=asyncio.Event)  # ended, or needs input
    is_cancelled: bool = False  # by the client, as opposed to the server shutting down


class TaskPool:
    def __init__(self, settings: TaskServerSettings, home: Path) -> None:
        self.settings = settings
        self._files = TaskFiles(home)
        self._backend = OpencodeBackend(home)
        self._slots = asyncio.Semaphore(settings.pool.max_concurrent)
        self._open: dict[str, _OpenTask] = {}
        self._disk = ThreadPoolExecutor(1)  # one thread keeps a task's writes in order

    @property
    def active(self) -> list[TaskRecord]:
        return [task.record for task in reversed(self._open.values())]

    async def get(self, task_id: str) -> TaskRecord:
        if task := self._open.get(task_id):
            return task.record
        if record := await asyncio.wrap_future(self._disk.submit(self._files.read, task_id)):
            return record
        raise TaskError(f'No task has the id "{task_id[:60]}". opencode_sessions lists them.')

    def start(self, record: TaskRecord, text: str) -> None:
        if record.task_id in self._open:
            raise TaskError(f"{record.task_id} is still working. Wait for it with opencode_result.")
        if len(self._open) >= MAX_QUEUED:
            raise TaskError(f"{MAX_QUEUED} tasks are already open. Wait for some to end.")
        record.owner, record.queued, record.answer, record.error = this_process(), True, None, None
        task = self._open[record.task_id] = _OpenTask(record)
        self._save(record, "working")
        task.worker = asyncio.create_task(self._work(task, text))

    async def wait(self, task_id: str, seconds: float) -> TaskRecord:
        if task := self._open.get(task_id):
            with suppress(TimeoutError):
                await asyncio.wait_for(task.needs_client.wait(), seconds)
            return task.record
        await asyncio.sleep(min(seconds, 1))  # it runs in another server, so poll its file
        return await self.get(task_id)

    async def ids(self) -> list[str]:
        return await asyncio.wrap_future(self._disk.submit(self._files.ids))

    async def get_readable(self, ids: list[str]) -> list[TaskRecord]:
        found = await asyncio.gather(*map(self.get, ids), return_exceptions=True)
        return [record for record in found if isinstance(record, TaskRecord)]

    def cancel_without_waiting(self, task_id: str) -> None:
        if task := self._open.get(task_id):
            task.is_cancelled = True
            task.worker.cancel()

    async def respond(self, task_id: str, response: str) -> str:
        record, task = await self._get_own(task_id)
        if task is None:
            if not record.session_id:
                raise TaskError(f"{task_id} ended before it had a session. Start a new task.")
            self.start(record, response)
            return "The task continues in the same session."
        if task.request is None or task.connection is None:
            raise TaskError(f"{task_id} is working and asks nothing. Wait with opencode_result.")
        await self._answer(task, task.connection.opencode, task.request, response)
        return "The response was sent to opencode."

    async def cancel(self, task_id: str) -> None:
        record, task = await self._get_own(task_id)
        if task is None:
            raise TaskError(f"{task_id} has already ended with the status {record.status}.")
        task.is_cancelled = True
        await _stop(task)

    async def close(self) -> None:
        await asyncio.gather(*map(_stop, list(self._open.values())))
        self._disk.shutdown()
        await self._backend.close()

    async def _get_own(self, task_id: str) -> tuple[TaskRecord, _OpenTask | None]:
        record, task = await self.get(task_id), self._open.get(task_id)
        if task is None and record.status in ACTIVE:
            raise TaskError(f"{task_id} runs in another `reeve mcp`. Use that server's client.")
        return record, task

    async def _work(self, task: _OpenTask, text: str) -> None:
        record, seconds = task.record, self.settings.pool.timeout_seconds
        status: TaskStatus = "failed"
        try:
            async with self._slots:
                record.queued = False
                try:
                    async with asyncio.timeout(seconds) as task.timeout:
                        record.answer = await self._run(task, text)
                    status = "completed"
                except (TimeoutError, asyncio.CancelledError):
                    await _abort_session(task)  # before another task takes its slot
                    raise
        except TimeoutError:
            doing = "waiting for a response" if task.request else "of work"
            record.error = f"timed out after {seconds:g} s {doing} (see pool.timeoutSeconds)"
        except asyncio.CancelledError:
            status = "cancelled" if task.is_cancelled else "failed"
            record.error = None if task.is_cancelled else INTERRUPTED
        except ReeveError as error:
            record.error = str(error)
        except Exception:
            logger.exception("%s failed", record.task_id)
            record.error = "internal error in Reeve; see the log of `reeve mcp` for the cause"
        await self._finish(task, status)

    async def _run(self, task: _OpenTask, text: str) -> str:
        record, fallback = task.record, self.settings.fallback_model
        connection = task.connection = await self._backend.connect(record.directory)
        opencode = connection.opencode
        record.session_id = record.session_id or await opencode.create_session(
            record.title, read_only=record.read_only
        )
        self._save(record, "working")

        async def send(text: str, model: str) -> str:
            ids = {"session": record.session_id, "task": record.task_id}
            about = {"title": record.title, "agent": record.agent, "fallback": fallback}
            await connection.call_gate("task-start", ids | about)
            ref = ModelRef.parse(model)
            return await opencode.prompt(record.session_id, text, ref, record.agent)

        watching = asyncio.create_task(self._watch_for_input(task, opencode))
        try:
            return await send(text, record.model)
        except ServerError:
            if fallback is None or fallback == record.model or not await connection.is_up():
                raise
            # The gate cannot fall back if it has no key for the fallback model (a subscription's),
            # or if opencode rejects the requested model without sending a request.
            if (await _end_at_gate(record, connection, "failed")).get("tried_fallback", True):
                raise
            again = f"The last try at this failed. Go on from where it stopped.\n\n{text}"
            return await send(again, fallback)
        finally:
            watching.cancel()

    async def _finish(self, task: _OpenTask, status: TaskStatus) -> None:
        record = task.record
        with suppress(ServerError, asyncio.CancelledError):
            outcome = await _end_at_gate(record, task.connection, status) if task.connection else {}
            if status == "completed" and (failure := outcome.get("failure")):
                status, record.error = "failed", failure
        if status == "completed" and not record.answer:
            status, record.error = "failed", "the model ended the task without an answer"
        record.queued, record.question = False, None
        self._save(record, status)
        del self._open[record.task_id]
        task.needs_client.set()

    async def _watch_for_input(self, task: _OpenTask, opencode: ServerApi) -> None:
        while True:
            await asyncio.sleep(_INPUT_POLL_SECONDS)
            with suppress(ServerError):  # the task's own request reports the failure
                pending = [
                    request
                    for request in await opencode.input_requests()
                    if request.id not in task.answered
                    and await _belongs_to(task.record, request.session, opencode)
                ]
                if pending and task.record.read_only and pending[0].permission:
                    await self._answer(task, opencode, pending[0], "reject")
                elif task.request not in pending and (pending or task.request):
                    self._show(task, next(iter(pending), None))

    async def _answer(
        self, task: _OpenTask, opencode: ServerApi, request: InputRequest, response: str
    ) -> None:
        await send_response(opencode, request, response)
        task.answered.add(request.id)
        if task.request is request and task.record.status in ACTIVE:
            self._show(task, None)

    def _show(self, task: _OpenTask, request: InputRequest | None) -> None:
        """Also restarts the task's timeout, because a person may need all of it to answer."""
        task.request, task.record.question = request, describe(request) if request else None
        self._save(task.record, "input_required" if request else "working")
        (task.needs_client.set if request else task.needs_client.clear)()
        deadline = asyncio.get_running_loop().time() + self.settings.pool.timeout_seconds
        with suppress(RuntimeError):  # it has just expired
            if task.timeout:
                task.timeout.reschedule(deadline)

    def _save(self, record: TaskRecord, status: TaskStatus) -> None:
        record.status, record.last_event_at = status, now()
        self._disk.submit(self._files.write, record.model_copy())


async def _end_at_gate(record: TaskRecord, connection: Connection, status: TaskStatus) -> Json:
    """Closes the task's entry in the subagent ledger, and copies its files, models and cost."""
    # opencode's own error may quote the prompt, which must stay out of the ledger.
    reason = "the task failed" if status == "failed" else None
    ended = {"session": record.session_id, "state": _LEDGER_STATES[status], "reason": reason}
    outcome = await connection.call_gate("task-end", ended)
    record.files_changed = list(dict.fromkeys(record.files_changed + outcome.get("files", [])))
    record.models, record.cost_usd = outcome.get("models", []), outcome.get("cost")
    return outcome


async def _belongs_to(record: TaskRecord, session: str | None, opencode: ServerApi) -> bool:
    """Whether a session is the task's own, or one of its subagents at any depth."""
    while session and session != record.session_id:
        session = (await opencode.session_info(session)).get("parentID")
    return session is not None


async def _abort_session(task: _OpenTask) -> None:
    with suppress(ServerError, TimeoutError):
        if task.connection and (session := task.record.session_id):
            await asyncio.wait_for(task.connection.opencode.abort(session), _ABORT_SECONDS)


async def _stop(task: _OpenTask) -> None:
    await asyncio.sleep(0)  # a worker that is cancelled before its first step would not clean up
    if not task.worker.cancelling():
        task.worker.cancel()
    await asyncio.wait([task.worker])
