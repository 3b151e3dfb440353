"""Writes a Messages API response."""

from ...jsonio import Json, as_object
from ..neutral import Stop, Usage
from ..sse import event
from ..writer import Block, ResponseWriter

_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "refusal": "refusal",
}
_DELTAS = {
    "text": ("text_delta", "text"),
    "reasoning": ("thinking_delta", "thinking"),
    "call": ("input_json_delta", "partial_json"),
}


class AnthropicWriter(ResponseWriter):
    ID_PREFIX = "msg_"

    def _on_start(self) -> None:
        self._send("message_start", message=self._document("stop", None) | {"stop_reason": None})

    def _on_open(self, block: Block) -> None:
        self._send("content_block_start", index=block.index, content_block=_block(block))

    def _on_delta(self, block: Block, piece: str) -> None:
        kind, key = _DELTAS[block.kind]
        self._send("content_block_delta", index=block.index, delta={"type": kind, key: piece})

    def _on_close(self, block: Block) -> None:
        self._send("content_block_stop", index=block.index)

    def _on_end(self, stop: Stop, usage: Usage | None) -> None:
        end = {"stop_reason": _STOP_REASONS[stop], "stop_sequence": None}
        self._send("message_delta", delta=end, usage=_usage(usage or Usage()))
        self._send("message_stop")

    def _document(self, stop: Stop, usage: Usage | None) -> Json:
        return {
            "id": self._id,
            "type": "message",
            "role": "assistant",
            "model": self._model,
            "content": list(map(_block, self.blocks)),
            "stop_reason": _STOP_REASONS[stop],
            "stop_sequence": None,
            "usage": _usage(usage or Usage()),
        }

    def _send(self, kind: str, **fields: object) -> None:
        self._out.append(event({"type": kind, **fields}, kind))


def _block(block: Block) -> Json:
    if block.kind == "call":
        arguments = as_object(block.text) or {}
        return {"type": "tool_use", "id": block.call_id, "name": block.name, "input": arguments}
    if block.kind == "reasoning":
        # Unsigned, so that it is shown to the user and never sent back as Claude's own.
        return {"type": "thinking", "thinking": block.text, "signature": ""}
    return {"type": "text", "text": block.text}


def _usage(usage: Usage) -> Json:
    return {
        "input_tokens": usage.input,
        "cache_read_input_tokens": usage.cache_read,
        "cache_creation_input_tokens": usage.cache_write,
        "output_tokens": usage.output,
        "output_tokens_details": {"thinking_tokens": usage.reasoning},
    }
