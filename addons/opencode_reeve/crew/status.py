"""The foreman's tool that lists its subagents."""

import re
from collections.abc import Container
from dataclasses import dataclass

import msgspec

from ..dialects import Call
from ..dialects.conversation import Tool
from ..jsonio import dumps
from ..state.notes import STATUS_ANSWER
from ..state.store import SessionState
from .placeholders import placeholder
from .subagent_ledger import SubagentLedger

TOOL = Tool(
    "reeve_task_status",
    "Lists the subagents that you started and that still run or wait, with their cost.",
    {
        "type": "object",
        "properties": {
            "includeTerminal": {"type": "boolean", "description": "List ended ones too."}
        },
    },
)
_MOST_LISTED = 50


@dataclass(frozen=True)
class StatusCalls:
    """Rewrites the model's calls of the tool."""

    tools: Container[str]

    def watches(self, name: str) -> bool:
        return name == TOOL.name

    async def replacement(self, call: Call) -> Call | None:
        wants_all = call.arguments.get("includeTerminal")
        detail = str(wants_all) if isinstance(wants_all, bool) else ""
        return placeholder(TOOL.name, detail, self.tools)


async def answer(
    found: re.Match[str], session: str, state: SessionState, ledger: SubagentLedger
) -> tuple[Call, str]:
    """The call that a placeholder stood for, and the status as it was when the call was new."""
    wants_all = found["detail"] == "True"
    if (text := state.get(STATUS_ANSWER, found[0])) is None:
        tasks = msgspec.to_builtins(await ledger.tasks_of(session, only_running=not wants_all))
        shown = [{k: v for k, v in task.items() if v} for task in tasks[:_MOST_LISTED]]
        text = dumps({"count": len(tasks), "tasks": shown}).decode()
        state.put(STATUS_ANSWER, text, found[0])
    return Call(TOOL.name, {"includeTerminal": wants_all} if found["detail"] else {}), text
