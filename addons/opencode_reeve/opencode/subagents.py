"""opencode's subagent tool: `task` in v1, `subagent` in v2."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ..dialects import Call


@dataclass(frozen=True)
class SubagentTool:
    name: str
    agent_key: str
    list_heading: str

    def call(self, agent: str, description: str, prompt: str) -> Call:
        return Call(
            self.name, {"description": description, "prompt": prompt, self.agent_key: agent}
        )

    def listed_agents(self, tools: Mapping[str, str]) -> list[str]:
        """The agents that the tool's description offers. Hidden ones can be called too."""
        listing = tools[self.name].partition(self.list_heading)[2]
        return re.findall(r"^- ([^:\n]+):", listing, re.MULTILINE)


SUBAGENT_TOOLS = {
    tool.name: tool
    for tool in (
        SubagentTool("task", "subagent_type", "Available agent types"),
        SubagentTool("subagent", "agent", "Available subagents:"),
    )
}

# What opencode puts in place of a result that was stopped by the user, or pruned for its age.
_PLACEHOLDER = re.compile(
    r"Old tool result content cleared|Tool execution (was )?(aborted|interrupted)"
    r"|(Subagent|Task) cancelled"
)


_REPORT = re.compile(
    r"<task [^>]*>\s*<task_result>\n(?P<v1>.*)\n</task_result>\s*</task>"
    r"|<subagent [^>]*>\n(?P<v2>.*)\n</subagent>",
    re.DOTALL,
)


def report_in(result: str) -> str:
    """What the subagent said, without the tool's wrapper."""
    found = _REPORT.fullmatch(result.strip())
    return (found["v1"] or found["v2"] or "") if found else result


def offered_subagent_tool(tools: Mapping[str, str]) -> SubagentTool | None:
    return next((tool for name, tool in SUBAGENT_TOOLS.items() if name in tools), None)


def dispatch_in(call: Call | None) -> tuple[str, str] | None:
    """The agent and the prompt, if `call` starts a subagent."""
    if call is None or (tool := SUBAGENT_TOOLS.get(call.name.lower())) is None:
        return None
    agent, prompt = call.arguments.get(tool.agent_key), call.arguments.get("prompt")
    return (agent, prompt) if isinstance(agent, str) and isinstance(prompt, str) else None


def is_placeholder(result: str) -> bool:
    return _PLACEHOLDER.search(result, 0, 200) is not None


def without_file_mentions(json_text: str) -> str:
    """v1 attaches any file that a prompt names as `@path`. JSON can spell the sign another way."""
    return json_text.replace("@", "\\u0040")
