"""Token counts of chat completions and Responses, which differ only in their words."""

from .jsonio import Json
from .neutral import Usage, count

_XAI_TICKS_PER_USD = 1e10


def read_usage(counts: Json, prompt_word: str, output_word: str) -> Usage | None:
    prompt, output = count(counts, f"{prompt_word}_tokens"), count(counts, f"{output_word}_tokens")
    if not prompt and not output:
        return None
    details = counts.get(f"{prompt_word}_tokens_details")
    cache_read = (
        count(details, "cached_tokens")
        or count(counts, "prompt_cache_hit_tokens")
        or count(counts, "cached_tokens")
    )
    cache_write = count(details, "cache_write_tokens")
    # xAI and Google leave reasoning out of a chat reply's output count, but not out of its total.
    uncounted = max(count(counts, "total_tokens") - prompt - output, 0)
    return Usage(
        input=max(prompt - cache_read - cache_write, 0),
        cache_read=cache_read,
        cache_write=cache_write,
        output=output + uncounted,
        reasoning=count(counts.get(f"{output_word}_tokens_details"), "reasoning_tokens")
        or uncounted,
        reported_usd=_reported_usd(counts),
    )


def write_usage(usage: Usage, prompt_word: str, output_word: str) -> Json:
    return {
        f"{prompt_word}_tokens": usage.prompt,
        f"{prompt_word}_tokens_details": {
            "cached_tokens": usage.cache_read,
            "cache_write_tokens": usage.cache_write,
        },
        f"{output_word}_tokens": usage.output,
        f"{output_word}_tokens_details": {"reasoning_tokens": usage.reasoning},
        "total_tokens": usage.prompt + usage.output,
    }


def _reported_usd(counts: Json) -> float | None:
    # Azure passes xAI's field on with a 0 in it, though it does charge.
    if ticks := count(counts, "cost_in_usd_ticks"):
        return ticks / _XAI_TICKS_PER_USD
    cost, details = counts.get("cost"), counts.get("cost_details")
    if not isinstance(cost, int | float):
        return None
    # With the user's own upstream key, OpenRouter's `cost` is its fee alone.
    own_key = counts.get("is_byok") and isinstance(details, dict)
    upstream = counts["cost_details"].get("upstream_inference_cost") if own_key else None
    return cost + (upstream if isinstance(upstream, int | float) else 0)
