"""The crew as entries for opencode's config. Its prompts are the Markdown files in agents/."""

import re
from collections.abc import Iterable
from pathlib import Path

from ..jsonio import Json
from ..opencode.entries import read_only_rules

FOREMAN, _EXECUTOR = "foreman", "executor"

_FOREMANS_WORK = "Leads the crew: splits the work, dispatches it, and checks what comes back."
_SUBAGENTS = {
    "advisor": (
        "reeve/pro",
        "Tests the assumptions behind an approach, and offers a better one if there is. Read-only.",
    ),
    "critic": (
        "reeve/pro",
        "Judges a plan before work starts, and ends in PASS or REJECT. Read-only.",
    ),
    _EXECUTOR: (
        "reeve/standard",
        "Makes a change and runs its checks. The only member of the crew who writes.",
    ),
    "librarian": ("reeve/flash", "Looks up outside documentation, and cites URLs. Read-only."),
    "looker": (
        "reeve/multimodal",
        "Reads an image or PDF on disk and answers a question about it. Read-only.",
    ),
    "planner": (
        "reeve/pro",
        "Writes a plan that an executor can follow without the conversation. Read-only.",
    ),
    "reviewer": (
        "reeve/standard",
        "Finds the faults in a change. Give it the diff, as it has no shell. Read-only.",
    ),
    "scout": (
        "reeve/flash",
        "Finds where things are in this code, and cites path:line. Read-only.",
    ),
}
# It tells a member of the crew from the user's own agent of the same name.
_OPENING = "You are the {} of Reeve's crew."
_OPENED_BY = re.compile(_OPENING.format(r"(\w+)"))

# Read now: the files are gone for a moment while Reeve is installed again.
_PROMPTS = {
    path.stem: f"{_OPENING.format(path.stem)}\n{path.read_text(encoding='utf-8').strip()}"
    for path in Path(__file__).with_name("agents").glob("*.md")
}
_SKILL_FILE = Path(__file__).with_name("skills") / "reeve-review" / "SKILL.md"
_, _SKILL_HEAD, _SKILL_TEXT = _SKILL_FILE.read_text(encoding="utf-8").split("---\n", 2)


def member_named_in(system: str) -> str | None:
    found = _OPENED_BY.match(system)
    return found[1] if found else None


def agents(servers: Iterable[str]) -> Json:
    """`servers` are the user's MCP servers."""
    foreman = {"description": _FOREMANS_WORK, "mode": "primary", "prompt": _PROMPTS[FOREMAN]}
    read_only = read_only_rules(servers)
    return {FOREMAN: foreman} | {
        name: {
            "description": description,
            "mode": "subagent",
            "hidden": True,
            "model": model,
            "prompt": _PROMPTS[name],
            "permission": {"task": "deny"} if name == _EXECUTOR else read_only,
        }
        for name, (model, description) in _SUBAGENTS.items()
    }


def review_skill() -> Json:
    """v1 takes the folder, and v2 the rest."""
    head = dict(line.split(": ", 1) for line in _SKILL_HEAD.splitlines())
    where = {"folder": str(_SKILL_FILE.parent), "path": str(_SKILL_FILE)}
    return head | where | {"id": head["name"], "content": _SKILL_TEXT}
