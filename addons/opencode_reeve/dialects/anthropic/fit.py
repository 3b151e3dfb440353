import re

from ..call_ids import CallIds
from ..jsonio import Json, objects
from ..traits import IsOwn, Traits
from .thinking import THINKING_BLOCKS, fit_thinking, stop_thinking_in_foreign_turn

_CALL_ID = re.compile(r"[\w-]+", re.ASCII)


def fit_history(body: Json, traits: Traits, is_own: IsOwn) -> None:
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
                proof = block.get("signature") or block.get("data")
                if not (proof and is_own(str(proof))):
                    continue
            blocks.append(block)
        if message["content"]:
            message["content"] = blocks or [{"type": "text", "text": "(no answer)"}]
    stop_thinking_in_foreign_turn(body)


def fit_settings(body: Json, traits: Traits) -> None:
    body["model"] = traits.model
    traits.drop_refused(body, ("temperature", "top_p", "top_k"))
    traits.cap(body, "max_tokens")
    fit_thinking(body, traits)
    if traits.cache_markers != "timed":
        blocks = [
            it for said in objects(body.get("messages")) for it in objects(said.get("content"))
        ]
        for holder in (body, *objects(body.get("system")), *objects(body.get("tools")), *blocks):
            if isinstance(marker := holder.get("cache_control"), dict):
                marker.pop("ttl", None)
