"""Adapts a Messages API request to what one target accepts."""

import re

from ...jsonio import Json, objects
from ..call_ids import CallIds
from ..capabilities import Capabilities, IsOwn
from .thinking import SAMPLING_KEYS, THINKING_BLOCKS, adapt_thinking, stop_thinking_in_foreign_turn

_CALL_ID = re.compile(r"[\w-]+", re.ASCII)


def adapt_history(body: Json, capabilities: Capabilities, is_own: IsOwn) -> None:
    ids = CallIds(_CALL_ID, unique=True)
    for message in objects(body.get("messages")):
        if not isinstance(message.get("content"), list):
            continue
        blocks = []
        for block in objects(message["content"]):
            kind = block.get("type")
            if kind == "tool_use":
                block["id"] = ids.call(str(block.get("id")))
            elif kind == "tool_result":
                block["tool_use_id"] = ids.result(str(block.get("tool_use_id")))
            elif kind in THINKING_BLOCKS:
                signature = block.get("signature") or block.get("data")
                if not (signature and is_own(str(signature))):
                    continue
            blocks.append(block)
        if message["content"]:
            message["content"] = blocks or [{"type": "text", "text": "(no answer)"}]
    stop_thinking_in_foreign_turn(body)


def adapt_settings(body: Json, capabilities: Capabilities) -> None:
    body["model"] = capabilities.model
    capabilities.drop_refused(body, SAMPLING_KEYS)
    capabilities.cap(body, "max_tokens")
    adapt_thinking(body, capabilities)
    if capabilities.cache_markers != "timed":
        messages = objects(body.get("messages"))
        blocks = [block for message in messages for block in objects(message.get("content"))]
        for holder in (body, *objects(body.get("system")), *objects(body.get("tools")), *blocks):
            if isinstance(marker := holder.get("cache_control"), dict):
                marker.pop("ttl", None)
