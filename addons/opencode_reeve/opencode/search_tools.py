"""opencode's built-in search tools: their arguments, and the text that they return."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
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

_MATCH = re.compile(r"  Line (\d+): (.*)", re.DOTALL)
_MEMBER = r"""(?:\.(\w+)|\[["']([\w-]+)["']\])"""
_MCP_CALL = re.compile(rf"\btools{_MEMBER}{_MEMBER}\s*\(")
_MCP_NAME = re.compile(r"\btools(\.\w+|\[\])+")
_STRING = re.compile(r"""(?:"(?:\\.|[^"\\\n])*+"|'(?:\\.|[^'\\\n])*+')""")
_CUT_NOTE = re.compile(
    r"(?i)output (was )?(saved to|truncated)|(lines|bytes) truncated"
    r"|^(Exited with|Killed by|Timed out before|</?shell_metadata>)|exceed(ed|ing) timeout"
)


@dataclass(frozen=True, slots=True)
class Match:
    path: str
    line: int  # 0 if the result gives none
    text: str
    is_context: bool = False  # a line near a match


@dataclass(frozen=True)
class Listing:
    """A search result taken apart. `notes` are its other lines, such as "Results truncated"."""

    matches: list[Match]
    files: list[str]
    notes: list[str]


def subject_of(call: Call) -> str:
    return str(call.arguments.get(SEARCH_TOOLS.get(call.name.lower(), "command")) or "")


def mcp_tools_in(code: str) -> list[str] | None:
    """The MCP tools that a script calls, as `server_tool`. None if it may do anything else."""
    called = ["_".join(filter(None, names)) for names in _MCP_CALL.findall(code)]
    bare = _STRING.sub("", code)
    only_those = len(called) == len(re.findall(r"\btools\b", bare)) and not re.search(
        r"\bfetch\s*\(", _MCP_NAME.sub("", bare)
    )
    return called if only_those else None


def truncation_notes(result: str) -> list[str]:
    """opencode's own lines on a result that is not whole: where the rest is, or how it ended."""
    lines = result.splitlines()
    return [line for line in dict.fromkeys(lines[:4] + lines[-6:]) if _CUT_NOTE.search(line[:400])]


def may_lead_outside(word: str, directory: Path) -> bool:
    """Whether a word of a command, taken as a path, may be outside `directory`. Reads the disk."""
    path = word.rpartition("=")[2][:200].replace("\0", "")
    if re.search(r"(^|\s)(~|[$%]\w|\$\{)|\s(/|\.\.)", path) or (
        PureWindowsPath(path).drive and os.name != "nt"
    ):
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


def read_listing(result: str) -> Listing:
    listing = Listing([], [], [])
    path = None
    for line in result.split("\n"):
        if path and (found := _MATCH.match(line)):
            listing.matches.append(Match(path, int(found[1]), found[2]))
        elif PureWindowsPath(line).root:  # absolute on any system
            path = line.removesuffix(":") if line.endswith(":") else None
            listing.files.append(path or line)
        elif line.strip():
            listing.notes.append(line)
    # The tool's own total is news only if opencode cut some of the matches off.
    with suppress(ValueError):
        listing.notes.remove(f"Found {len(listing.matches)} matches")
    return listing
