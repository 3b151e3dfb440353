"""Reads a Gemini response."""

from ...jsonio import Json
from ..neutral import Stop, Usage, count
from ..reader import ResponseReader
from . import patches

# With None, a response that has no output counts as empty. A reason not listed is a refusal.
_STOPS: dict[str, Stop | None] = {
    "STOP": None,
    "OTHER": None,
    "MALFORMED_FUNCTION_CALL": None,
    "UNEXPECTED_TOOL_CALL": None,
    "MAX_TOKENS": "length",
}
_NOT_OUTPUT = frozenset(("text", "thought", "thoughtSignature"))


class GeminiReader(ResponseReader):
    @property
    def reasoning_blocks(self) -> Json:
        on_calls = [part for part in self._signed if "functionCall" in part]
        return {"thoughtSignature": on_calls[0]["thoughtSignature"]} if on_calls else {}

    @property
    def signatures(self) -> list[str]:
        return [str(part["thoughtSignature"]) for part in self._signed]

    def _read_event(self, payload: Json) -> None:
        self._note_usage(payload.get("usageMetadata"))
        for candidate in payload.get("candidates") or ():
            for part in (candidate.get("content") or {}).get("parts") or ():
                self._read_part(part)
            if reason := candidate.get("finishReason"):
                self._finish(_STOPS.get(reason, "refusal"))
        if (payload.get("promptFeedback") or {}).get("blockReason"):
            self._finish("refusal")

    _read_document = _read_event

    def _read_part(self, part: Json) -> None:
        if part.get("thoughtSignature"):
            self._signed.append(part)
        if (function := part.get("functionCall")) is not None:
            self._read_call(function)
        elif _NOT_OUTPUT.issuperset(part) or "text" in part:
            self._emit("reasoning" if part.get("thought") else "text", part.get("text"))
        else:
            self._note_output()

    def _read_call(self, function: Json) -> None:
        more_follows = bool(function.get("willContinue"))
        if function.get("name"):
            patched = more_follows or "partialArgs" in function  # such a call is not rewritten
            call = self._open_call(function["name"], function.get("id"), holdable=not patched)
            self._add_whole(call, function, "args")
        call = self.calls[-1]
        for patch in function.get("partialArgs") or ():
            call.arguments = call.arguments or {}
            patches.apply(call.arguments, patch)
        call.closed = not more_follows

    def _usage(self, counts: Json) -> Usage:
        cached = count(counts, "cachedContentTokenCount")
        reasoning = count(counts, "thoughtsTokenCount")
        fresh = max(count(counts, "promptTokenCount") - cached, 0)
        return Usage(
            input=fresh + count(counts, "toolUsePromptTokenCount"),
            cache_read=cached,
            output=count(counts, "candidatesTokenCount") + reasoning,
            reasoning=reasoning,
        )
