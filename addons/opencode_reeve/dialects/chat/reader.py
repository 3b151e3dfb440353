"""Reads a chat completions response."""

from typing import Any

from ...jsonio import Json, objects
from ..calls import CallField
from ..conversation import present
from ..neutral import Stop, Usage
from ..openai_common import read_usage
from ..reader import ResponseReader
from .adapt import signature_of

_STOPS: dict[str, Stop] = {
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
}
_OTHER_OUTPUT = ("function_call", "audio", "images")


class ChatReader(ResponseReader):
    @property
    def reasoning_blocks(self) -> Json:
        if self._signed:
            return {"reasoning_details": self._signed}
        return present(reasoning_content=self.reasoning)

    @property
    def signatures(self) -> list[str]:
        return [self.reasoning.strip(), signature_of(self.reasoning_blocks)]

    def _read_event(self, payload: Json) -> None:
        for choice in payload.get("choices") or ():
            delta = choice.get("delta") or {}
            self._read_content(delta)
            for piece in delta.get("tool_calls") or ():
                self._read_call_delta(choice.get("index"), piece)
            if choice.get("finish_reason"):
                self._read_end(choice)
        if counts := payload.get("usage") or (payload.get("x_groq") or {}).get("usage"):
            self._note_usage(counts)

    def _read_document(self, payload: Json) -> None:
        self._note_usage(payload.get("usage"))
        for choice in () if self.error else payload["choices"]:
            message = choice.get("message") or {}
            self._read_content(message)
            for call in message.get("tool_calls") or ():
                function = call.get("function") or call["custom"]
                opened = self._open_call(function.get("name"), call.get("id"))
                self._add_whole(opened, function, "arguments")
            self._read_end(choice)

    def _read_content(self, message: Json) -> None:
        get = message.get
        reasoning = get("reasoning_content") or get("reasoning") or get("reasoning_text")
        self._emit("reasoning", reasoning)
        for detail in get("reasoning_details") or ():
            self._read_detail(detail)
        content = get("content") or get("refusal")
        if isinstance(content, list):  # Mistral's reasoning models
            for part in content:
                for thought in objects(part.get("thinking")):
                    self._emit("reasoning", thought.get("text"))
                self._emit("text", part.get("text"))
        else:
            self._emit("text", content)
        if not self.has_output and any(map(get, _OTHER_OUTPUT)):
            self._note_output()

    def _read_detail(self, detail: Json) -> None:
        """OpenRouter streams another API's signed reasoning in pieces, and wants it back whole."""
        last = self._signed[-1] if self._signed else {}
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(detail.get("type", ""))
        if key and (last.get("type"), last.get("index")) == (detail["type"], detail.get("index")):
            last |= present(**detail) | {key: (last.get(key) or "") + (detail.get(key) or "")}
        else:
            self._signed.append(dict(detail))

    def _read_call_delta(self, choice: Any, piece: Json) -> None:
        function = piece.get("function") or {}
        position = (choice, piece.get("index"))
        identity = (*position, piece.get("id"))
        call = self._calls_by_key.get(position)
        # Some providers give every call the same index, or none, and tell them apart by id.
        is_new = piece.get("id") and function.get("name") and identity not in self._calls_by_key
        if call is None or is_new:
            for earlier in self.calls:
                earlier.closed |= earlier.held and earlier.looks_complete()
            call = self._open_call(function.get("name"), piece.get("id"))
            self._calls_by_key[position] = self._calls_by_key[identity] = call
        call.name = call.name or str(function.get("name") or "")
        self._add_field(call, function, "name", CallField.NAME)
        as_text = isinstance(function.get("arguments"), str)
        part = CallField.FRAGMENT if as_text else CallField.ARGUMENTS
        self._add_field(call, function, "arguments", part)

    def _read_end(self, choice: Json) -> None:
        reason = choice.get("finish_reason")
        if reason == "error" or choice.get("error"):
            self._fail(choice)
        self._finish(_STOPS.get(reason or ""))

    def _usage(self, counts: Json) -> Usage:
        return read_usage(counts, "prompt", "completion")
