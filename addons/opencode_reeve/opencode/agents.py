"""The agents and rules that opencode's config sets for one project."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from ..dialects.jsonio import Json, objects
from .caller import EXPLORE_PROMPT
from .config_files import project_documents
from .launch import Launch
from .permissions import Rules, mentions, rule_lists, verdict

# A carried search takes a child two steps, and opencode takes the tools away on the last.
_STEPS_NEEDED = 3
_BUILTIN_WITH_PROMPT = ("explore", "title", "summary", "compaction")


@dataclass
class Agent:
    name: str
    rules: list[Rules] = field(default_factory=list)
    prompts: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    runs_as_child: bool = True
    hidden: bool = False

    def wrote(self, system: str) -> bool:
        return any(system.startswith(prompt) for prompt in self.prompts)

    def may_have_written(self, system: str) -> bool:
        filled_in = any("{file:" in prompt or "{env:" in prompt for prompt in self.prompts)
        if self.name in _BUILTIN_WITH_PROMPT and not self.prompts:
            return self.name == "explore" and system.startswith(EXPLORE_PROMPT)
        return not self.prompts or filled_in or any(it[:80] in system for it in self.prompts)


class Agents:
    def __init__(self, documents: list[Json]) -> None:
        self.rules = [rules for document in documents for rules in rule_lists(document)]
        self.by_name: dict[str, Agent] = {}
        self._documents = documents
        for document in documents:
            for key in ("agent", "agents", "mode"):
                entries = document.get(key)
                for name, entry in entries.items() if isinstance(entries, dict) else ():
                    if isinstance(entry, dict):
                        self._add(name, entry)

    @classmethod
    def read(cls, directory: Path | None, launch: Launch | None = None) -> "Agents":
        """Reads the disk, and raises ConfigError if any of the files is broken."""
        return cls(project_documents(directory, launch.variables if launch else os.environ))

    def author_of(self, system: str) -> str | None:
        return next((name for name, agent in self.by_name.items() if agent.wrote(system)), None)

    def depth_limit(self, subagent_tool: str) -> int:
        """How deep subagents may nest. Only v1 reads the key at the top."""
        sections = objects([it.get("experimental") for it in self._documents])
        sections += self._documents if subagent_tool == "task" else []
        depths = (section.get("subagent_depth") for section in sections)
        return min((it for it in depths if isinstance(it, int)), default=1)

    def caller_may_all(self, system: str, action: str) -> bool:
        """Whether no rule at all restricts this action."""
        lists = self.rules + [it for agent in self._possible_callers(system) for it in agent.rules]
        return all(rule.allows for rules in lists for rule in rules if rule.covers(action))

    def caller_has_own_rule(self, system: str, action: str) -> bool:
        return any(mentions(agent.rules, action) for agent in self._possible_callers(system))

    def caller_may(self, system: str, action: str, resource: str) -> bool:
        """Whether every agent that could be the caller certainly does this unasked."""
        shared = verdict(self.rules, action, resource) is not False
        own = (verdict(agent.rules, action, resource) for agent in self._possible_callers(system))
        return shared and False not in own

    def child_may(self, name: str, action: str, resource: str) -> bool:
        child = self.by_name.get(name, Agent(name))
        said = (verdict(self.rules, action, resource), verdict(child.rules, action, resource))
        return child.runs_as_child and False not in said

    def child_may_all(self, name: str, action: str) -> bool:
        child = self.by_name.get(name, Agent(name))
        return all(rule.allows for rules in child.rules for rule in rules if rule.covers(action))

    def _possible_callers(self, system: str) -> list[Agent]:
        # No request names its agent, and those without a prompt of their own all look alike.
        return [
            agent
            for agent in self.by_name.values()
            if agent.name in ("build", "plan") or agent.may_have_written(system)
        ]

    def _add(self, name: str, entry: Json) -> None:
        agent = self.by_name.setdefault(name, Agent(name))
        agent.rules += rule_lists(entry)
        if prompt := str(entry.get("prompt") or entry.get("system") or "").strip():
            agent.prompts.append(prompt)
        if model := entry.get("model"):
            agent.models.append(str(model).partition("#")[0])
        agent.hidden |= entry.get("hidden") is True
        steps = entry.get("steps", entry.get("maxSteps"))
        if (
            entry.get("disable")
            or entry.get("disabled")
            or entry.get("mode") == "primary"
            or (isinstance(steps, int) and steps < _STEPS_NEEDED)
        ):
            agent.runs_as_child = False
