"""What a request may cost before it is sent, and what it did cost if its response was aborted."""

from dataclasses import replace
from typing import NamedTuple

from cachetools import LRUCache

from ..dialects import ResponseReader, Usage
from ..fallback.targets import Target
from ..providers.prices import cost_usd

_BYTES_PER_TOKEN = 4
_FEWEST_BYTES_PER_TOKEN = 3
_USUAL_OUTPUT_CAP = 32_000  # opencode's
# Size does not show all: a request may point to stored history, and some providers set their own
# price. So a model is taken to cost at least this until it has answered, and from then on as much
# as its most expensive response that size did not explain.
_UNTRIED_USD = 1.0
_MAX_REMEMBERED = 2000


class _Turn(NamedTuple):
    size: int
    usage: Usage


class Estimates:
    """Learns from each response what a model's requests cost."""

    def __init__(self) -> None:
        self._floors: LRUCache[str, float] = LRUCache(_MAX_REMEMBERED)
        self._last_turns: LRUCache[tuple[str, str], _Turn] = LRUCache(_MAX_REMEMBERED)

    def note_response(
        self, target: Target, session: str | None, size: int, usage: Usage | None
    ) -> None:
        usd = cost_usd(usage, target.rates) or 0
        is_explained = usd <= _by_size(target, size, usage.output if usage else 0)
        self._floors[target.ref] = max(0 if is_explained else usd, self._floors.get(target.ref, 0))
        if session and usage:
            self._last_turns[session, target.ref] = _Turn(size, usage)

    def most_usd(self, target: Target, size: int, cap: int | None) -> float:
        """With no cache hit, and the longest response that the request allows."""
        if target.credential.subscription or target.is_free:
            return 0
        output = min(filter(None, (cap, target.limit.output)), default=_USUAL_OUTPUT_CAP)
        return max(_by_size(target, size, output), self._floors.get(target.ref, _UNTRIED_USD))

    def of_aborted(
        self, target: Target, session: str | None, size: int, reader: ResponseReader
    ) -> Usage:
        """What the provider had reported, completed from the size of what was sent and read."""
        usage = reader.usage or Usage()
        if not usage.prompt:
            prompt, cached = size // _BYTES_PER_TOKEN, 0
            last = self._last_turns.get((session or "", target.ref))
            if last and last.size <= size:  # that turn and a little more
                prompt = last.usage.prompt + (size - last.size) // _BYTES_PER_TOKEN
                cached = last.usage.prompt if last.usage.prompt > last.usage.input else 0
            fresh = max(_within_window(prompt, target) - cached, 0)
            usage = replace(usage, input=fresh, cache_read=cached)
        arguments = ("".join(call.fragments) or str(call.arguments or "") for call in reader.calls)
        read = len("".join((reader.text, reader.reasoning, *arguments)).encode(errors="replace"))
        return replace(usage, output=max(usage.output, -(-read // _BYTES_PER_TOKEN)))


def _by_size(target: Target, size: int, output: int) -> float:
    prompt = _within_window(size // _FEWEST_BYTES_PER_TOKEN, target)
    return cost_usd(Usage(cache_write=prompt, output=output), target.rates) or 0


def _within_window(tokens: int, target: Target) -> int:
    return min(tokens, target.limit.window or tokens)
