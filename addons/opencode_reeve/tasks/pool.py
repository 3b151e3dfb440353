"""Runs tasks, so many at a time, from the queue to their results."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..config.jsonc import ConfigError
from ..config.task_server import TaskServerSettings
from ..jsonio import Json
from ..ledger.row import now
from ..opencode.server import Ask, Prompt, ServerError
from . import asks
from .backend import Backend, Running
from .records import ACTIVE, INTERRUPTED, TaskRecord, TaskRecords, TaskStatus, this_process

logger = logging.getLogger(__name__)

MAX_QUEUED = 500
_ASK_POLL_SECONDS = 0.3
_ABORT_SECONDS = 5
_LEDGER_STATES = {"completed": "completed", "cancelled": "cancelled", "failed": "error"}


class TaskError(Exception):
    """The request does not fit the task's state. The message is for the client."""


@dataclass
class _Live:
    record: TaskRecord
    worker: asyncio.Task[None] = field(init=False)
    running: Running | None = None
    clock: asyncio.Timeout | None = None
    ask: Ask | None = None
    answered: set[str] = field(default_factory=set)
    needs_client: asyncio.Event = field(default_factory=asyncio.Event)  # it has ended, or asks
    ending: tuple[TaskStatus, str | None] = ("failed", INTERRUPTED)  # if it is stopped from outside


