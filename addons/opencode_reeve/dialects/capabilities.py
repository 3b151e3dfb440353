"""What one model at one provider accepts, beyond what its API says."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..jsonio import Json

# Whether the target issued this signature, id or reasoning text, and so can take it back.
type IsOwn = Callable[[str], bool]
# What the target thought before it made the call with this id, in the form that it gave.
type SavedReasoning = Callable[[str], Json | None]

EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
_BUDGETS = dict(zip(EFFORTS, (0, 1024, 2048, 8192, 16384, 24576, 31999), strict=True))
_ANY_MODELS_EFFORTS = ("low", "medium", "high")


@dataclass(frozen=True)
class Capabilities:
    model: str
    output_limit: int | None = None
    takes_temperature: bool = True
    reasons: bool | None = None  # None if unknown
    efforts: tuple[str, ...] = ()
    thinking_budget: bool = False  # takes a number of tokens to think for
    binds_thinking: bool = False  # its signatures hold only for an unchanged history
    checks_signatures: bool = True
    short_call_ids: bool = False
    speaks_after_results: bool = False  # a user message may not follow a tool's result
    developer_role: bool = False
    reasoning_content: Literal["required", "accepted", "refused"] = "accepted"
    cache_markers: Literal["none", "plain", "timed"] = "none"
    output_cap_key: str | None = None  # None: whichever the client used
    refused_keys: frozenset[str] = frozenset()

    def effort_near(self, effort: str | None) -> str | None:
        """The effort that the model takes which is closest to this one, the lower on a tie."""
        known = self.efforts or (_ANY_MODELS_EFFORTS if self.reasons is None else ())
        if effort not in EFFORTS or not known or (effort == "none" and not self.efforts):
            return None
        wanted = EFFORTS.index(effort)
        return min(
            known, key=lambda level: (abs(EFFORTS.index(level) - wanted), EFFORTS.index(level))
        )

    def cap(self, holder: Json, key: str) -> None:
        if self.output_limit and isinstance(holder.get(key), int):
            holder[key] = min(holder[key], self.output_limit)

    def drop_refused(self, holder: Json, sampling: tuple[str, ...]) -> None:
        for key in (*self.refused_keys, *(() if self.takes_temperature else sampling)):
            holder.pop(key, None)


def budget_for(effort: str) -> int:
    return _BUDGETS.get(effort, _BUDGETS["medium"])


def effort_for(budget: int) -> str:
    return min(_BUDGETS, key=lambda effort: abs(_BUDGETS[effort] - budget))
