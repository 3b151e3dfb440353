"""Writes a chat completions response."""

from ...jsonio import Json
from ..conversation import present
from ..neutral import Stop, Usage
from ..openai_common import write_usage
from ..sse import event
from ..writer import Block, ResponseWriter

_FINISH_REASONS = {"refusal": "content_filter"}


class ChatWriter(ResponseWriter):
    ID_PREFIX = "chatcmpl-"
    _calls_opened = 0

    def _on_start(self) -> None:
        self._delta({"role": "assistant"})

    def _on_open(self, block: Block) -> None:
        if block.kind == "call":
            self._delta({"tool_calls": [{"index": self._calls_opened} | _call(block)]})
            self._calls_opened += 1

    def _on_delta(self, block: Block, piece: str) -> None:
        if block.kind == "call":
            more = {"index": self._calls_opened - 1, "function": {"arguments": piece}}
            self._delta({"tool_calls": [more]})
        else:
            self._delta({"content" if block.kind == "text" else "reasoning_content": piece})

    def _on_end(self, stop: Stop, usage: Usage | None) -> None:
        self._delta({}, _FINISH_REASONS.get(stop, stop), usage)
        self._out.append(b"data: [DONE]\n\n")

    def _document(self, stop: Stop, usage: Usage | None) -> Json:
        message = {"role": "assistant", "content": self.joined("text") or None} | present(
            reasoning_content=self.joined("reasoning"),
            tool_calls=[_call(block) for block in self.blocks if block.kind == "call"],
        )
        choice = {"index": 0, "message": message, "finish_reason": _FINISH_REASONS.get(stop, stop)}
        return self._envelope("chat.completion", choice, usage)

    def _delta(self, delta: Json, reason: str | None = None, usage: Usage | None = None) -> None:
        choice = {"index": 0, "delta": delta, "finish_reason": reason}
        self._out.append(event(self._envelope("chat.completion.chunk", choice, usage)))

    def _envelope(self, kind: str, choice: Json, usage: Usage | None) -> Json:
        chunk = {"id": self._id, "created": self._created, "model": self._model, "object": kind}
        chunk["choices"] = [choice]
        if usage:
            chunk["usage"] = write_usage(usage, "prompt", "completion")
        return chunk


def _call(block: Block) -> Json:
    function = {"name": block.name, "arguments": block.text}
    return {"id": block.call_id, "type": "function", "function": function}
