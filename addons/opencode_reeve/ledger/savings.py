"""What Raven has saved, after its own costs, according to the ledger."""

from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from .reading import Reader
from .row import Row, Saved


class SavingRow(Struct, gc=False):
    """The fields of `Row` that savings are computed from."""

    session: str | None = None
    parent: str | None = None
    kind: str | None = None
    provider: str | None = None
    status: str | None = None
    cost_usd: float | None = None
    saved: Saved | None = None


@dataclass
class Savings:
    """A running total. A loss is negative."""

    bytes: int = 0
    tokens: int = 0
    gross_usd: float = 0
    own_usd: float = 0  # what Raven's model cost
    repeats: int = 0
    unpriced: int = 0  # requests that count in the tokens but not in the dollars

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
        if self == Savings():
            return "Raven has not saved or cost anything yet."
        if (net := round(self.net_usd, 4)) < 0:
            text = f"Raven cost ${-net:.4f} more than it saved"
        else:
            text = f"Raven saved ${net:.4f}" if net else "Raven made no known difference in cost"
        if self.own_usd:
            text += f", counting ${self.own_usd:.4f} for its own model"
        if self.bytes:
            change = "shorter" if self.bytes > 0 else "longer"
            text += f". Tool results were {abs(self.bytes):,} bytes {change}"
        if self.tokens > 0:
            text += f". Requests used about {self.tokens:,} fewer tokens in total"
        elif self.tokens < 0:
            cause = "its instructions and repeated calls" if self.repeats else "its instructions"
            text += f". Requests used about {-self.tokens:,} more tokens in total, for {cause}"
        if self.repeats:
            text += f". Calls that the model repeated to get the full result: {self.repeats}"
        if self.unpriced:
            text += f". Requests left out of the amount, as their price is unknown: {self.unpriced}"
        return f"{text}."


def savings(ledger: Path, session: str | None) -> tuple[Savings, Savings]:
    """The savings of a session with its subagents, and those of all time. Blocks."""
    own, total, tree = Savings(), Savings(), {session}
    for row in Reader(ledger, SavingRow).rows():
        total.add(row)
        if session and (row.session in tree or row.parent in tree):
            tree.add(row.session)
            own.add(row)
    return own, total
