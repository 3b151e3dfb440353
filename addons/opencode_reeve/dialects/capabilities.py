"""What one model at one provider accepts, where its API leaves that open."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

from ..jsonio import Json

# Whether the target issued this signature, id or reasoning text, and so accepts it in a history.
type IsOwn = Callable[[str], bool]
# The target's own reasoning before the call with this id, in the form that it was sent in.
type SavedReasoning = Callable[[str], Json | None]
type Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]

EFFORTS: tuple[str, ...] = get_args(Effort.__value__)
_BUDGETS = dict(zip(EFFORTS, (0, 1024, 2048, 8192, 16384, 24576, 31999), strict=True))
_COMMON_EFFORTS = ("low", "medium", "high")


@dataclass(frozen=True)
class Capabilities:
    """A target's limits and quirks. The `adapt` functions change a request to suit them."""

    model: str
    output_limit: int | None = None
    takes_temperature: bool = True
    reasons: bool | None = None  # None if unknown
    efforts: tuple[str, ...] = ()
    thinking_budget: bool = False  # takes a number of tokens to think for
    binds_thinking: bool = False  # its signatures hold only for an unchanged history
    checks_signatures: bool = True
    short_call_ids: bool = False
    refuses_user_after_result: bool = False  # a user message may not follow a tool's result
    developer_role: bool = False
    reasoning_content: Literal["required", "accepted", "refused"] = "accepted"
    cache_markers: Literal["none", "plain", "timed"] = "none"  # "timed" ones may have a ttl
    output_cap_key: str | None = None  # None: whichever the client used
    refused_keys: frozenset[str] = frozenset()

    def effort_near(self, effort: str | None) -> str | None:
        """The closest effort that the model accepts, the lower on a tie."""
        known = self.efforts or (_COMMON_EFFORTS if self.reasons is None else ())
        if effort not in EFFORTS or not known or (effort == "none" and not self.efforts):
            return None
        wanted = EFFORTS.index(effort)
        ranks = sorted(map(EFFORTS.index, known))
        return EFFORTS[min(ranks, key=lambda rank: abs(rank - wanted))]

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
