"""`reeve mcp` tells the gate of its tasks, which are then children like any other."""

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
    order, children = msgspec.convert(given, _Start), gate.children
    child = await children.find(order.session) or children.add(
        order.session, None, Dispatch(order.agent or "", "", order.title)
    )
    child.task.mcp_task, child.fallback = order.task, order.fallback
    child.failure, child.tried_fallback = None, False
    children.revive(child)
    return {}


async def end(gate: Gate, given: Json) -> Json:
    order, children = msgspec.convert(given, _End), gate.children
    child = await children.find(order.session)
    if child is None:
        return {}
    task = child.task
    # A task that Reeve has stopped looks to opencode like one that has answered.
    stopped_here = task.terminal_source == "limit" or task.state == "stopped" or child.stalls
    if not stopped_here:
        task.state = "running"
    children.end(child, order.state, child.failure or order.reason, "task server")
    await close_work(child, children)
    failure = cause_of(task) if task.state in ("error", "stopped") and stopped_here else None
    return {
        "files": child.work.files,
        "models": task.models,
        "cost": task.cost_usd,
        "failure": failure,
        "tried_fallback": child.tried_fallback or task.terminal_source == "limit",
    }
