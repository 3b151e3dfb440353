"""Whether a call would fare the same on another route as where it was made."""

from collections.abc import Mapping
from pathlib import Path

from ..dialects import Call
from ..opencode.agents import Agents
from ..opencode.launch import Launch
from ..opencode.search_tools import (
    PROJECT_SEARCH_TOOLS,
    SEARCH_TOOLS,
    SHELL_TOOLS,
    may_lead_outside,
    stays_inside,
    subject_of,
)
from ..opencode.subagents import SubagentTool
from ..providers.registry import Registry, bypasses_proxy, host_of
from .envelopes import SEEK
from .shell import judge


class NotRedirectedError(Exception):
    """Says why a call stays as it is."""


def agents_of(directory: Path | None, launch: Launch | None) -> tuple[Agents, Path]:
    """Reads the disk, and raises ConfigError if a file is broken."""
    if directory is None:
        raise NotRedirectedError("the request does not say which project it is for")
    if not directory.is_absolute() or not directory.is_dir():
        raise NotRedirectedError("the project is not on this machine, so its config cannot be read")
    return Agents.read(directory, launch), directory


def child_for(
    call: Call,
    agents: Agents,
    system: str,
    directory: Path,
    subagent_tool: SubagentTool,
    tools: Mapping[str, str],
    registry: Registry,
) -> str:
    """The agent that can carry `call`. Reads the disk, and raises in any doubt."""
    tool, subject = call.name.lower(), subject_of(call)
    _check_runs_unasked(call, agents, system, directory)
    if agents.caller_has_own_rule(system, tool):
        raise NotRedirectedError(f"an agent that may be the caller has its own rule for {tool}")
    return startable_child(agents, system, subagent_tool, tools, registry, (tool, subject))


def startable_child(
    agents: Agents,
    system: str,
    subagent_tool: SubagentTool,
    tools: Mapping[str, str],
    registry: Registry,
    to_run: tuple[str, str] = ("grep", ""),
) -> str:
    """The agent that starts unasked, may run this tool on this subject, and passes Reeve."""
    listed = subagent_tool.listed_agents(tools)
    why_not = ""
    for name in ("raven", "explore"):
        child = agents.by_name.get(name)
        if name not in listed and not (child and child.hidden):
            why_not = f"the agent {name} is not on offer"
        elif not agents.caller_may(system, subagent_tool.name, name):
            why_not = f"a permission rule asks about or denies starting {name}"
        elif not agents.child_may(name, *to_run) or (
            to_run[0] in SHELL_TOOLS and not agents.child_may_all(name, to_run[0])
        ):
            why_not = f"the agent {name} may not run {to_run[0]} unasked"
        elif child and not all(_passes_reeve(model, registry) for model in child.models):
            why_not = f"the model of {name} may be unavailable, or bypass Reeve"
        else:
            return name
    raise NotRedirectedError(why_not)


def check_direct(call: Call, agents: Agents, system: str, directory: Path | None) -> None:
    """Raises if opencode would have asked about `call`, or would ask about `raven_seek`."""
    _check_runs_unasked(call, agents, system, directory)
    if not agents.caller_may(system, SEEK, "*"):
        raise NotRedirectedError(f"a permission rule asks about or denies {SEEK}")


def _check_runs_unasked(call: Call, agents: Agents, system: str, directory: Path | None) -> None:
    tool, subject = call.name.lower(), subject_of(call)
    # opencode matches its rules against each command of a line, so for a shell any rule counts.
    allowed = (
        agents.caller_may(system, tool, subject)
        if tool in SEARCH_TOOLS
        else agents.caller_may_all(system, tool)
    )
    if not allowed:
        raise NotRedirectedError(f"a permission rule asks about or denies {tool}")
    if tool not in (*PROJECT_SEARCH_TOOLS, *SHELL_TOOLS):
        return
    search = judge(subject) if tool in SHELL_TOOLS else None
    words = (*search.words, str(call.arguments.get("workdir", "."))) if search else ()
    if (
        directory is None
        or any(may_lead_outside(word, directory) for word in words)
        or not (search or stays_inside(call, directory))
    ):
        raise NotRedirectedError("it may look outside the project")


def _passes_reeve(ref: str, registry: Registry) -> bool:
    name, _, model_name = ref.partition("/")
    provider, model = registry.providers.get(name), registry.model(name, model_name)
    if provider is None or model is None or model.status == "deprecated":
        return False
    if not registry.keys(name).usable:
        return False
    url = registry.address(provider, model)[0] or ""
    return registry.is_model_host(host_of(url)) and not bypasses_proxy(url)
