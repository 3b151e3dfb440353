"""opencode's built-in search tools: their arguments, and the text that they return."""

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

# opencode cuts a tool's result at 50 KB or 2,000 lines. These leave room for a wrapper.
UNCUT_BYTES = 48_000
UNCUT_LINES = 1900

_MATCH = re.compile(r"  Line (\d+): (.*)", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Match:
    path: str
    line: int
    text: str


@dataclass(frozen=True)
class Listing:
    """A search result taken apart. `notes` are its other lines, such as "Results truncated"."""

    matches: list[Match]
    files: list[str]
    notes: list[str]


def subject_of(call: Call) -> str:
    return str(call.arguments.get(SEARCH_TOOLS[call.name.lower()], ""))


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
