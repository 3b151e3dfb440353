"""Several features watch one response."""

from dataclasses import dataclass

from ..dialects import Call
from ..fallback.attempt import Rewriter


@dataclass(frozen=True)
class Rewriters:
    each: list[Rewriter]

    def watches(self, name: str) -> bool:
        return any(rewriter.watches(name) for rewriter in self.each)

    async def replacement(self, call: Call) -> Call | None:
        watcher = next((rewriter for rewriter in self.each if rewriter.watches(call.name)), None)
        return await watcher.replacement(call) if watcher else None
