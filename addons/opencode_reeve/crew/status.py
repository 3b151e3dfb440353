"""The foreman's tool for asking after its subagents."""

from collections.abc import Container
from dataclasses import dataclass

import msgspec

from ..dialects import Call, ToolUse
from ..dialects.conversation import Tool
from ..jsonio import dumps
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
        return placeholder(
            TOOL.name, str(wants_all) if isinstance(wants_all, bool) else "", self.tools
        )


async def answer(
    use: ToolUse, key: str, detail: str, session: str, shelf: SessionState, ledger: SubagentLedger
) -> None:
    """Put the model's call back, with the status as it was when the call was new."""
    if (text := shelf.get(key)) is None:
        tasks = msgspec.to_builtins(await ledger.tasks_of(session, only_running=detail != "True"))
        shown = [
            {name: value for name, value in task.items() if value} for task in tasks[:_MOST_LISTED]
        ]
        shelf.put(key, text := dumps({"count": len(tasks), "tasks": shown}).decode())
    use.set_call(Call(TOOL.name, {"includeTerminal": detail == "True"} if detail else {}))
    use.set_result(text)
