"""Single rows: the latest, or those of one request or session. All of it blocks."""

from pathlib import Path

from ..jsonio import Json
from ..opencode.subagents import SUBAGENT_TOOLS
from .reading import Reader

_END_OF_TIME = "9999"
_SHORTEST_PREFIX = 6


def from_the_end(ledger: Path) -> Reader[Json]:
    """Its first rows are the last few hundred."""
    return Reader(ledger, Json.__value__, _END_OF_TIME)


def rows_of(ledger: Path, name: str) -> list[Json]:
    """Of a request, by its id or the start of that; or of a session, with its subagents."""
    reader: Reader[Json] = Reader(ledger, Json.__value__)
    found = [row for row in reader.rows(name.encode(errors="replace")) if _is_of(row, name)]
    subagents = {row["session"] for row in found if row.get("parent") == name}
    # Only a subagent that has dispatched one can have subagents, and each costs another pass.
    parents = {
        row["session"] for row in found if row.get("session") in subagents and _dispatches(row)
    }
    for parent in parents - {name}:
        found += [row for row in rows_of(ledger, parent) if row.get("session") != parent]
    return sorted(found, key=lambda row: str(row.get("ts")))


def _dispatches(row: Json) -> bool:
    return bool(row.get("redirects") or SUBAGENT_TOOLS.keys() & set(row.get("tools") or ()))


def _is_of(row: Json, name: str) -> bool:
    request = str(row.get("req"))
    is_request = request == name or (len(name) >= _SHORTEST_PREFIX and request.startswith(name))
    return is_request or name in (row.get("session"), row.get("parent"))
