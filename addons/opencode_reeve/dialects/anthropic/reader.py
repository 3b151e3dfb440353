from ..calls import ArrivingCall, Part
from ..jsonio import Json
from ..neutral import Usage, count
from ..reader import ReplyReader

# A reply that ends so with nothing in it is the model's answer, not an empty reply.
_DELIBERATE_ENDS = (
    "refusal",
    "max_tokens",
    "stop_sequence",
    "pause_turn",
    "model_context_window_exceeded",
)


class AnthropicReader(ReplyReader):
    def _read_event(self, payload: Json) -> None:
        kind, index = payload.get("type"), payload.get("index")
        if kind == "content_block_delta":
            delta = payload["delta"]
            if call := self._by_key.get(index):
                self._mark(call, delta, "partial_json", Part.FRAGMENT)
            elif delta.get("text") or delta.get("thinking"):
                self._output(delta.get("text"))
        elif kind == "content_block_start":
            if call := self._read_block(payload["content_block"]):
                self._by_key[index] = call
        elif kind == "content_block_stop":
            if call := self._by_key.pop(index, None):
                call.closed = True
        elif kind == "message_start":
            self._count(payload["message"].get("usage"))
        elif kind == "message_delta":
            self._count(payload.get("usage"))
            self._read_end(payload["delta"])
        elif kind == "message_stop":
            self._finish()

    def _read_document(self, payload: Json) -> None:
        self._count(payload.get("usage"))
        for block in () if self.error else payload["content"]:
            self._read_block(block)
        self._read_end(payload)

    def _read_block(self, block: Json) -> ArrivingCall | None:
        kind = block.get("type")
        if kind == "tool_use":
            call = self._open_call(block.get("name"))
            self._mark_whole(call, block, "input")
            return call
        if kind not in ("text", "thinking") or block.get(kind):
            self._output(block.get("text"))
        return None

    def _read_end(self, message: Json) -> None:
        if reason := message.get("stop_reason"):
            if reason in _DELIBERATE_ENDS:
                self._output()
            self._finish()

    def _usage(self, counts: Json) -> Usage | None:
        usage = Usage(
            input=count(counts, "input_tokens"),
            cache_read=count(counts, "cache_read_input_tokens"),
            cache_write=count(counts, "cache_creation_input_tokens"),
            output=count(counts, "output_tokens"),
            reasoning=count(counts.get("output_tokens_details"), "thinking_tokens"),
            cache_write_1h=count(counts.get("cache_creation"), "ephemeral_1h_input_tokens"),
        )
        return usage if usage.prompt or usage.output else None
