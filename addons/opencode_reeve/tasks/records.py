"""A task as the MCP client sees it, and the file that keeps it across restarts of the server."""

import logging
import os
import re
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

import psutil
from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from ..config.files import write_private
from ..config.problem import ReeveError
from ..jsonio import dumps, loads
from ..ledger.row import now

logger = logging.getLogger(__name__)

type TaskStatus = Literal["working", "input_required", "completed", "failed", "cancelled"]

ACTIVE = ("working", "input_required")
INTERRUPTED = "interrupted: `reeve mcp` stopped during the task. Resume it with opencode_respond."
_ID = re.compile(r"task-[0-9a-f]{24}")


class TaskError(ReeveError):
    """A tool call that cannot be carried out. The message is for the MCP client."""


class CamelCaseModel(BaseModel):
    """The base of the tools' results. A subclass's name and docstring go into their schemas."""

    model_config = ConfigDict(
        alias_generator=to_camel, populate_by_name=True, serialize_by_alias=True
    )


class Started(CamelCaseModel):
    task_id: str
    session_id: str = ""
    status: TaskStatus = "working"


class TaskSummary(Started):
    title: str
    model: str
    agent: str | None = None
    created_at: str = Field(default_factory=now)
    last_event_at: str = Field(default_factory=now)
    queued: bool = False
    question: str | None = Field(default=None, description="What an input_required task asks.")


class Result(TaskSummary):
    answer: str | None = None
    error: str | None = None
    files_changed: list[str] = Field(
        default=[], description="By opencode's edit tools, not its shell."
    )
    models: list[str] = Field(default=[], description="Those that served, fallbacks included.")
    cost_usd: float | None = None


class TaskRecord(Result):
    """What is stored of a task."""

    v: int = 1
    directory: str
    read_only: bool = False
    owner: tuple[int, float] = (0, 0)  # the server's process id and start time

    @classmethod
    def new(cls, title: str, model: str, agent: str | None, directory: str) -> Self:
        task_id = f"task-{secrets.token_hex(12)}"
        return cls(task_id=task_id, title=title, model=model, agent=agent, directory=directory)


def this_process() -> tuple[int, float]:
    return os.getpid(), psutil.Process().create_time()


class TaskFiles:
    """One JSON file for each task. Every method blocks."""

    def __init__(self, home: Path) -> None:
        self._folder = home / "tasks"

    def write(self, record: TaskRecord) -> None:
        try:
            write_private(self._folder / f"{record.task_id}.json", dumps(record.model_dump()))
        except OSError as error:
            logger.error("%s cannot be saved, and will be lost on exit: %s", record.task_id, error)

    def read(self, task_id: str) -> TaskRecord | None:
        if not _ID.fullmatch(task_id):
            return None
        try:
            stored = loads((self._folder / f"{task_id}.json").read_bytes())
            record = TaskRecord.model_validate(stored)
        except (OSError, ValueError):
            return None
        if record.status in ACTIVE and not _is_alive(*record.owner):
            record.status, record.error = "failed", INTERRUPTED
            record.question, record.queued = None, False
        return record

    def ids(self) -> list[str]:
        """The most recently changed comes first."""
        files = sorted(self._folder.glob("task-*.json"), key=lambda file: -file.stat().st_mtime)
        return [file.stem for file in files]


def _is_alive(process_id: int, started: float) -> bool:
    with suppress(psutil.Error):
        process = psutil.Process(process_id)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    return False
