import re
from typing import Any

from ..call_ids import NINE_CHARACTERS, CallIds
from ..conversation import present
from ..jsonio import Json, objects
from ..traits import IsOwn, Traits

_CALL_ID = re.compile(r".{1,40}")
_REASONING_KEYS = (
    "reasoning_content",
    "reasoning",
    "reasoning_text",
    "reasoning_opaque",
    "reasoning_details",
)
_CAP_KEYS = ("max_tokens", "max_completion_tokens")


def proof_of(message: Json) -> str:
    """What tells a message's reasoning from any other."""
    details = (it.get("data") or it.get("text") for it in objects(message.get("reasoning_details")))
    found = (*map(message.get, _REASONING_KEYS[:-1]), *details)
    return next((text.strip() for text in found if text and isinstance(text, str)), "")


def fit_history(body: Json, traits: Traits, is_own: IsOwn) -> None:
    ids = CallIds(NINE_CHARACTERS if traits.short_call_ids else _CALL_ID)
    messages: list[Any] = []
    after_result = False
    for message in body.get("messages") or ():
        role = message.get("role") if isinstance(message, dict) else None
        if role == "assistant":
            _fit_reasoning(message, traits, is_own)
            for call in objects(message.get("tool_calls")):
                call["id"] = ids.call(str(call.get("id")))
        elif role == "tool":
            message["tool_call_id"] = ids.result(str(message.get("tool_call_id")))
        elif role == "user" and after_result and traits.speaks_after_results:
            messages.append({"role": "assistant", "content": "Noted."})
        messages.append(message)
        after_result = role == "tool"
    body["messages"] = messages


def _fit_reasoning(message: Json, traits: Traits, is_own: IsOwn) -> None:
    proof = proof_of(message)
    if proof and not is_own(proof):
        for key in _REASONING_KEYS:
            message.pop(key, None)
    if traits.reasoning_content == "refused":
        message.pop("reasoning_content", None)
    elif traits.reasoning_content == "required" and message.get("tool_calls"):
        message["reasoning_content"] = message.get("reasoning_content") or ""


def fit_settings(body: Json, traits: Traits) -> None:
    body["model"] = traits.model
    traits.drop_refused(body, ("temperature", "top_p"))
    for key in _CAP_KEYS:
        traits.cap(body, key)
        if traits.output_cap_key and key in body:
            body[traits.output_cap_key] = body.pop(key)
    if traits.reasons is not None and (effort := body.pop("reasoning_effort", None)):
        body |= present(reasoning_effort=traits.effort_near(effort))
    for message in objects(body.get("messages")):
        if message.get("role") == "developer" and not traits.developer_role:
            message["role"] = "system"
        if traits.cache_markers == "none":
            for holder in (
                message,
                *objects(message.get("content")),
                *objects(message.get("tool_calls")),
            ):
                holder.pop("cache_control", None)
