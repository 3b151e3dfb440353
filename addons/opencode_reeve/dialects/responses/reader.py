"""Reads a Responses API response."""

from ...jsonio import Json
from ..calls import CallField, StreamingCall
from ..conversation import present
from ..neutral import Usage
from ..openai_common import read_usage
from ..reader import DeltaKind, ResponseReader

_ENDS = ("response.completed", "response.incomplete", "response.failed", "response.done")
_DELTAS: dict[str, DeltaKind] = {
    "response.output_text.delta": "text",
    "response.refusal.delta": "text",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
}


class ResponsesApiReader(ResponseReader):
    def _prepare(self) -> None:
        self._streamed: set[DeltaKind] = set()
        self._later_signatures: list[str] = []
        self._finished_items: set[object] = set()

    @property
    def reasoning_blocks(self) -> Json:
        # Sent back without its id, an item stands alone and needs no stored one to follow it.
        keys = ("type", "summary", "encrypted_content")
        reasoning = [item for item in self._signed if item.get("type") == "reasoning"]
        encrypted = [item for item in reasoning if item.get("encrypted_content")]
        return present(items=[{key: item.get(key) for key in keys} for item in encrypted])

    @property
    def signatures(self) -> list[str]:
        found = (item.get(key) for item in self._signed for key in ("id", "encrypted_content"))
        return [str(signature) for signature in found if signature] + self._later_signatures

    def _read_event(self, payload: Json) -> None:
        kind, index = payload.get("type", ""), payload.get("output_index")
        if delta_kind := _DELTAS.get(kind):
            self._emit(delta_kind, payload.get("delta"))
            self._streamed.add(delta_kind)
        elif kind == "response.function_call_arguments.delta":
            self._add_field(self._calls_by_key[index], payload, "delta", CallField.FRAGMENT)
        elif kind == "response.function_call_arguments.done":
            self._add_whole(self._calls_by_key[index], payload, "arguments")
        elif kind in ("response.output_item.added", "response.output_item.done"):
            if call := self._read_item(index, payload["item"], whole=kind.endswith("done")):
                self._calls_by_key[index] = call
        elif kind == "response.reasoning_summary_part.added" and payload.get("summary_index"):
            self._emit("reasoning", "\n\n")
        elif kind in _ENDS:
            self._read_document(payload["response"])
            if kind == "response.failed":
                self._fail(payload["response"])
            self._finish()
        elif kind == "error":
            self._fail(payload)
        elif kind.endswith(".delta") and payload.get("delta"):
            self._note_output()

    def _read_document(self, payload: Json) -> None:
        self._note_usage(payload.get("usage"))
        status = payload.get("status")
        if payload.get("error") or status == "failed":
            self._fail(payload)
        for index, item in enumerate(payload.get("output") or ()):
            self._read_item(index, item, whole=True)
        if status == "incomplete":
            filtered = (payload.get("incomplete_details") or {}).get("reason") == "content_filter"
            self._finish("refusal" if filtered else "length")
        elif status in ("queued", "in_progress"):
            self._note_output()  # to be fetched later: not an empty response

    def _read_item(self, index: object, item: Json, *, whole: bool) -> StreamingCall | None:
        kind = item.get("type")
        is_new = whole and self._note_finished(index, item)
        if kind in ("function_call", "custom_tool_call"):
            # Copilot changes an item's `id` from event to event; `call_id` stays the same.
            key = ("call_id", item.get("call_id"))
            call = self._calls_by_key.get(key)
            if call is None:
                call = self._open_call(item.get("name"), key[1], holdable=kind == "function_call")
                self._calls_by_key[key] = call
            self._add_whole(call, item, "arguments")
            call.closed |= whole
            return call
        delta_kind: DeltaKind = "text" if kind == "message" else "reasoning"
        if kind not in ("message", "reasoning"):
            self._note_output()
        elif is_new and delta_kind not in self._streamed:
            # Some providers give text only in the finished item. Hidden reasoning is not output.
            for part in item.get("summary") or item.get("content") or ():
                self._emit(delta_kind, part.get("text") or part.get("refusal"))
        return None

    def _note_finished(self, index: object, item: Json) -> bool:
        """True the first time. The last event repeats each item, and may encrypt it again."""
        if index not in self._finished_items:
            self._finished_items.add(index)
            self._signed.append(item)
            return True
        self._later_signatures += filter(None, [item.get("encrypted_content")])
        return False

    def _usage(self, counts: Json) -> Usage:
        return read_usage(counts, "input", "output")
