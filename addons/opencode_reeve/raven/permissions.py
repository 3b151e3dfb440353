"""Whether a redirected call would have the same permissions, by the rules that opencode reports."""

from collections.abc import Callable

from ..config.model_ref import ModelRef
from ..dialects import Call
from ..opencode.permissions import Rules, allows, allows_all
from ..opencode.plugin_report import Origin
from ..opencode.search_tools import (
    PROJECT_SEARCH_TOOLS,
    SEARCH_TOOLS,
    SHELL_TOOLS,
    may_lead_outside,
    stays_inside,
    subject_of,
)
from ..opencode.subagents import SubagentTool, wider_power
from .encoding import SEEK
from .shell import parse_search

# A carried search takes a subagent two steps, and opencode takes the tools away on the last.
_STEPS_NEEDED = 3


class NotRedirectedError(Exception):
    """Says why a call stays as it is."""


def subagent_for(call: Call, origin: Origin, subagent_tool: SubagentTool) -> str:
    """The agent that can run `call` for its caller. Reads the disk, and raises in any doubt."""
    _check_runs_unasked(call, origin)
    return _subagent(origin, subagent_tool, lambda rules: _runs_unasked(call, rules, origin))


def subagent_for_questions(origin: Origin, subagent_tool: SubagentTool) -> str:
    """An agent that can search, with no more than the caller's permissions. Raises if none."""
    callers = _callers_rules(origin)

    def is_fit(rules: Rules) -> bool:
        return allows(rules, "grep", "*") and wider_power(rules, callers) is None

    return _subagent(origin, subagent_tool, is_fit)


def check_direct(call: Call, origin: Origin) -> None:
    """Raises if opencode would ask about `call` or about `raven_seek`. Reads the disk."""
    _check_runs_unasked(call, origin)
    if not allows_all(_callers_rules(origin), SEEK):
        raise NotRedirectedError(f"a permission rule asks about or denies {SEEK}")


def _subagent(origin: Origin, tool: SubagentTool, is_fit: Callable[[Rules], bool]) -> str:
    report, callers, own = origin.report, _callers_rules(origin), origin.sessions[0]
    if len(origin.sessions) > report.depth_limit:
        raise NotRedirectedError("a subagent of this session would be nested too deeply")
    why_not = ""
    for name in ("raven", "explore"):
        agent = report.agents.get(name)
        if not (agent and agent.is_subagent and (agent.steps or _STEPS_NEEDED) >= _STEPS_NEEDED):
            why_not = f"the agent {name} cannot run as a subagent"
        elif not allows(callers, tool.name, name):
            why_not = f"a permission rule asks about or denies starting {name}"
        # A session's rules bind its subagents, all of them in v2 and some in v1.
        elif not (is_fit(agent.rules) and is_fit(agent.rules + _restrictions(own.rules))):
            why_not = f"the agent {name} has other permissions than its caller"
        elif agent.model and not (
            agent.model in report.models and _is_callers(agent.model, origin)
        ):
            why_not = f"the agent {name} has a model of its own, which may bypass Reeve"
        else:
            return name
    raise NotRedirectedError(why_not)


def _is_callers(model: str, origin: Origin) -> bool:
    """Whether it is of a provider whose requests are known to reach the gate."""
    return ModelRef.parse(model).provider in ("reeve", origin.sessions[0].provider)


def _restrictions(rules: Rules) -> Rules:
    return [rule for rule in rules if rule.effect != "allow"]


def _callers_rules(origin: Origin) -> Rules:
    if (rules := origin.rules_of(origin.sessions[0])) is None:
        raise NotRedirectedError("opencode has reported no rules for this agent")
    return rules


def _runs_unasked(call: Call, rules: Rules, origin: Origin) -> bool:
    tool = call.name.lower()
    if tool in SEARCH_TOOLS:
        return allows(rules, tool, subject_of(call))
    # opencode matches its rules against each command of a line, so for a shell any rule counts.
    return allows_all(rules, origin.report.shell_action if tool in SHELL_TOOLS else call.name)


def _check_runs_unasked(call: Call, origin: Origin) -> None:
    tool, directory = call.name.lower(), origin.report.directory
    if not _runs_unasked(call, _callers_rules(origin), origin):
        raise NotRedirectedError(f"a permission rule asks about or denies {tool}")
    if tool not in (*PROJECT_SEARCH_TOOLS, *SHELL_TOOLS):
        return
    search = parse_search(subject_of(call)) if tool in SHELL_TOOLS else None
    words = (*search.words, str(call.arguments.get("workdir", "."))) if search else ()
    is_inside = search or stays_inside(call, directory)
    if not is_inside or any(may_lead_outside(word, directory) for word in words):
        raise NotRedirectedError("it may look outside the project")
