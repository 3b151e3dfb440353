"""What OpenAI's two APIs, chat completions and Responses, have in common."""

from collections.abc import Callable
from typing import Any

from ..jsonio import Json, objects
from .conversation import Conversation, Tool
from .dialect import Dialect
from .errors import no_equivalent
from .neutral import Usage, count

_XAI_TICKS_PER_USD = 1e10


class OpenAIDialect(Dialect):
    def error_body(self, status: int, message: str, code: str | None = None) -> Json:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        kind = "rate_limit_exceeded" if status == 429 else kind
        return {"error": {"message": message, "type": kind, "code": code or kind, "param": None}}


def read_usage(counts: Json, prompt_word: str, output_word: str) -> Usage:
    prompt, output = count(counts, f"{prompt_word}_tokens"), count(counts, f"{output_word}_tokens")
    if not prompt and not output:
        return Usage()
    details = counts.get(f"{prompt_word}_tokens_details")
    cache_read = (
        count(details, "cached_tokens")
        or count(counts, "prompt_cache_hit_tokens")
        or count(counts, "cached_tokens")
    )
    cache_write = count(details, "cache_write_tokens")
    # In chat, xAI and Google count reasoning in the total but not in the output.
    uncounted = max(count(counts, "total_tokens") - prompt - output, 0)
    reasoning = count(counts.get(f"{output_word}_tokens_details"), "reasoning_tokens")
    return Usage(
        input=max(prompt - cache_read - cache_write, 0),
        cache_read=cache_read,
        cache_write=cache_write,
        output=output + uncounted,
        reasoning=reasoning or uncounted,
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


def read_settings(body: Json, output_format: Any) -> Conversation:
    """A conversation with only the settings that both APIs write alike."""
    conversation = Conversation(
        temperature=body.get("temperature"),
        top_p=body.get("top_p"),
        one_call_at_a_time=body.get("parallel_tool_calls") is False,
    )
    choice: Any = body.get("tool_choice")
    if isinstance(choice, dict):
        conversation.forced_tool = (choice.get("function") or choice).get("name")
        choice = "required" if conversation.forced_tool else choice.get("mode")
    choice = "required" if choice == "any" else choice  # Mistral's word
    conversation.tool_choice = choice if choice in ("none", "required") else None
    kind = output_format.get("type") if isinstance(output_format, dict) else None
    if kind == "json_schema":
        conversation.json_schema = (output_format.get(kind) or output_format).get("schema") or {}
    elif kind == "json_object":
        conversation.json_schema = {}
    return conversation


def read_tools(tools: Any) -> list[Tool]:
    found = []
    for tool in objects(tools):
        if tool.get("type", "function") != "function":
            raise no_equivalent(f"a tool of type {tool['type']}")
        declaration = tool.get("function") or tool
        found.append(Tool.of(declaration, declaration.get("parameters")))
    return found


def write_tools(conversation: Conversation, declared: Callable[[Tool], Json], forced: Json) -> Json:
    """`forced` is how the API names the tool that the model must call, if there is one."""
    if not conversation.tools:
        return {}
    choice = {"type": "function"} | forced if conversation.forced_tool else conversation.tool_choice
    return {
        "tools": list(map(declared, conversation.tools)),
        "tool_choice": choice,
        "parallel_tool_calls": False if conversation.one_call_at_a_time else None,
    }
