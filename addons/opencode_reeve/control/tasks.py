"""`reeve mcp` tells the gate of its tasks, which are then subagents like any other."""

from typing import Literal

import msgspec
from msgspec import Struct

from ..app.gate import Gate
from ..crew.reports import close_work
from ..crew.transitions import TASK_CANCELLED, TASK_COMPLETED, TASK_FAILED, cause_of
from ..jsonio import Json
from ..opencode.subagents import Dispatch

_TRANSITIONS = {"completed": TASK_COMPLETED, "error": TASK_FAILED, "cancelled": TASK_CANCELLED}


class _Start(Struct):
    session: str
    task: str
    agent: str | None
    title: str
    fallback: str | None


class _End(Struct):
    session: str
    state: Literal["completed", "error", "cancelled"]
    reason: str | None


async def start(gate: Gate, body: Json) -> Json:
    given, subagents = msgspec.convert(body, _Start), gate.subagents
    subagent = await subagents.find(given.session) or subagents.add(
        given.session, None, Dispatch(given.agent or "", "", given.title)
    )
    subagent.task.mcp_task, subagent.fallback = given.task, given.fallback
    subagent.failure, subagent.tried_fallback = None, False
    subagents.mark_running(subagent)
    return {}


async def end(gate: Gate, body: Json) -> Json:
    given, subagents = msgspec.convert(body, _End), gate.subagents
    subagent = await subagents.find(given.session)
    if subagent is None:
        return {}
    task = subagent.task
    # A task that Reeve has stopped looks to opencode like one that has answered.
    stopped_here = task.terminal_source == "limit" or task.state == "stopped" or subagent.stalls
    if subagent.is_running or not stopped_here:
        subagents.end(subagent, _TRANSITIONS[given.state], subagent.failure or given.reason)
    await close_work(subagent, subagents)
    failure = cause_of(task) if task.state in ("error", "stopped") and stopped_here else None
    return {
        "files": subagent.work.files,
        "models": task.models,
        "cost": task.cost_usd,
        "failure": failure,
        "tried_fallback": subagent.tried_fallback or task.terminal_source == "limit",
    }
