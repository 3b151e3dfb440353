"""Finds rows: the latest, or those of one request or session. Every call blocks."""

from pathlib import Path

from ..jsonio import Json
from ..opencode.subagents import SUBAGENT_TOOLS
from .reading import Reader

_END_OF_TIME = "9999"
_SHORTEST_PREFIX = 6


def from_the_end(ledger: Path) -> Reader[Json]:
    """A reader that starts a few hundred rows before the end."""
    return Reader(ledger, Json.__value__, _END_OF_TIME)


def rows_of(ledger: Path, name: str) -> list[Json]:
    """The rows of a request (`name` may be a prefix of its id), or of a session and subagents."""
    reader: Reader[Json] = Reader(ledger, Json.__value__)
    found = [row for row in reader.rows(name.encode(errors="replace")) if _is_of(row, name)]
    subagents = {row["session"] for row in found if row.get("parent") == name}
    # Each lookup reads the file again, so skip the subagents that started none of their own.
    parents = subagents & {row.get("session") for row in found if _starts_subagent(row)}
    for parent in parents - {name}:
        found += [row for row in rows_of(ledger, parent) if row.get("session") != parent]
    return sorted(found, key=lambda row: str(row.get("ts")))


def _starts_subagent(row: Json) -> bool:
    return bool(row.get("redirects") or SUBAGENT_TOOLS.keys() & set(row.get("tools") or ()))


def _is_of(row: Json, name: str) -> bool:
    request = str(row.get("req"))
    is_request = request == name or (len(name) >= _SHORTEST_PREFIX and request.startswith(name))
    return is_request or name in (row.get("session"), row.get("parent"))
