from typing import Any

from ..calls import Part
from ..jsonio import Json, objects
from ..neutral import Usage
from ..openai_usage import read_usage
from ..reader import ReplyReader

_OTHER_OUTPUT = (
    "reasoning_content",
    "reasoning",
    "reasoning_text",
    "reasoning_details",
    "refusal",
    "function_call",
    "audio",
    "images",
)
# A reply that ends so with nothing in it is the model's answer, not an empty reply.
_DELIBERATE_ENDS = ("length", "content_filter")


class ChatReader(ReplyReader):
    def _read_event(self, payload: Json) -> None:
        for choice in payload.get("choices") or ():
            delta = choice.get("delta") or {}
            self._read_content(delta)
            for piece in delta.get("tool_calls") or ():
                self._read_piece(choice.get("index"), piece)
            if choice.get("finish_reason"):
                self._read_end(choice)
        if counts := payload.get("usage") or (payload.get("x_groq") or {}).get("usage"):
            self._count(counts)

    def _read_document(self, payload: Json) -> None:
        self._count(payload.get("usage"))
        for choice in () if self.error else payload["choices"]:
            message = choice.get("message") or {}
            self._read_content(message)
            for call in message.get("tool_calls") or ():
                function = call.get("function") or call["custom"]
                self._mark_whole(self._open_call(function.get("name")), function, "arguments")
            self._read_end(choice)

    def _read_content(self, message: Json) -> None:
        content = message.get("content")
        if content and isinstance(content, str):
            self._output(content)
        elif content:
            for part in objects(content):
                self._output(part.get("text"))
        elif not self.has_output and any(map(message.get, _OTHER_OUTPUT)):
            self._output()

    def _read_piece(self, choice: Any, piece: Json) -> None:
        function = piece.get("function") or {}
        place = (choice, piece.get("index"))
        identity = (*place, piece.get("id"))
        call = self._by_key.get(place)
        # Some providers give every call the same index, or none, and tell them apart by id.
        if call is None or (
            piece.get("id") and function.get("name") and identity not in self._by_key
        ):
            for earlier in self.calls:
                earlier.closed |= earlier.held and earlier.whole() is not None
            call = self._open_call(function.get("name"))
            self._by_key[place] = self._by_key[identity] = call
        call.name = call.name or str(function.get("name") or "")
        self._mark(call, function, "name", Part.NAME)
        as_text = isinstance(function.get("arguments"), str)
        self._mark(call, function, "arguments", Part.FRAGMENT if as_text else Part.ARGUMENTS)

    def _read_end(self, choice: Json) -> None:
        reason = choice.get("finish_reason")
        if reason == "error" or choice.get("error"):
            self._fail(choice)
        elif reason in _DELIBERATE_ENDS:
            self._output()
        self._finish()

    def _usage(self, counts: Json) -> Usage | None:
        return read_usage(counts, "prompt", "completion")
