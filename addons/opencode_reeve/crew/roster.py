"""The crew as entries for opencode's config, from the Markdown files beside this one."""

import re
from pathlib import Path

from ..dialects.jsonio import Json
from ..opencode.config_files import agent_in
from ..opencode.entries import read_only_rules

FOREMAN = "foreman"
SKILLS = Path(__file__).with_name("skills")

_AGENTS = Path(__file__).with_name("agents")
# No request names its agent, so each prompt starts by doing that.
_OPENING = "You are the {} of Reeve's crew."
_OPENED_BY = re.compile(_OPENING.format(r"(\w+)"))


def member_named_in(system: str) -> str | None:
    found = _OPENED_BY.match(system)
    return found[1] if found else None


def config_entries(documents: list[Json]) -> Json:
    """For opencode's config, given the user's own."""
    agents = {}
    for path in sorted(_AGENTS.glob("*.md")):
        agent = agents[path.stem] = agent_in(path.read_text(encoding="utf-8"), path)
        agent["prompt"] = f"{_OPENING.format(path.stem)}\n{agent['prompt']}"
        if agent.pop("read_only", False):
            agent["permission"] = read_only_rules(documents)
    return {"agent": agents}
