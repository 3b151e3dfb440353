from ..jsonio import Json
from ..neutral import Usage, count
from ..reader import ReplyReader

# A reply with nothing in it that ends for any other reason was blocked or cut short on purpose.
_ENDS_THAT_MAY_BE_EMPTY = ("STOP", "OTHER", "MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL")
_NOT_OUTPUT = frozenset(("text", "thought", "thoughtSignature"))


class GeminiReader(ReplyReader):
    def _read_event(self, payload: Json) -> None:
        self._count(payload.get("usageMetadata"))
        for candidate in payload.get("candidates") or ():
            for part in (candidate.get("content") or {}).get("parts") or ():
                self._read_part(part)
            if reason := candidate.get("finishReason"):
                if reason not in _ENDS_THAT_MAY_BE_EMPTY:
                    self._output()
                self._finish()
        if (payload.get("promptFeedback") or {}).get("blockReason"):
            self._output()
            self._finish()

    _read_document = _read_event

    def _read_part(self, part: Json) -> None:
        function = part.get("functionCall")
        if function and function.get("name"):
            # Vertex can stream arguments as patches by JSON path; such a call stays as it is.
            patched = function.get("willContinue") or function.get("partialArgs")
            call = self._open_call(function["name"], rewritable=not patched)
            self._mark_whole(call, function, "args")
            call.closed = True
        elif part.get("text") or not _NOT_OUTPUT.issuperset(part):
            self._output(None if part.get("thought") else part.get("text"))

    def _usage(self, counts: Json) -> Usage | None:
        cached = count(counts, "cachedContentTokenCount")
        thoughts = count(counts, "thoughtsTokenCount")
        fresh = max(count(counts, "promptTokenCount") - cached, 0)
        usage = Usage(
            input=fresh + count(counts, "toolUsePromptTokenCount"),
            cache_read=cached,
            output=count(counts, "candidatesTokenCount") + thoughts,
            reasoning=thoughts,
        )
        return usage if usage.prompt or usage.output else None
