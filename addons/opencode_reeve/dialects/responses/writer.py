"""Writes a Responses API response."""

from ...jsonio import Json
from ..neutral import Stop, Usage
from ..openai_common import write_usage
from ..sse import event
from ..writer import Block, ResponseWriter
from .adapt import MADE_BY_REEVE

_ID_PREFIXES = {"text": "msg", "reasoning": "rs", "call": "fc"}
_TEXT_EVENTS = {
    "text": "output_text",
    "reasoning": "reasoning_summary_text",
    "call": "function_call_arguments",
}
_PART_EVENTS = {"text": "content_part", "reasoning": "reasoning_summary_part"}
_FIRST_PART = {"text": {"content_index": 0}, "reasoning": {"summary_index": 0}, "call": {}}
_INCOMPLETE = {"length": "max_output_tokens", "refusal": "content_filter"}


class ResponsesApiWriter(ResponseWriter):
    ID_PREFIX = MADE_BY_REEVE
    _sequence_number = 0

    def _on_start(self) -> None:
        self._send("created", response=self._document("stop", None) | {"status": "in_progress"})

    def _on_open(self, block: Block) -> None:
        item = self._item(block, done=False)
        self._send("output_item.added", output_index=block.index, item=item)
        if kind := _PART_EVENTS.get(block.kind):
            self._send(f"{kind}.added", **self._location(block), part=_part(block))

    def _on_delta(self, block: Block, piece: str) -> None:
        more: Json = {"logprobs": []} if block.kind == "text" else {}
        kind = f"{_TEXT_EVENTS[block.kind]}.delta"
        self._send(kind, **self._location(block), delta=piece, **more)

    def _on_close(self, block: Block) -> None:
        whole: Json = {"text": block.text} | ({"logprobs": []} if block.kind == "text" else {})
        if block.kind == "call":
            whole = {"name": block.name, "arguments": block.text}
        self._send(f"{_TEXT_EVENTS[block.kind]}.done", **self._location(block), **whole)
        if kind := _PART_EVENTS.get(block.kind):
            self._send(f"{kind}.done", **self._location(block), part=_part(block))
        self._send("output_item.done", output_index=block.index, item=self._item(block))

    def _on_end(self, stop: Stop, usage: Usage | None) -> None:
        response = self._document(stop, usage)
        self._send(response["status"], response=response)

    def _document(self, stop: Stop, usage: Usage | None) -> Json:
        reason = _INCOMPLETE.get(stop)
        return {
            "id": f"resp{self._id}",
            "object": "response",
            "created_at": self._created,
            "model": self._model,
            "status": "incomplete" if reason else "completed",
            "incomplete_details": {"reason": reason} if reason else None,
            "output": list(map(self._item, self.blocks)),
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            # opencode's reader refuses a finished response with no usage.
            "usage": write_usage(usage or Usage(), "input", "output"),
        }

    def _item(self, block: Block, *, done: bool = True) -> Json:
        item = {"id": self._item_id(block), "status": "completed" if done else "in_progress"}
        parts = [_part(block)] if done else []
        if block.kind == "call":
            call = {"call_id": block.call_id, "name": block.name, "arguments": block.text}
            return {"type": "function_call", **item, **call}
        if block.kind == "reasoning":
            return {"type": "reasoning", "id": item["id"], "summary": parts}
        return {"type": "message", **item, "role": "assistant", "content": parts}

    def _item_id(self, block: Block) -> str:
        return f"{_ID_PREFIXES[block.kind]}{self._id}{block.index}"

    def _location(self, block: Block) -> Json:
        part = _FIRST_PART[block.kind]
        return {"item_id": self._item_id(block), "output_index": block.index, **part}

    def _send(self, step: str, **fields: object) -> None:
        kind = f"response.{step}"
        payload = {"type": kind, "sequence_number": self._sequence_number, **fields}
        self._out.append(event(payload, kind))
        self._sequence_number += 1


def _part(block: Block) -> Json:
    if block.kind == "text":
        return {"type": "output_text", "text": block.text, "annotations": []}
    return {"type": "summary_text", "text": block.text}
