"""opencode's built-in search tools and their arguments."""

import os
import re
from pathlib import Path, PureWindowsPath

from ..dialects import Call

# Each tool, and the argument that a permission rule is matched against.
SEARCH_TOOLS = {
    "grep": "pattern",
    "glob": "pattern",
    "webfetch": "url",
    "fetch": "url",
    "websearch": "query",
}
PROJECT_SEARCH_TOOLS = ("grep", "glob")
SHELL_TOOLS = ("bash", "shell", "powershell", "pwsh", "cmd")
CODE_TOOL = "execute"  # in v2, MCP tools are called from its JavaScript

# opencode cuts a tool's result at 50 KB or 2,000 lines. These leave room for a wrapper.
UNCUT_BYTES = 48_000
UNCUT_LINES = 1900


def subject_of(call: Call) -> str:
    return str(call.arguments.get(SEARCH_TOOLS.get(call.name.lower(), "command")) or "")


def may_lead_outside(word: str, directory: Path) -> bool:
    """Whether a word of a command, taken as a path, may be outside `directory`. Reads the disk."""
    path = word.rpartition("=")[2][:200].replace("\0", "")
    has_foreign_drive = PureWindowsPath(path).drive and os.name != "nt"
    if has_foreign_drive or re.search(r"(^|\s)(~|[$%]\w|\$\{)|\s(/|\.\.)", path):
        return True
    return not (directory / path).resolve().is_relative_to(directory.resolve())


def stays_inside(call: Call, directory: Path) -> bool:
    """Whether a grep or glob can only look at files under `directory`. Reads the disk."""
    path = call.arguments.get("path") or "."
    globs = [call.arguments.get("pattern" if call.name.lower() == "glob" else "include") or ""]
    if not all(isinstance(text, str) and not text.startswith("~") for text in (path, *globs)):
        return False
    if any(".." in glob or PureWindowsPath(glob).anchor for glob in globs):
        return False
    return (directory / path).resolve().is_relative_to(directory.resolve())
