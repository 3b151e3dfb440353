"""Reads a Messages API response."""

from ...jsonio import Json
from ..calls import CallField, StreamingCall
from ..conversation import present
from ..neutral import Stop, Usage, count
from ..reader import ResponseReader
from .thinking import THINKING_BLOCKS

_STOPS: dict[str, Stop] = {
    "refusal": "refusal",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "stop_sequence": "stop",
    "pause_turn": "stop",
}


class AnthropicReader(ResponseReader):
    def _prepare(self) -> None:
        self._thinking: list[str] = []  # the pieces of the open thinking block

    @property
    def reasoning_blocks(self) -> Json:
        signed = [block for block in self._signed if block.get("signature") or block.get("data")]
        return present(blocks=signed)

    @property
    def signatures(self) -> list[str]:
        return [str(block.get("signature") or block.get("data") or "") for block in self._signed]

    def _read_event(self, payload: Json) -> None:
        kind, index = payload.get("type"), payload.get("index")
        if kind == "content_block_delta":
            self._read_delta(self._calls_by_key.get(index), payload["delta"])
        elif kind == "content_block_start":
            if call := self._read_block(payload["content_block"]):
                self._calls_by_key[index] = call
        elif kind == "content_block_stop":
            if call := self._calls_by_key.pop(index, None):
                call.closed = True
            elif self._thinking:
                self._signed[-1]["thinking"] += "".join(self._thinking)
                self._thinking.clear()
        elif kind == "message_start":
            self._note_usage(payload["message"].get("usage"))
        elif kind == "message_delta":
            self._note_usage(payload.get("usage"))
            self._read_end(payload["delta"])
        elif kind == "message_stop":
            self._finish()

    def _read_document(self, payload: Json) -> None:
        self._note_usage(payload.get("usage"))
        for block in () if self.error else payload["content"]:
            self._read_block(block)
        self._read_end(payload)

    def _read_delta(self, call: StreamingCall | None, delta: Json) -> None:
        if call:
            self._add_field(call, delta, "partial_json", CallField.FRAGMENT)
        elif thinking := delta.get("thinking"):
            self._emit("reasoning", thinking)
            self._thinking.append(thinking)
        elif signature := delta.get("signature"):
            self._signed[-1]["signature"] = (self._signed[-1].get("signature") or "") + signature
        else:
            self._emit("text", delta.get("text"))

    def _read_block(self, block: Json) -> StreamingCall | None:
        kind = block.get("type")
        if kind == "tool_use":
            call = self._open_call(block.get("name"), block.get("id"))
            self._add_whole(call, block, "input")
            return call
        if kind in THINKING_BLOCKS:
            self._signed.append(dict(block))
        if kind in ("text", "thinking"):
            self._emit("text" if kind == "text" else "reasoning", block.get(kind))
        else:
            self._note_output()
        return None

    def _read_end(self, message: Json) -> None:
        if reason := message.get("stop_reason"):
            self._finish(_STOPS.get(reason))

    def _usage(self, counts: Json) -> Usage:
        return Usage(
            input=count(counts, "input_tokens"),
            cache_read=count(counts, "cache_read_input_tokens"),
            cache_write=count(counts, "cache_creation_input_tokens"),
            output=count(counts, "output_tokens"),
            reasoning=count(counts.get("output_tokens_details"), "thinking_tokens"),
            cache_write_1h=count(counts.get("cache_creation"), "ephemeral_1h_input_tokens"),
        )
