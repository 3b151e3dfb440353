"""Reads from the results of opencode's edit and shell tools what they did."""

import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from ..dialects import Call
from .accounts import open_database

EDIT_TOOLS = ("edit", "write", "multiedit", "patch", "apply_patch")

_EDITED = re.compile(r"Edit applied|Wrote |Edited |Created |Success")
_PATCHED_FILE = re.compile(r"^[AMD] (.+)$", re.MULTILINE)
_NOT_RUN = ('{"error":', "The user has specified a rule", "The user rejected", "Tool execution")
_EXIT = re.compile(r"\n(?:Exited with code (?P<code>-?\w+)|Killed by (?P<signal>\w+))\s*$")
_CUT_OFF = re.compile(
    r"Timed out before completion|after exceeding timeout|User aborted the command"
)


def edited_files(call: Call, result: str) -> list[str]:
    if not _EDITED.match(result):
        return []
    path = call.arguments.get("filePath") or call.arguments.get("path")
    return [str(path)] if path else _PATCHED_FILE.findall(result.partition("\n\n")[0])


def ending_of(call: Call, result: str) -> str | None:
    """How a shell command ended. None in v1, whose results leave the exit status out."""
    if result.startswith(_NOT_RUN):
        return "not run"
    if _CUT_OFF.search(result[-400:]):
        return "cut off"
    if call.arguments.get("background"):
        return "left running"
    if call.name != "shell":
        return None
    found = _EXIT.search(result[-100:])
    if found and found["signal"]:
        return f"killed by {found['signal']}"
    return f"exit {found['code'] if found else 0}"


def last_line(result: str) -> str:
    return _EXIT.sub("", result[-500:]).strip().rpartition("\n")[2]


def stored_exits(session: str, database: Path) -> list[tuple[str, int | None]]:
    """From v1's database: the commands for which `ending_of` gives None, and their statuses."""
    query = (
        "SELECT json_extract(data, '$.state.input.command'), "
        "coalesce(json_extract(data, '$.state.output'), json_extract(data, '$.state.error')), "
        "json_extract(data, '$.state.metadata.exit') FROM part "
        "WHERE session_id = ? AND json_extract(data, '$.tool') = 'bash' ORDER BY id"
    )
    with suppress(sqlite3.Error), closing(open_database(database)) as db:
        return [
            (str(command), status)
            for command, result, status in db.execute(query, (session,))
            if result is not None and ending_of(Call("bash", {}), result) is None
        ]
    return []
