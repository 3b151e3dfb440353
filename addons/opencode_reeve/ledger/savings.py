"""What Raven has saved, net of its own cost, by the ledger."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from .reading import Reader
from .row import Row, Saved


class SavingRow(Struct, gc=False):
    session: str | None = None
    parent: str | None = None
    kind: str | None = None
    provider: str | None = None
    status: str | None = None
    cost_usd: float | None = None
    saved: Saved | None = None


@dataclass
class Savings:
    bytes: int = 0
    tokens: int = 0
    gross_usd: float = 0
    own_usd: float = 0  # what Raven's model cost
    repeats: int = 0
    unpriced: int = 0  # requests that count in the tokens, and not in the dollars

    @property
    def net_usd(self) -> float:
        return self.gross_usd - self.own_usd

    def add(self, row: SavingRow | Row) -> None:
        if isinstance(saved := row.saved, Saved):
            self.bytes += saved.bytes
            self.tokens += saved.tokens
            self.gross_usd += saved.usd or 0
            self.repeats += saved.repeats
            self.unpriced += saved.usd is None
        if row.kind == "raven" and row.provider != "reeve":
            self.own_usd += row.cost_usd or 0
            self.unpriced += row.cost_usd is None and row.status == "ok"

    def __str__(self) -> str:
        text = (
            f"{self.bytes:,} bytes kept out, about {self.tokens:,} tokens over all later turns; "
            f"{dollars(self.net_usd)} saved after Raven's own ${self.own_usd:.4f}"
        )
        text += f"; repeated calls, counted as losses: {self.repeats}" if self.repeats else ""
        return text + (f"; requests with no price: {self.unpriced}" if self.unpriced else "")


def dollars(usd: float) -> str:
    return f"{'-' * (round(usd, 4) < 0)}${abs(usd):.4f}"


def savings(ledger: Path, session: str | None) -> tuple[Savings, Savings]:
    """Of a session with its subagents, and of all time. Blocks."""
    own, total, tree = Savings(), Savings(), {session}
    for row in Reader(ledger, SavingRow).rows():
        total.add(row)
        if session and (row.session in tree or row.parent in tree):
            tree.add(row.session)
            own.add(row)
    return own, total
