"""What the rest of Reeve knows of a model's response, whichever API it came from."""

from dataclasses import dataclass
from typing import Any, Literal

from ..jsonio import Json

type Stop = Literal["stop", "tool_calls", "length", "refusal"]


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    arguments: Json


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts in buckets that are each priced once."""

    input: int = 0  # fresh input only
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0  # includes reasoning
    reasoning: int = 0
    cache_write_1h: int = 0  # the part of cache_write that is kept for an hour
    reported_usd: float | None = None

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


@dataclass(frozen=True, slots=True)
class Answer:
    """A whole response that Reeve gives in a model's place."""

    text: str = ""
    call: Call | None = None
    usage: Usage = Usage()


def count(counts: Any, key: str) -> int:
    """One token count of a usage object. Providers leave out, or null, what they do not count."""
    value = counts.get(key) if isinstance(counts, dict) else None
    return int(value) if isinstance(value, int | float) and 0 < value < 1e15 else 0