class TaskPool:
    def __init__(self, settings: TaskServerSettings, home: Path) -> None:
        self.settings = settings
        self._records = TaskRecords(home)
        self._backend = Backend(home)
        self._slots = asyncio.Semaphore(settings.pool.max_concurrent)
        self._live: dict[str, _Live] = {}
        self._writer = ThreadPoolExecutor(1)  # so that a task's writes keep their order

    @property
    def active(self) -> list[TaskRecord]:
        return [live.record for live in reversed(self._live.values())]

    async def get(self, task_id: str) -> TaskRecord:
        if live := self._live.get(task_id):
            return live.record
        record = await asyncio.wrap_future(self._writer.submit(self._records.read, task_id))
        if record is None:
            raise TaskError(f'No task has the id "{task_id[:60]}". opencode_sessions lists them.')
        return record

    def start(self, record: TaskRecord, text: str) -> None:
        if record.task_id in self._live:
            raise TaskError(f"{record.task_id} is still working.")
        if len(self._live) >= MAX_QUEUED:
            raise TaskError(f"{MAX_QUEUED} tasks are open already. Wait for some to end.")
        record.owner, record.queued, record.answer, record.error = this_process(), True, None, None
        live = self._live[record.task_id] = _Live(record)
        self._set(record, "working")
        live.worker = asyncio.create_task(self._work(live, text))

    async def wait(self, task_id: str, seconds: float) -> TaskRecord:
        if live := self._live.get(task_id):
            with suppress(TimeoutError):
                await asyncio.wait_for(live.needs_client.wait(), seconds)
            return live.record
        await asyncio.sleep(min(seconds, 1))  # another server has it
        return await self.get(task_id)

    async def ids(self) -> list[str]:
        return await asyncio.wrap_future(self._writer.submit(self._records.ids))

    async def readable(self, ids: list[str]) -> list[TaskRecord]:
        found = await asyncio.gather(*map(self.get, ids), return_exceptions=True)
        return [record for record in found if isinstance(record, TaskRecord)]

    def abandon(self, task_id: str) -> None:
        if live := self._live.get(task_id):
            live.ending = ("cancelled", None)
            live.worker.cancel()

    async def respond(self, task_id: str, response: str) -> str:
        record, live = await self._own(task_id)
        if live is None:
            if not record.session_id:
                raise TaskError(f"{task_id} ended before it had a session. Start a new task.")
            self.start(record, response)
            return "The task goes on."
        if live.ask is None or live.running is None:
            raise TaskError(
                f"{task_id} is working, and asks nothing. Wait for it with opencode_result."
            )
        await self._answer(live, live.running, live.ask, response)
        return "opencode has the response."

    async def cancel(self, task_id: str) -> None:
        record, live = await self._own(task_id)
        if live is None:
            raise TaskError(f"{task_id} has already ended: it is {record.status}.")
        live.ending = ("cancelled", None)
        await _stopped(live)

    async def close(self) -> None:
        await asyncio.gather(*map(_stopped, list(self._live.values())))
        self._writer.shutdown()
        await self._backend.close()

    async def _own(self, task_id: str) -> tuple[TaskRecord, _Live | None]:
        record, live = await self.get(task_id), self._live.get(task_id)
        if live is None and record.status in ACTIVE:
            raise TaskError(f"{task_id} runs in another `reeve mcp`, whose client must do this.")
        return record, live

    async def _work(self, live: _Live, text: str) -> None:
        record, seconds = live.record, self.settings.pool.timeout_seconds
        status: TaskStatus = "failed"
        try:
            async with self._slots:
                record.queued = False
                try:
                    async with asyncio.timeout(seconds) as live.clock:
                        record.answer = await self._run(live, text)
                    status = "completed"
                except (TimeoutError, asyncio.CancelledError):
                    await _abort(live)  # before its slot goes to another
                    raise
        except TimeoutError:
            waited = "for a response" if live.ask else "of work"
            record.error = f"timed out after {seconds:g} s {waited} (pool.timeoutSeconds)"
        except asyncio.CancelledError:
            status, record.error = live.ending
        except (ServerError, ConfigError) as error:
            record.error = str(error)
        except Exception:
            logger.exception("%s failed", record.task_id)
            record.error = "a fault in Reeve; the server's log has the cause"
        await self._finish(live, status)

    async def _run(self, live: _Live, text: str) -> str:
        record, fallback = live.record, self.settings.fallback_model
        running = live.running = await self._backend.running()
        if not record.session_id:
            record.session_id = await running.server.create(
                record.directory, record.title, read_only=record.read_only
            )
        self._set(record, "working")
        prompt = Prompt(text, record.model, record.agent)
        watching = asyncio.create_task(self._watch_asks(live, running))
        try:
            return await self._prompt(live, running, prompt)
        except ServerError:
            if fallback in (None, record.model) or not await running.is_up():
                raise
            # The gate has no key for a subscription's model, and never sees one that is unknown.
            if (await self._settle(live, running, "failed")).get("tried_fallback", True):
                raise
            again = f"The last try at this failed. Go on from where it stopped.\n\n{text}"
            return await self._prompt(
                live, running, replace(prompt, text=again, model=fallback or "")
            )
        finally:
            watching.cancel()

    async def _prompt(self, live: _Live, running: Running, prompt: Prompt) -> str:
        record = live.record
        about = {
            "session": record.session_id,
            "task": record.task_id,
            "title": record.title,
            "agent": record.agent,
            "fallback": self.settings.fallback_model,
        }
        await running.tell_gate("task-start", about)
        return await running.server.run(record.directory, record.session_id, prompt)

    async def _settle(self, live: _Live, running: Running, status: TaskStatus) -> Json:
        """Close the task's entry in the child ledger, and take from it what the task did."""
        record = live.record
        # opencode's own message may quote the prompt, which the ledger never holds.
        reason = "the task failed" if status == "failed" else None
        ended = {"session": record.session_id, "state": _LEDGER_STATES[status], "reason": reason}
        known = await running.tell_gate("task-end", ended)
        record.files_changed = list(dict.fromkeys(record.files_changed + known.get("files", [])))
        record.models, record.cost_usd = known.get("models", []), known.get("cost")
        return known

    async def _finish(self, live: _Live, status: TaskStatus) -> None:
        record = live.record
        with suppress(ServerError, asyncio.CancelledError):
            known = await self._settle(live, live.running, status) if live.running else {}
            if status == "completed" and (failure := known.get("failure")):
                status, record.error = "failed", failure
        if status == "completed" and not record.answer:
            status, record.error = "failed", "it ended without an answer"
        record.queued, record.question = False, None
        self._set(record, status)
        del self._live[record.task_id]
        live.needs_client.set()

    async def _watch_asks(self, live: _Live, running: Running) -> None:
        record, server = live.record, running.server
        while True:
            await asyncio.sleep(_ASK_POLL_SECONDS)
            with suppress(ServerError):  # the task's own request reports that
                pending = [
                    ask
                    for ask in await server.asks(record.directory)
                    if ask.id not in live.answered
                ]
                own = [ask for ask in pending if await _is_under(ask.session, record, running)]
                if own and record.read_only and own[0].permission:
                    await self._answer(live, running, own[0], "reject")
                elif live.ask not in own and (own or live.ask):
                    self._show(live, next(iter(own), None))

    async def _answer(self, live: _Live, running: Running, ask: Ask, response: str) -> None:
        directory = live.record.directory
        if ask.permission:
            await running.server.decide(directory, ask, *asks.decision_in(response))
        else:
            await running.server.answer(directory, ask, asks.answers_in(response, ask.questions))
        live.answered.add(ask.id)
        if live.ask is ask and live.record.status in ACTIVE:
            self._show(live, None)

    def _show(self, live: _Live, ask: Ask | None) -> None:
        """The time allowed starts anew: a person may need it all to answer."""
        live.ask, live.record.question = ask, asks.in_words(ask) if ask else None
        self._set(live.record, "input_required" if ask else "working")
        (live.needs_client.set if ask else live.needs_client.clear)()
        with suppress(RuntimeError):  # it has just run out
            if live.clock:
                live.clock.reschedule(
                    asyncio.get_running_loop().time() + self.settings.pool.timeout_seconds
                )

    def _set(self, record: TaskRecord, status: TaskStatus) -> None:
        record.status, record.last_event_at = status, now()
        self._writer.submit(self._records.write, record.model_copy())


async def _is_under(session: str | None, record: TaskRecord, running: Running) -> bool:
    """A subagent's questions are its task's."""
    while session and session != record.session_id:
        session = await running.server.parent_of(record.directory, session)
    return session is not None


async def _abort(live: _Live) -> None:
    with suppress(ServerError, TimeoutError):
        if live.running and live.record.session_id:
            aborting = live.running.server.abort(live.record.directory, live.record.session_id)
            await asyncio.wait_for(aborting, _ABORT_SECONDS)


async def _stopped(live: _Live) -> None:
    await asyncio.sleep(0)  # a task that is cancelled before its first step cleans nothing up
    if not live.worker.cancelling():
        live.worker.cancel()
    await asyncio.wait([live.worker])
