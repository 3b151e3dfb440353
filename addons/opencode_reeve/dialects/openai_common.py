"""What chat completions and Responses share, differing only in their words."""

from typing import Any

from ..jsonio import Json, objects
from .conversation import Conversation, Tool, UntranslatableError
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
    # xAI and Google leave reasoning out of a chat response's output count, but not out of its total.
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


def read_choice(conversation: Conversation, body: Json) -> None:
    choice: Any = body.get("tool_choice")
    if isinstance(choice, dict):
        conversation.forced_tool = (choice.get("function") or choice).get("name")
        choice = "required" if conversation.forced_tool else choice.get("mode")
    choice = "required" if choice == "any" else choice  # Mistral's word
    conversation.tool_choice = choice if choice in ("none", "required") else None
    conversation.one_call_at_a_time = body.get("parallel_tool_calls") is False


def read_format(wanted: Any) -> Json | None:
    kind = wanted.get("type") if isinstance(wanted, dict) else None
    if kind == "json_schema":
        schema: Json = (wanted.get("json_schema") or wanted).get("schema") or {}
        return schema
    return {} if kind == "json_object" else None


def read_tools(tools: Any) -> list[Tool]:
    found = []
    for tool in objects(tools):
        if tool.get("type", "function") != "function":
            raise UntranslatableError(f"a tool of type {tool['type']} exists only in its own API")
        declaration = tool.get("function") or tool
        found.append(Tool.of(declaration, declaration.get("parameters")))
    return found


def error_body(status: int, message: str, code: str | None) -> Json:
    kind = "server_error" if status >= 500 else "invalid_request_error"
    kind = "rate_limit_exceeded" if status == 429 else kind
    return {"error": {"message": message, "type": kind, "code": code or kind, "param": None}}
