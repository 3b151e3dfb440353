"""The crew as entries for opencode's config. Each agent is a Markdown file in agents/."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..jsonio import Json
from ..opencode.entries import read_only_rules

FOREMAN, _EXECUTOR = "foreman", "executor"

# It tells a member of the crew from the user's own agent of the same name.
_OPENING = "You are the {} of Reeve's crew."
_OPENED_BY = re.compile(_OPENING.format(r"(\w+)"))


def _read(file: Path) -> tuple[dict[str, str], str]:
    """The front matter, and the text after it."""
    _, head, text = file.read_text(encoding="utf-8").split("---\n", 2)
    return dict(re.findall(r'^(\w+): "?(.*?)"?$', head, re.MULTILINE)), text


# Read now: the files are gone for a moment while Reeve is installed again.
_AGENTS = {file.stem: _read(file) for file in sorted(Path(__file__).parent.glob("agents/*.md"))}
_SKILL_FILE = Path(__file__).with_name("skills") / "reeve-review" / "SKILL.md"
_SKILL, _SKILL_TEXT = _read(_SKILL_FILE)


def member_named_in(system: str) -> str | None:
    found = _OPENED_BY.match(system)
    return found[1] if found else None


def agents(servers: Iterable[str]) -> Json:
    """`servers` are the user's MCP servers."""
    entries, read_only = dict[str, Json](), read_only_rules(servers)
    for name, (head, text) in _AGENTS.items():
        rules = {"task": "deny"} if name == _EXECUTOR else read_only
        as_subagent = {"mode": "subagent", "hidden": True, "permission": rules}
        role = {"mode": "primary"} if name == FOREMAN else as_subagent
        entries[name] = {**head, **role, "prompt": f"{_OPENING.format(name)}\n{text.strip()}"}
    return entries


def review_skill() -> Json:
    """v1 takes the folder, and v2 the rest."""
    where = {"folder": str(_SKILL_FILE.parent), "path": str(_SKILL_FILE)}
    return _SKILL | where | {"id": _SKILL["name"], "content": _SKILL_TEXT}
