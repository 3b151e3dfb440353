"""What is recorded of a subagent. docs/crew.md describes the fields of a task."""

import time
from typing import Literal

from msgspec import Struct, field

from ..ledger.row import Tokens

type State = Literal["running", "completed", "error", "stopped", "cancelled", "reconciled"]


def milliseconds() -> int:
    return round(time.time() * 1000)


class Task(Struct, rename="camel", kw_only=True):
    """A subagent as ledger.json and the status tool show it."""

    id: str = field(name="taskID")
    parent: str | None = field(default=None, name="parentSessionID")
    session: str | None = field(default=None, name="childSessionID")
    agent: str | None = None
    description: str | None = None
    background: bool = False
    state: State = "running"
    reason: str | None = None
    terminal_source: str | None = None
    timed_out: bool = False
    status_uncertain: bool = False
    started_at: int = field(default_factory=milliseconds)
    ended_at: int | None = None
    mcp_task: str | None = field(default=None, name="mcpTaskID")
    queued: bool = False
    repeating: str | None = None  # the tool that it calls again and again, to the same result
    models: list[str] = []
    # These two cover its own subagents too.
    tokens: Tokens = field(default_factory=lambda: Tokens(0, 0, 0, 0, 0))
    cost_usd: float | None = None


class ShellCommand(Struct, array_like=True):
    text: str
    ending: str | None
    last_line: str
    session: str


class Work(Struct):
    """What a subagent did since its last prompt. It holds command text, so no view shows it."""

    prompt_checksum: int = field(default=0, name="prompt_digest")
    files: list[str] = []
    commands: list[ShellCommand] = []
    commands_left_out: int = 0
    began_at: float | None = None  # when it left the queue
    is_reported: bool = False


class SubagentRecord(Struct):
    task: Task
    work: Work
    last_seen: float = 0
    run: str | None = None  # the opencode that it runs in, if its plugin has said
    database: str | None = None  # that opencode's
    fallback: str | None = None  # a model for when the chain has failed too
