from ..calls import ArrivingCall, Part
from ..jsonio import Json
from ..neutral import Usage
from ..openai_usage import read_usage
from ..reader import ReplyReader

_ENDS = ("response.completed", "response.incomplete", "response.failed", "response.done")


class ResponsesReader(ReplyReader):
    def _read_event(self, payload: Json) -> None:
        kind, index = payload.get("type", ""), payload.get("output_index")
        if kind == "response.output_text.delta":
            if payload.get("delta"):
                self._output(payload["delta"])
        elif kind == "response.function_call_arguments.delta":
            self._mark(self._by_key[index], payload, "delta", Part.FRAGMENT)
        elif kind == "response.function_call_arguments.done":
            self._mark_whole(self._by_key[index], payload, "arguments")
        elif kind in ("response.output_item.added", "response.output_item.done"):
            if call := self._read_item(payload["item"], whole=kind.endswith("done")):
                self._by_key[index] = call
        elif kind in _ENDS:
            self._read_document(payload["response"])
            if kind == "response.failed":
                self._fail(payload["response"])
            self._finish()
        elif kind == "error":
            self._fail(payload)
        elif kind.endswith(".delta") and payload.get("delta"):
            self._output()

    def _read_document(self, payload: Json) -> None:
        self._count(payload.get("usage"))
        if payload.get("error") or payload.get("status") == "failed":
            self._fail(payload)
        elif payload.get("status") in ("incomplete", "queued", "in_progress"):
            self._output()  # cut short on purpose, or to be fetched later: not an empty reply
        for item in payload.get("output") or ():
            self._read_item(item, whole=True)

    def _read_item(self, item: Json, *, whole: bool) -> ArrivingCall | None:
        kind = item.get("type")
        if kind in ("function_call", "custom_tool_call"):
            # Copilot changes an item's `id` from event to event; `call_id` holds everywhere.
            key = ("call_id", item.get("call_id"))
            call = self._by_key.get(key)
            if call is None:
                call = self._open_call(item.get("name"), rewritable=kind == "function_call")
                self._by_key[key] = call
            self._mark_whole(call, item, "arguments")
            call.closed |= whole
            return call
        if kind == "message":
            for part in item.get("content") or ():
                if part.get("text") or part.get("refusal"):
                    self._output(None if self._texts else part.get("text"))
        elif kind != "reasoning" or item.get("summary") or item.get("content"):
            self._output()  # hidden reasoning alone shows the user nothing, and commits nothing
        return None

    def _usage(self, counts: Json) -> Usage | None:
        return read_usage(counts, "input", "output")
