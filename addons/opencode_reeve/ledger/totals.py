"""The sums of one run of opencode, for the summary that `reeve run` prints at its end."""

from dataclasses import dataclass, field

from .row import Row
from .savings import Savings


@dataclass
class Totals:
    requests: int = 0
    aborted: int = 0
    unpriced: int = 0  # of both kinds
    cost_usd: float = 0
    fallbacks: int = 0
    savings: Savings = field(default_factory=Savings)

    def add(self, row: Row, is_fallback: bool) -> None:
        if row.provider == "reeve":  # no model was asked
            return
        is_answer, is_aborted = row.status == "ok", row.estimated is True
        self.requests += is_answer
        self.aborted += is_aborted
        self.unpriced += (is_answer or is_aborted) and row.cost_usd is None
        self.cost_usd += row.cost_usd or 0
        self.fallbacks += is_answer and is_fallback
        self.savings.add(row)

    def __str__(self) -> str:
        if not (self.requests or self.aborted or self.cost_usd):
            return "no model answered through Reeve."
        responses = "1 response" if self.requests == 1 else f"{self.requests} responses"
        responses += f" and {self.aborted} cancelled" if self.aborted else ""
        unpriced = f" ({self.unpriced} unpriced)" if self.unpriced else ""
        cost = f"{'about ' * bool(self.aborted)}${self.cost_usd:.4f}{unpriced}"
        if self.unpriced == self.requests + self.aborted and not self.cost_usd:
            cost = "unpriced"
        text, savings = f"{responses}, {cost}. From a fallback: {self.fallbacks}.", self.savings
        net = f", and saved ${savings.net_usd:.4f}" if round(savings.net_usd, 4) > 0 else ""
        raven = f" Raven shortened search results by {savings.bytes:,} bytes{net}."
        return text + raven if savings.bytes > 0 else text
