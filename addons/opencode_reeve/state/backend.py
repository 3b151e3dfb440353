"""The interface to shared state. One instance serves one gate, on one thread, and may block.

Each method is atomic across gates.
"""

from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from ..jsonio import Json
from .subagents import SubagentRecord, Task

DAY_SECONDS = 86_400
# A session that is resumed after this long shows its model the raw results again.
KEEP_DAYS = 90

type Owner = Literal["this gate", "another gate", "nobody"]


class OpenRequest(Struct):
    """A request in flight, for the panel."""

    req: str
    ts: str
    asked: str
    agent: str | None
    trying: str | None


class GateInfo(Struct):
    id: str
    command: str
    pid: int
    started: float
    directory: str
    requests: list[OpenRequest] = []


class Cooldown(NamedTuple):
    until: float
    reason: str
    what: str = ""  # in words, with no key in them
    failures: int = 0  # in a row, for a model of the free pool


class Balance(NamedTuple):
    """Of one budget, in dollars."""

    spent: float
    reserved: float  # for requests that are under way


class SlotClaim(NamedTuple):
    """A subagent that holds, or waits for, one of the `size` slots of a pool."""

    subagent: str
    pool: str
    size: int
    is_held: bool  # else it waits


class StoredSubagent(NamedTuple):
    record: SubagentRecord
    # The gate that saved it last. A running subagent whose gate has died belongs to nobody.
    owner: Owner


class Changes(NamedTuple):
    """What other gates have written."""

    notes: list[tuple[str, str, Any]]  # session, key and value, of those that others have written
    subagents: list[StoredSubagent]  # that others have saved or left behind
    cooldowns: dict[str, Cooldown]
    has_other_gates: bool
    created: float  # spend before this time was not counted here


class Backend(Protocol):
    def changes(self) -> Changes | None:
        """What other gates have changed since the last call, if anything."""

    # Gates

    def publish(self, requests: list[OpenRequest]) -> None:
        """Show this gate's open requests to the others."""

    def gates(self) -> list[GateInfo]:
        """The live ones, oldest first."""

    def remove_dead_gates(self) -> bool:
        """Free their slots and reservations, and orphan their subagents. True if any had died."""

    # Notes

    def notes(self, session: str) -> Json: ...

    def put_note(self, session: str, key: str, value: bytes, days: float, now: float) -> None:
        """`value` is JSON. The note goes once its session has been unused for `days`."""

    def mark_used(self, session: str, now: float) -> None: ...

    def expire(self, now: float) -> None:
        """Delete the notes, accounts and cooldowns whose time is up."""

    # Cooldowns

    def put_cooldown(self, scope: str, cooldown: Cooldown | None) -> None:
        """A cooldown never shortens another. None clears it."""

    # Budgets

    def balances(self, accounts: list[str]) -> dict[str, Balance]: ...

    def reserve(self, name: str, usd: float, limits: dict[str, float]) -> bool:
        """Reserve in every account, if each one's spend and reservations are under its limit."""

    def release(self, name: str) -> None: ...

    def spend(self, accounts: list[str], usd: float, now: float) -> None: ...

    # Subagents

    def claim_slots(self, claims: list[SlotClaim]) -> list[str]:
        """Replace this gate's claims, and tell which of the waiting ones now hold a slot.

        The claims of all gates are served in the order in which they were first made.
        """

    def save_subagent(self, record: SubagentRecord) -> None: ...

    def import_tasks(self, tasks: list[Task]) -> bool:
        """Add those that are unknown, as nobody's. True if there were any."""

    def subagent(self, session: str) -> StoredSubagent | None: ...

    def tasks_of(self, parent: str, most: int, *, only_running: bool) -> list[Task]:
        """The newest first."""

    def newest_tasks(self, most: int) -> list[tuple[str, bytes]]:
        """The state of each, and the task as JSON."""

    def tasks_revision(self) -> int:
        """Changes whenever a task does."""
