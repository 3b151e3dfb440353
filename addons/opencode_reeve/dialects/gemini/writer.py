"""Writes a Gemini response."""

from ...jsonio import Json, as_object
from ..neutral import Stop, Usage
from ..sse import event
from ..writer import Block, ResponseWriter

_FINISH_REASONS = {
    "stop": "STOP",
    "tool_calls": "STOP",
    "length": "MAX_TOKENS",
    "refusal": "SAFETY",
}


class GeminiWriter(ResponseWriter):
    KEEP_ALIVE = b"\n"  # Google's SDK mistakes a comment for the start of an error

    def _on_delta(self, block: Block, piece: str) -> None:
        if block.kind != "call":
            self._out.append(event(self._chunk(_parts(block, piece))))

    def _on_close(self, block: Block) -> None:
        if block.kind == "call" and (parts := _parts(block, block.text)):
            self._out.append(event(self._chunk(parts)))

    def _on_end(self, stop: Stop, usage: Usage | None) -> None:
        self._out.append(event(self._chunk([{"text": ""}], stop, usage)))

    def _document(self, stop: Stop, usage: Usage | None) -> Json | list[Json]:
        parts = [part for block in self.blocks for part in _parts(block, block.text)]
        document = self._chunk(parts, stop, usage)
        return [document] if self._request.stream else document

    def _chunk(
        self, parts: list[Json], stop: Stop | None = None, usage: Usage | None = None
    ) -> Json:
        candidate: Json = {"index": 0, "content": {"role": "model", "parts": parts}}
        chunk: Json = {"candidates": [candidate], "modelVersion": self._model}
        if stop:
            candidate["finishReason"] = _FINISH_REASONS[stop]
        if usage:
            chunk["usageMetadata"] = {
                "promptTokenCount": usage.prompt,
                "cachedContentTokenCount": usage.cache_read,
                "candidatesTokenCount": usage.output - usage.reasoning,
                "thoughtsTokenCount": usage.reasoning,
                "totalTokenCount": usage.prompt + usage.output,
            }
        return chunk


def _parts(block: Block, text: str) -> list[Json]:
    if block.kind != "call":
        return [{"text": text, "thought": True} if block.kind == "reasoning" else {"text": text}]
    # This API has no form for arguments that were cut off, so such a call is dropped.
    arguments = as_object(text)
    call = {"id": block.call_id, "name": block.name, "args": arguments}
    return [] if arguments is None else [{"functionCall": call}]
