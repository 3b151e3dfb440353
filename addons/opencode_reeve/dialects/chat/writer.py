import time
from uuid import uuid4

from ...jsonio import Json
from ..conversation import present
from ..neutral import Stop, Usage
from ..openai_common import write_usage
from ..sse import event
from ..writer import Block, ResponseWriter

_FINISH_REASONS = {"refusal": "content_filter"}


class ChatWriter(ResponseWriter):
    def _prepare(self) -> None:
        self._head = {
            "id": f"chatcmpl-{uuid4().hex}",
            "created": int(time.time()),
            "model": self._model,
        }
        self._calls_opened = 0

    def _began(self) -> None:
        self._delta({"role": "assistant"})

    def _opened(self, block: Block) -> None:
        if block.kind == "call":
            self._delta({"tool_calls": [{"index": self._calls_opened} | _call(block)]})
            self._calls_opened += 1

    def _grew(self, block: Block, piece: str) -> None:
        if block.kind == "call":
            more = {"index": self._calls_opened - 1, "function": {"arguments": piece}}
            self._delta({"tool_calls": [more]})
        else:
            self._delta({"content" if block.kind == "text" else "reasoning_content": piece})

    def _ended(self, stop: Stop, usage: Usage | None) -> None:
        self._delta({}, _FINISH_REASONS.get(stop, stop), _usage(usage))
        self._out.append(b"data: [DONE]\n\n")

    def _document(self, stop: Stop, usage: Usage | None) -> Json:
        message = {"role": "assistant", "content": self.joined("text") or None} | present(
            reasoning_content=self.joined("reasoning"),
            tool_calls=[_call(block) for block in self.blocks if block.kind == "call"],
        )
        choice = {"index": 0, "message": message, "finish_reason": _FINISH_REASONS.get(stop, stop)}
        return self._head | {"object": "chat.completion", "choices": [choice]} | _usage(usage)

    def _delta(self, delta: Json, reason: str | None = None, more: Json | None = None) -> None:
        choices = [{"index": 0, "delta": delta, "finish_reason": reason}]
        chunk = {
            **self._head,
            "object": "chat.completion.chunk",
            "choices": choices,
            **(more or {}),
        }
        self._out.append(event(chunk))


def _call(block: Block) -> Json:
    function = {"name": block.name, "arguments": block.text}
    return {"id": block.call_id, "type": "function", "function": function}


def _usage(usage: Usage | None) -> Json:
    return {"usage": write_usage(usage, "prompt", "completion")} if usage else {}
