"""opencode's subagent tool: `task` in v1, `subagent` in v2."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..dialects import Call
from .permissions import Rule, Rules, widenings

type _State = Literal["completed", "running", "error", "cancelled"]


@dataclass(frozen=True)
class SubagentTool:
    name: str
    agent_key: str  # the argument that names the agent

    def call(self, agent: str, description: str, prompt: str) -> Call:
        arguments = {"description": description, "prompt": prompt, self.agent_key: agent}
        return Call(self.name, arguments)


SUBAGENT_TOOLS = {
    "task": SubagentTool("task", "subagent_type"),
    "subagent": SubagentTool("subagent", "agent"),
}

# Actions that touch nothing outside the session.
_BOOKKEEPING = ("todowrite", "question", "plan_enter", "plan_exit", "doom_loop")

# What opencode puts in place of a result that was stopped by the user, or pruned for its age.
_PLACEHOLDER = re.compile(
    r"Old tool result content cleared|Tool execution (was )?(aborted|interrupted)"
    r"|(Subagent|Task) cancelled"
)
_WRAPPED = re.compile(
    r'<(?P<tag>task|subagent) (?:id|sessionID)="(?P<session>[^"]+)" state="(?P<state>\w+)"[^\n]*>\n'
    r"(?P<text>.*?)\n?(?:</(?P=tag)>\s*)?",
    re.DOTALL,
)
_V1_INNER = re.compile(
    r"(?:<summary>.*?</summary>\n)?<task_\w+>\n?(.*?)\n?(?:</task_\w+>)?", re.DOTALL
)
_NAMED_SUBAGENT = re.compile(r"\((?:task_id|sessionID): ([\w-]+)\)")
_STATES: dict[str, _State] = {state: state for state in ("completed", "running", "cancelled")}
_NO_TEXT = "Subagent completed without a text response."
REPORT_OPENINGS = ("<task id=", "<subagent sessionID=")


@dataclass(frozen=True)
class SubagentResult:
    """What opencode tells a parent of its subagent."""

    state: _State
    subagent: str | None  # its session
    text: str


def result_in(result: str) -> SubagentResult:
    if found := _WRAPPED.fullmatch(result):
        inner = _V1_INNER.fullmatch(found["text"]) if found["tag"] == "task" else None
        text = (inner[1] if inner else found["text"]).strip()
        state = _STATES.get(found["state"], "error")
        return SubagentResult(state, found["session"], "" if text == _NO_TEXT else text)
    named = _NAMED_SUBAGENT.search(result, 0, 300)
    subagent = named[1] if named else None
    if "working in the background" in result[:100]:
        return SubagentResult("running", subagent, result)
    return SubagentResult("cancelled" if is_placeholder(result) else "error", subagent, result)


def offered_subagent_tool(tools: Mapping[str, str]) -> SubagentTool | None:
    return next((tool for name, tool in SUBAGENT_TOOLS.items() if name in tools), None)


def wider_power(subagent: Rules, parent: Rules) -> Rule | None:
    """A restriction of the parent's that would not bind the subagent, if there is one."""
    found = (rule for rule in widenings(subagent, parent) if rule.action not in _BOOKKEEPING)
    return next(found, None)


class Dispatch(NamedTuple):
    """The arguments of a call that starts a subagent."""

    agent: str
    prompt: str
    description: str = ""
    background: bool = False


def dispatch_in(call: Call | None) -> Dispatch | None:
    if call is None or (tool := SUBAGENT_TOOLS.get(call.name.lower())) is None:
        return None
    get = call.arguments.get
    agent, prompt = get(tool.agent_key), get("prompt")
    if not (isinstance(agent, str) and isinstance(prompt, str)):
        return None
    return Dispatch(agent, prompt, str(get("description") or ""), get("background") is True)


def is_placeholder(result: str) -> bool:
    return _PLACEHOLDER.search(result, 0, 200) is not None


def without_file_mentions(json_text: str) -> str:
    """v1 attaches any file that a prompt names as `@path`. A JSON escape hides the sign."""
    return json_text.replace("@", "\\u0040")
