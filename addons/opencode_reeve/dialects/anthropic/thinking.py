"""How much a Claude model thinks: by a budget of tokens in older ones, by an effort in newer."""

from ...jsonio import Json, objects
from ..capabilities import Capabilities, budget_for, effort_for

BINDING_BETA = "thinking-binding-controls-2026-08-01"
THINKING_BLOCKS = ("thinking", "redacted_thinking")
SAMPLING_KEYS = ("temperature", "top_p", "top_k")

_MIN_BUDGET = 1024


def effort_of(body: Json) -> str | None:
    thinking = body.get("thinking") or {}
    if thinking.get("type") == "disabled":
        return "none"
    effort: str | None = (body.get("output_config") or {}).get("effort")
    if thinking.get("type") == "enabled":
        return effort or effort_for(thinking["budget_tokens"])
    return effort or ("high" if thinking else None)


def set_effort(body: Json, effort: str | None, capabilities: Capabilities) -> None:
    body.pop("thinking", None)
    config = body.pop("output_config", None) or {}
    config.pop("effort", None)
    if effort and effort != "none" and capabilities.reasons is not False:
        if capabilities.efforts and not capabilities.thinking_budget:
            body["thinking"] = {"type": "adaptive", "display": "summarized"}
            config["effort"] = capabilities.effort_near(effort)
        else:
            # Half of the output is left for the answer.
            budget = min(budget_for(effort), body["max_tokens"] // 2)
            body["thinking"] = {"type": "enabled", "budget_tokens": max(budget, _MIN_BUDGET)}
    if config:
        body["output_config"] = config


def adapt_thinking(body: Json, capabilities: Capabilities) -> None:
    if capabilities.reasons is not None and not _is_accepted(body, capabilities):
        set_effort(body, effort_of(body), capabilities)
    thinking = body.get("thinking") or {}
    if thinking.get("type") == "enabled" and thinking["budget_tokens"] >= body["max_tokens"]:
        thinking["budget_tokens"] = max(body["max_tokens"] // 2, _MIN_BUDGET)
    forced = (body.get("tool_choice") or {}).get("type") in ("any", "tool")
    if thinking and (forced or body["max_tokens"] <= thinking.get("budget_tokens", 0)):
        del body["thinking"]
    elif not capabilities.binds_thinking:
        thinking.pop("block_binding", None)
    elif thinking.get("type") != "disabled" and not forced:
        binding = {"block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        body["thinking"] = (thinking or {"type": "adaptive"}) | binding
    stop_thinking_in_foreign_turn(body)
    if (body.get("thinking") or {}).get("type") in ("enabled", "adaptive"):
        for key in SAMPLING_KEYS:
            body.pop(key, None)


def stop_thinking_in_foreign_turn(body: Json) -> None:
    """With a budget, the API refuses to go on with a turn that lacks the model's own thinking."""
    if (body.get("thinking") or {}).get("type") != "enabled":
        return
    starts_with_thinking = []
    for message in reversed(objects(body.get("messages"))):
        kinds = [block.get("type") for block in objects(message.get("content"))]
        if message.get("role") == "assistant":
            starts_with_thinking.append(bool(kinds) and kinds[0] in THINKING_BLOCKS)
        elif "tool_result" not in kinds:
            break
    if starts_with_thinking and not (starts_with_thinking[0] and starts_with_thinking[-1]):
        del body["thinking"]


def _is_accepted(body: Json, capabilities: Capabilities) -> bool:
    kind = (body.get("thinking") or {}).get("type")
    effort = (body.get("output_config") or {}).get("effort")
    accepted = {
        None: True,
        "disabled": not capabilities.binds_thinking,
        "enabled": capabilities.thinking_budget
        or (capabilities.reasons and not capabilities.efforts),
        "adaptive": capabilities.efforts and not capabilities.thinking_budget,
    }
    return bool(accepted.get(kind)) and (effort is None or effort in capabilities.efforts)
