"""`reeve mcp` tells the gate of its tasks, which are then subagents like any other."""

from typing import Literal

import msgspec
from msgspec import Struct

from ..app.gate import Gate
from ..crew.reports import close_work
from ..crew.subagents import cause_of
from ..jsonio import Json
from ..opencode.subagents import Dispatch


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


async def start(gate: Gate, given: Json) -> Json:
    order, subagents = msgspec.convert(given, _Start), gate.subagents
    subagent = await subagents.find(order.session) or subagents.add(
        order.session, None, Dispatch(order.agent or "", "", order.title)
    )
    subagent.task.mcp_task, subagent.fallback = order.task, order.fallback
    subagent.failure, subagent.tried_fallback = None, False
    subagents.revive(subagent)
    return {}


async def end(gate: Gate, given: Json) -> Json:
    order, subagents = msgspec.convert(given, _End), gate.subagents
    subagent = await subagents.find(order.session)
    if subagent is None:
        return {}
    task = subagent.task
    # A task that Reeve has stopped looks to opencode like one that has answered.
    stopped_here = task.terminal_source == "limit" or task.state == "stopped" or subagent.stalls
    if not stopped_here:
        task.state = "running"
    subagents.end(subagent, order.state, subagent.failure or order.reason, "task server")
    await close_work(subagent, subagents)
    failure = cause_of(task) if task.state in ("error", "stopped") and stopped_here else None
    return {
        "files": subagent.work.files,
        "models": task.models,
        "cost": task.cost_usd,
        "failure": failure,
        "tried_fallback": subagent.tried_fallback or task.terminal_source == "limit",
    }
