"""Harmless calls that opencode runs in place of those that Reeve itself answers."""

import re
import secrets
from collections.abc import Container

from ..dialects import Call, ToolUse

QUEUED = "queued"

_MARK = ".reeve-placeholder"
_UNKNOWN_TOOL = "reeve_placeholder"
_PATTERN = re.compile(rf"{re.escape(_MARK)}/(?P<name>\w+)/(?P<detail>\w*)/\w+")


def placeholder(name: str, detail: str, tools: Container[str]) -> Call:
    """Each is different, or opencode would take several for a loop."""
    pattern = f"{_MARK}/{name}/{detail}/{secrets.token_hex(6)}"
    # An unknown tool's error serves as well, but shows as one.
    return Call("glob" if "glob" in tools else _UNKNOWN_TOOL, {"pattern": pattern})


def find(uses: list[ToolUse]) -> list[tuple[ToolUse, re.Match[str]]]:
    """Each placeholder among `uses`."""
    candidates = (use for use in uses if use.name in ("glob", _UNKNOWN_TOOL))
    return [(use, match) for use in candidates if (match := _PATTERN.search(str(use.holder)))]
