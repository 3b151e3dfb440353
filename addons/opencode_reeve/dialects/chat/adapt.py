"""Adapts a chat completions request to what one target accepts."""

import re
from typing import Any

from ...jsonio import Json, objects
from ..call_ids import NINE_CHARACTERS, CallIds
from ..capabilities import Capabilities, IsOwn
from ..conversation import present

_CALL_ID = re.compile(r".{1,40}")
_REASONING_TEXTS = ("reasoning_content", "reasoning", "reasoning_text", "reasoning_opaque")
_CAP_KEYS = ("max_tokens", "max_completion_tokens")


def signature_of(message: Json) -> str:
    """The text or signature that identifies a message's reasoning."""
    details = objects(message.get("reasoning_details"))
    found = [message.get(key) for key in _REASONING_TEXTS]
    found += [detail.get("data") or detail.get("text") for detail in details]
    return next((text.strip() for text in found if text and isinstance(text, str)), "")


def adapt_history(body: Json, capabilities: Capabilities, is_own: IsOwn) -> None:
    ids = CallIds(NINE_CHARACTERS if capabilities.short_call_ids else _CALL_ID)
    messages: list[Any] = []
    after_result = False
    for message in body.get("messages") or ():
        role = message.get("role") if isinstance(message, dict) else None
        if role == "assistant":
            _adapt_reasoning(message, capabilities, is_own)
            for call in objects(message.get("tool_calls")):
                call["id"] = ids.call(str(call.get("id")))
        elif role == "tool":
            message["tool_call_id"] = ids.result(str(message.get("tool_call_id")))
        elif role == "user" and after_result and capabilities.refuses_user_after_result:
            messages.append({"role": "assistant", "content": "Noted."})
        messages.append(message)
        after_result = role == "tool"
    body["messages"] = messages


def _adapt_reasoning(message: Json, capabilities: Capabilities, is_own: IsOwn) -> None:
    signature = signature_of(message)
    if signature and not is_own(signature):
        for key in (*_REASONING_TEXTS, "reasoning_details"):
            message.pop(key, None)
    if capabilities.reasoning_content == "refused":
        message.pop("reasoning_content", None)
    elif capabilities.reasoning_content == "required" and message.get("tool_calls"):
        message["reasoning_content"] = message.get("reasoning_content") or ""


def adapt_settings(body: Json, capabilities: Capabilities) -> None:
    body["model"] = capabilities.model
    capabilities.drop_refused(body, ("temperature", "top_p"))
    for key in _CAP_KEYS:
        capabilities.cap(body, key)
        if capabilities.output_cap_key and key in body:
            body[capabilities.output_cap_key] = body.pop(key)
    if capabilities.reasons is not None and (effort := body.pop("reasoning_effort", None)):
        body |= present(reasoning_effort=capabilities.effort_near(effort))
    for message in objects(body.get("messages")):
        if message.get("role") == "developer" and not capabilities.developer_role:
            message["role"] = "system"
        if capabilities.cache_markers == "none":
            parts = objects(message.get("content")) + objects(message.get("tool_calls"))
            for holder in (message, *parts):
                holder.pop("cache_control", None)
