"""One line of gate.jsonl. docs/ledger.md describes the fields."""

from datetime import UTC, datetime
from operator import add
from typing import Literal

from msgspec import UNSET, Struct, UnsetType, field
from msgspec.structs import astuple

from ..dialects import Usage
from ..opencode.caller import RequestKind

type AttemptStatus = Literal["ok", "error", "aborted"]
type RedirectRoute = Literal["direct", "carried", "in place"]


class Tokens(Struct):
    input: int
    cache_read: int
    cache_write: int
    output: int
    reasoning: int

    @classmethod
    def of(cls, usage: Usage) -> "Tokens":
        return cls(usage.input, usage.cache_read, usage.cache_write, usage.output, usage.reasoning)

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*map(add, astuple(self), astuple(other)))


class Redirect(Struct):
    tool: str
    route: RedirectRoute


class Saved(Struct):
    """What Raven kept out of one request. A loss is negative."""

    bytes: int  # of the results that are new in this request
    tokens: int  # of the whole request, at four bytes each
    usd: float | None
    repeats: int = 0  # calls that the response made again, to get the raw result


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class Row(Struct, kw_only=True):
    """One attempt, or one response that Reeve gave itself."""

    v: int = 1
    ts: str = field(default_factory=now)
    req: str
    n: int
    session: str | None
    parent: str | None
    agent: str | None
    kind: RequestKind
    asked: str | None
    chain: str | None = None
    provider: str
    model: str | None
    dialect: str
    key: str | None = None
    status: AttemptStatus
    code: int | None
    detail: str | None
    first_output_ms: int | None
    latency_ms: int
    tokens: Tokens | None = None
    cost_usd: float | None = None
    estimated: bool | UnsetType = UNSET  # the tokens and the cost, of an aborted response
    tools: list[str] = []
    redirects: list[Redirect] = []
    saved: Saved | UnsetType = UNSET

    def add_detail(self, *details: str) -> None:
        self.detail = "; ".join(filter(None, (self.detail, *details))) or None
