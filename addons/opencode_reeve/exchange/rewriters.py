"""Several features watch one reply."""

from dataclasses import dataclass

from ..dialects import Call
from ..fallback.attempt import Rewriter


@dataclass(frozen=True)
class Rewriters:
    each: list[Rewriter]

    def watches(self, name: str) -> bool:
        return any(it.watches(name) for it in self.each)

    async def replacement(self, call: Call) -> Call | None:
        watcher = next((it for it in self.each if it.watches(call.name)), None)
        return await watcher.replacement(call) if watcher else None
